"""Frames started early, on a guess at the plan, never change the tables."""

import pandas as pd
import pytest

import cran_opt as co


class SettlesThenMoves(co.Policy):
    def decide(self, known):
        return co.Plan(packages=known.slot // 4)


@pytest.mark.parametrize("policy", [SettlesThenMoves, "cmab"])
def test_a_plan_that_settles_and_then_changes(policy):
    scenario = co.scenario("small", {"learning.slots": 14, "learning.frames": 2})
    alone, shared = (co.run(scenario, policy, workers=workers) for workers in (1, 3))
    bought = alone.trials.query("paid and frame == 1").groupby("slot").package.sum()
    assert (bought.diff() == 0).any()
    assert bought.nunique() > 1
    pd.testing.assert_frame_equal(alone.trials, shared.trials, check_exact=True)
    pd.testing.assert_frame_equal(alone.slots, shared.slots, check_exact=True)
