"""A caller's own loop over a simulation plays what `run` plays, and cannot skip a step."""

import pandas as pd
import pytest

import cran_opt as co
from cran_opt.policies.catalogue import find_policies
from cran_opt.results.tables import trials_table
from cran_opt.runs.job import Job
from formulations.options import SolveOptions
from tests.runs.rigs import assert_same_tables, small


class Rising(co.Policy):
    def decide(self, known):
        return co.Plan(packages=known.slot // 2)


def simulation(scenario):
    policy = find_policies(["none"], {})[0]
    return Job(scenario=scenario, policy=policy, seed=0, method=SolveOptions.of()).simulation()


@pytest.mark.parametrize(
    ("lead", "due"),
    [(1, [[1], [2], [3], [4]]), (3, [[1, 2, 3], [4], [], []]), (9, [[1, 2, 3, 4], [], [], []])],
)
def test_purchases_fall_due_lead_slots_ahead(lead, due):
    scenario = small(learning__lead_slots=lead, market__ahead=lambda slot: 0.07 + slot / 1000)
    sim, seen = simulation(scenario), []
    while not sim.done:
        seen.append([known.slot for known in sim.due()])
        for known in sim.due():
            assert known.price_ahead == pytest.approx([0.07 + known.slot / 1000] * 3)
            sim.commit(Rising().decide(known))
        sim.step()
    assert seen == due
    expected = co.run(scenario, Rising).trials
    pd.testing.assert_frame_equal(trials_table(sim.records, 3), expected, check_exact=True)


def test_steps_out_of_turn_are_refused_and_change_nothing():
    sim, plan = simulation(small(learning__slots=1)), co.Plan(packages=1)
    with pytest.raises(co.InputError, match="slot 1 is due"):
        sim.step()
    with pytest.raises(co.InputError, match="whole number"):
        sim.commit(co.Plan(packages=0.5))
    sim.commit(plan)
    with pytest.raises(co.InputError, match="No purchase is due"):
        sim.commit(plan)
    assert sim.step().slot == 1
    with pytest.raises(co.InputError, match="have been played"):
        sim.step()


@pytest.mark.parametrize("policy", [Rising, "cmab"])
def test_workers_change_no_table(policy):
    scenario = small(learning__slots=8, learning__frames=3)
    alone, shared = (co.run(scenario, policy, baseline=True, workers=count) for count in (1, 3))
    assert_same_tables(alone, shared, ("trials", "arms", "slots", "baseline"))
