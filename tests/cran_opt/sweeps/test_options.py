"""A sweep over a policy's option."""

from pathlib import Path

import numpy as np
import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import assert_same_tables, with_needs

KEY = "policy.packages"
SCENARIO = with_needs([[[0.25]]] * 2)


class Logging(co.Policy):
    def start(self, setting):
        with open("starts", "a") as log:
            log.write("x")

    def decide(self, known):
        if Path("raise").exists():
            raise RuntimeError("not today")
        return co.Plan(packages=1)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_other_policies_run_once_and_have_rows_for_every_value(workers):
    for values, starts in (([0, 2], 2), ([5, 0, 2], 4)):  # each seed is run, and then replayed
        study = co.sweep(SCENARIO, ["fixed", Logging], 2, {KEY: values}, workers=workers, out="out")
        assert (len(Path("starts").read_text()), len(study.runs)) == (starts, 4 * len(values))
    with pytest.warns(UserWarning, match="does nothing"):
        expected = co.run(co.scenario(SCENARIO, {KEY: 5}), Logging, seed=1)
    copy = co.load("out").result("Logging", 1, {KEY: 5})
    assert_same_tables(copy, expected)
    assert (copy.info, copy.scenario) == (expected.info, expected.scenario)


def test_a_failed_run_fails_for_every_value_and_is_tried_again():
    arguments = (SCENARIO, ["fixed", Logging], 1, {KEY: [0, 2]})
    Path("raise").touch()
    with pytest.warns(UserWarning, match="2 of 4 runs failed"):
        co.sweep(*arguments, workers=1, out="out")
    Path("raise").unlink()
    assert co.sweep(*arguments, workers=1, out="out").failed.empty


def test_the_summary_pairs_the_values():
    study = co.sweep(SCENARIO, ["fixed", "none"], 2, {KEY: [1, 2, 3]}, workers=1)
    summary = study.summary("fixed", {KEY: 2})
    costs = np.array([0.1 * 0.07 + 0.15 * 0.15, 0.2 * 0.07 + 0.05 * 0.15, 0.3 * 0.07 - 0.05 * 0.05])
    np.testing.assert_allclose(summary.query("policy == 'fixed'")["saving"], costs[1] - costs)
    np.testing.assert_allclose(summary.query("policy == 'none'")["saving"], costs[1] - 0.25 * 0.15)
    for values, words in (({KEY: 4}, "no run with"), ({"solver": "zf"}, "varied keys")):
        with pytest.raises(co.InputError, match=words):
            study.summary("fixed", values)
