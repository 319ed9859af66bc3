"""compare_policies, on costs that can be worked by hand."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import small, with_needs

NEED_W = [[[0.2, 0.0], [0.2, 0.7]], [[0.2, 0.0], [0.2, 0.0]]]


class Generous(co.Policy):
    feedback = "a hunch"

    def decide(self, known):
        return co.Plan(packages=[4, 0])


def test_costs_are_paired_on_the_frames_that_all_served():
    scenario = with_needs(NEED_W, network__grid_cap_w=1.0)
    table = co.compare_policies(co.run(scenario, p) for p in ("none", "best-fixed", Generous))
    assert table["frames"].tolist() == [1, 2] * 3
    none, generous = 0.2 * 0.15, 0.4 * 0.07 - 0.2 * 0.05
    best = 0.2 * 0.07 + 0.6 * (0.07 - 0.05)  # packages 2 and 6
    np.testing.assert_allclose(table["cost"], np.repeat([none, best, generous], 2))
    own = table.query("policy == 'Generous'")
    np.testing.assert_allclose(own["saving"], none - generous)
    np.testing.assert_allclose(own["cumulative_regret"], np.array([1, 2]) * (generous - best))
    assert own["outages"].tolist() == [1, 0]
    assert table["feedback"].unique().tolist() == ["nothing", "hindsight: the whole run", "a hunch"]
    solves = table.groupby("policy")["solves"].sum()
    assert solves["none"] == 4 < solves["best-fixed"]


def test_labels_tell_runs_apart_and_a_missing_benchmark_gives_nan():
    runs = {f"lead {k}": co.run(with_needs(NEED_W, learning__lead_slots=k)) for k in (1, 2)}
    table = co.compare_policies(runs)
    assert table["policy"].unique().tolist() == ["lead 1", "lead 2"]
    assert table[["saving", "regret", "cumulative_regret"]].isna().all(axis=None)
    with pytest.raises(co.InputError, match="mapping from labels"):
        co.compare_policies(runs.values())


def test_runs_of_different_lengths_are_compared_on_the_slots_of_both():
    runs = [co.run(small(learning__slots=k), p) for k, p in [(3, "none"), (2, "forecast")]]
    assert co.compare_policies(runs)["slot"].tolist() == [1, 2, 1, 2]


def test_runs_on_other_draws_are_refused():
    runs = [co.run(with_needs(NEED_W), "none"), co.run(with_needs(NEED_W, market__spot=1))]
    with pytest.raises(co.InputError, match="cannot be paired"):
        co.compare_policies(runs)


@pytest.mark.parametrize("given", [[], "folder", ["folder"], 3, pd.DataFrame({"cost": [1]})])
def test_what_is_not_a_result_is_refused(given):
    with pytest.raises(co.InputError):
        co.compare_policies(given)


def test_a_sweep_gives_what_its_runs_give(tmp_path):
    policies, key = ["best-fixed", "forecast", "none"], "learning.lead_slots"
    co.sweep(small(), policies, seeds=2, vary={key: [1, 2]}, links="all", workers=1, out=tmp_path)
    table = co.compare_policies(co.load(tmp_path))
    runs = [
        co.run(small(learning__lead_slots=2), policy, seed, links="all")
        for seed in (0, 1)
        for policy in policies
    ]
    part = table[table[key] == 2].drop(columns=key).reset_index(drop=True)
    pd.testing.assert_frame_equal(part, co.compare_policies(runs))


@pytest.mark.parametrize(
    "change",
    [{"network.circuit_w": 0.01}, {"terminals.min_harvest_w": 1e-9}, {"network.grid_cap_w": 99}],
)
def test_runs_on_another_network_are_compared_with_a_warning_that_names_the_key(change):
    runs = [co.run(small(), "none"), co.run(co.scenario(small(), change), "cmab")]
    with pytest.warns(UserWarning, match=f"differ in {next(iter(change))}"):
        co.compare_policies(runs)


def test_labels_change_only_the_labels(tmp_path):
    labels = {"No trading": "none", "Proposed": "cmab", "Oracle": "best-fixed"}
    named, plain = (
        co.sweep(small(), each, 2, workers=1, links="all", out=tmp_path / str(place))
        for place, each in enumerate([labels, list(labels.values())])
    )
    for sweep in (named, co.load(named.folder)):
        table = co.compare_policies(sweep)
        for ours, theirs in (
            (table, co.compare_policies(plain)),
            (sweep.summary(), plain.summary()),
        ):
            ours, theirs = (
                each.replace(labels).sort_values("policy", kind="stable", ignore_index=True)
                for each in (ours, theirs)
            )
            pd.testing.assert_frame_equal(ours, theirs)
    for draw in (co.figures.cost_over_slots, co.figures.cumulative_regret):
        assert {text.get_text() for text in draw(table).legends[0].get_texts()} == set(labels)
