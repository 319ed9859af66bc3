"""A caller's own loop over a simulation plays what `run` plays, and cannot skip a step."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import Wrapped, assert_same_tables, raising, small

PLAN = co.Plan(ahead_w=1)


class Rising(co.Policy):
    def decide(self, known):
        return co.Plan(packages=known.slot // 2)


@pytest.mark.parametrize(
    ("lead", "due"),
    [(1, [[1], [2], [3], [4]]), (3, [[1, 2, 3], [4], [], []]), (9, [[1, 2, 3, 4], [], [], []])],
)
def test_purchases_fall_due_lead_slots_ahead(lead, due):
    scenario = small(learning__lead_slots=lead, market__ahead=lambda slot: 0.07 + slot / 1000)
    sim, seen = co.Simulation(scenario), []
    while not sim.done:
        seen.append([known.slot for known in sim.due()])
        for known in sim.due():
            assert known.price_ahead == pytest.approx([0.07 + known.slot / 1000] * 3)
            sim.commit(Rising().decide(known))
        sim.step()
    assert seen == due
    assert_same_tables(sim.result(), co.run(scenario, Rising))


def test_steps_out_of_turn_are_refused_and_change_nothing():
    sim, plan = co.Simulation(small(learning__slots=1)), co.Plan(packages=1)
    with pytest.raises(co.InputError, match="slot 1 is due"):
        sim.step()
    with pytest.raises(co.InputError, match="integer"):
        sim.commit(co.Plan(packages=0.5))
    sim.commit(plan)
    with pytest.raises(co.InputError, match="No purchase is due"):
        sim.commit(plan)
    assert sim.step().slot == 1
    for late in (sim.step, lambda: sim.commit(plan)):
        with pytest.raises(co.InputError, match="have been played"):
            late()


@pytest.mark.parametrize("policy", [Rising, "cmab"])
def test_workers_change_no_table(policy):
    scenario = small(learning__slots=8, learning__frames=3)
    alone, shared = (co.run(scenario, policy, baseline=True, workers=count) for count in (1, 3))
    assert_same_tables(alone, shared, ("trials", "arms", "slots", "baseline"))


def played(sim, policy):
    while not sim.done:
        for known in sim.due():
            sim.commit(policy.decide(known))
        policy.observe(sim.step())
    return sim.result()


def test_a_built_in_policy_plays_the_same_in_a_callers_loop():
    options = {"seed": 3, "baseline": True, "terminals": True}
    sim, policy = co.Simulation(small(), **options), co.policy("cmab")
    policy.start(sim.setting)
    tables = ("trials", "slots", "baseline", "terminals")
    assert_same_tables(played(sim, policy), co.run(small(), "cmab", **options), tables)


@pytest.mark.parametrize("frames", [2, 17])
def test_a_later_period_has_the_draws_of_the_entire_run(frames, tmp_path):
    scenario = small(learning__slots=6, learning__frames=frames)
    entire = co.run(scenario, Rising)
    played(co.Simulation(scenario, start_slot=3, slots=2), Rising()).save(tmp_path)
    part = co.load(tmp_path)
    pd.testing.assert_frame_equal(part.slots, entire.slots[2:4].reset_index(drop=True))
    assert (part.complete, part.case(4, 2)) == (True, entire.case(4, 2))
    assert "2 slots from slot 3" in part.summary()
    table = co.compare_policies([part, entire])
    assert table["slot"].tolist() == [3, 4, 3, 4]
    assert table["cost"].tolist() == pytest.approx(part.slots["cost"].tolist() * 2, rel=1e-12)


@pytest.mark.parametrize(
    "period", [{"start_slot": 0}, {"start_slot": 5}, {"slots": 5}, {"slots": 1.5}]
)
def test_a_period_outside_the_scenario_is_refused(period):
    with pytest.raises(co.InputError, match=f"{next(iter(period))} is .*learning.slots"):
        co.Simulation(small(), **period)


def test_a_failed_step_can_be_tried_again():
    expected = co.run(small(), Rising, links="all", solver=Wrapped())
    solver = Wrapped(raising(RuntimeError("not now"), on=expected.case(2, 2)))
    sim = co.Simulation(small(), solver=solver, links="all")
    with pytest.raises(co.SolveError, match=r"slot 2, frame 2.*not now") as caught:
        played(sim, Rising())
    assert len(caught.value.result.slots) == 1
    solver.trouble = None
    assert_same_tables(played(sim, Rising()), expected)


def test_a_second_thread_is_refused_while_a_slot_is_played():
    refusals = []

    def from_another_thread():
        for call in (sim.step, sim.due, sim.known, sim.result, partial(sim.commit, PLAN)):
            with ThreadPoolExecutor(1) as other:
                refusals.append(other.submit(call).exception())

    def reward(trial, first):
        from_another_thread()
        return first.cost - trial.cost

    sim = co.Simulation(small(learning__frames=1), links="all", reward=reward)
    sim.commit(PLAN)
    sim.step()
    assert len(refusals) == 5
    assert all("Give each thread its own" in str(each) for each in refusals)
    assert sim.result().slots["slot"].tolist() == [1]


@pytest.mark.parametrize("copied", [deepcopy, lambda sim: pickle.loads(pickle.dumps(sim, 4))])
def test_a_copy_shows_no_array_that_could_change_the_run(copied):
    sim = co.Simulation(small(battery={"capacity_wh": 4, "charge_w": 1}), links="all")
    for _ in range(2):
        sim = copied(sim)
        shown = [sim.known(), *sim.due(), sim.setting.battery]
        sim.commit(PLAN)
        shown.append(sim.step())
        for record in shown:
            for name, value in vars(record).items():
                if isinstance(value, np.ndarray) and value.flags.writeable:
                    assert name in ("served", "stored_value")  # these are the caller's own copies
