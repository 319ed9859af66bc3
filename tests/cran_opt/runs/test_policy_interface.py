"""What the run loop promises to a user's policy, and what it refuses from one."""

import subprocess
import sys
import warnings
from contextlib import suppress

import numpy as np
import pytest

import cran_opt as co
from cran_opt.hindsight.benchmark import Foresight, HindsightBenchmark
from cran_opt.usercode.fingerprint import fingerprint
from tests.cran_opt.runs.rigs import assert_same_tables, small, with_needs

NEEDS = np.arange(1, 13).reshape(6, 2, 1) / 20


class LastNeed(co.Policy):
    def __init__(self, jitter_w=0.0):
        self.jitter_w, self.need_w = jitter_w, 0.0

    def decide(self, known):
        return co.Plan(ahead_w=self.need_w + self.jitter_w * self.setting.rng.random())

    def observe(self, outcome):
        self.need_w = outcome.need_w[outcome.served].mean(axis=0).clip(0)


@pytest.mark.parametrize("lead", [1, 3])
def test_feedback_comes_lead_slots_late(lead):
    result = co.run(with_needs(NEEDS, learning__lead_slots=lead), LastNeed)
    expected = [0] * lead + NEEDS.mean(axis=1).ravel()[:-lead].tolist()
    assert result.trials.query("frame == 1")["ahead_w"].tolist() == pytest.approx(expected)


def test_arms_cover_every_slot_whatever_the_lead():
    result = co.run(with_needs(NEEDS, learning__lead_slots=3))
    chosen = result.arms.query("chosen")["package"].tolist()
    assert len(chosen) == 6
    assert result.trials.query("paid and frame == 1")["package"].tolist() == [0] * 3 + chosen[:3]


def test_an_outcome_has_the_billed_prices_the_slope_and_the_time():
    seen = []

    class Spy(co.Policy):
        def decide(self, known):
            seen.append(known)
            return co.Plan(packages=2)

        def observe(self, outcome):
            seen.append(outcome)

    scenario = with_needs([[[0.1], [0.5]]], market__sell=-0.03, clock__start="2024-01-01T05:00:00Z")
    co.run(scenario, Spy())
    known, outcome = seen
    assert known.time == outcome.time
    assert (known.time.hour, known.price_ahead.tolist()) == (5, [0.07])
    assert outcome.price_sell.tolist() == [[-0.03], [-0.03]]
    assert outcome.cost.ravel() == pytest.approx([0.014 + 0.003, 0.014 + 0.045])
    assert outcome.slope.ravel() == pytest.approx([0.07 - 0.0007, 0.07 - 0.15], abs=1e-5)
    with pytest.raises(ValueError, match="read-only"):
        outcome.trials[0][0].cost[0] = 0


def test_an_object_is_left_as_it_was_and_its_stream_follows_the_seed():
    policy, scenario = LastNeed(jitter_w=0.1), with_needs(NEEDS)
    first = co.run(scenario, policy)
    assert vars(policy) == {"jitter_w": 0.1, "need_w": 0.0}
    assert_same_tables(first, co.run(scenario, policy))
    assert not first.trials["ahead_w"].equals(co.run(scenario, policy, seed=1).trials["ahead_w"])


def test_only_a_benchmark_sees_the_world_and_buys_for_each_frame():
    class Exact(HindsightBenchmark):
        def foresee(self, world, options, pool):
            slots = pool.map(world.slot, range(1, 7))
            self.needs = [[1 - f.case.renewable_w for f in slot.frames] for slot in slots]
            return Foresight(solves=7, note={"text": "Exact.", "gap": np.float64(0)})

        def decide(self, known):
            return co.Plan(ahead_w=self.needs[known.slot - 1])

    result = co.run(with_needs(NEEDS), Exact)
    np.testing.assert_allclose(result.trials["cost"], 0.07 * NEEDS.ravel())
    assert result.info["hindsight"] == {"solves": 7, "note": {"text": "Exact.", "gap": 0}}
    assert "7 with hindsight" in result.summary()


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ([1, 2, 3], "must be a cran_opt.Plan"),
        (co.Plan(), "either packages or ahead_w"),
        (co.Plan(packages=1, ahead_w=1), "either packages or ahead_w"),
        (co.Plan(packages=[0, 0, 13]), "from 0 to 12"),
        (co.Plan(packages=0.5), "integer"),
        (co.Plan(packages=[1, 2]), "one for each RRH"),
        (co.Plan(ahead_w=-1), "0 or more"),
        (co.Plan(ahead_w=np.nan), "finite"),
        (co.Plan(ahead_w=np.ones((2, 3))), "one for each RRH"),
    ],
)
def test_a_bad_plan_is_refused_with_the_policy_and_the_slot(plan, message):
    class Bad(co.Policy):
        def decide(self, known):
            return plan

    with pytest.raises(co.InputError, match=f"'Bad', in slot 1: .*{message}"):
        co.run(small(), Bad)


def test_an_index_is_copied_and_its_shape_is_checked():
    class Counting(co.Policy):
        def __init__(self, packages=7):
            self.index = np.zeros((1, packages))

        def decide(self, known):
            return co.Plan(packages=0)

        def observe(self, outcome):
            self.index += 1
            x = self.index
            return co.Arms(plays=x, mean_reward=x, slot_index=x, running_index=x, chosen=[0])

    arms = co.run(with_needs(NEEDS), Counting).arms
    assert arms["plays"].equals(arms["slot"])
    with pytest.raises(co.InputError, match="shape"):
        co.run(with_needs(NEEDS), Counting(packages=6))


def test_a_fingerprint_follows_values_and_code():
    def scaled(factor):
        return lambda x: factor * x

    assert fingerprint(LastNeed(0.1)) == fingerprint(LastNeed(0.1)) != fingerprint(LastNeed(0.2))
    assert fingerprint(scaled(2)) == fingerprint(scaled(2)) != fingerprint(scaled(3))
    assert fingerprint(lambda x: x + 1) != fingerprint(lambda x: x - 1)


def test_the_linter_hiding_our_package_is_explained(tmp_path):
    (tmp_path / "bandit").mkdir()
    (tmp_path / "bandit" / "__init__.py").touch()
    command = [sys.executable, "-c", "from cran_opt.cli.main import main; main(['run'])"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "security linter" in done.stderr
    assert "Traceback" not in done.stderr


class Greedy(co.Policy):
    def __init__(self, tries):
        self.tries = tries

    def decide(self, known):
        def explore(first, evaluate):
            for _ in range(self.tries):
                with suppress(Exception):
                    evaluate([1, 1, 1])

        return co.Plan(packages=0, explore=explore)


def test_trials_past_k_get_a_warning_and_an_endless_loop_an_error():
    with warnings.catch_warnings(action="error"):
        co.run(small(), Greedy(3), links="all")
    with pytest.warns(UserWarning, match=r"made 5 trials.*learning.trials is 4"):
        co.run(small(), Greedy(4), links="all")
    with pytest.raises(co.InputError, match=r"slot 1, frame 1.*limit of 10,000 trials"):
        co.run(small(), Greedy(10**12), links="all", workers=1)


def test_a_reward_or_policy_may_refer_to_a_scenario_a_case_or_a_result(tmp_path):
    scenario, policy = small(), Greedy(0)
    usual = co.run(scenario)

    def reward(trial, first):
        return (first.cost - trial.cost) / scenario.learning.reward_unit

    assert_same_tables(co.run(scenario, reward=reward), usual)
    policy.notes = [scenario, scenario.market, usual, usual.case(1), co.solve(usual.case(1))]
    for seeds in (1, 2):
        assert co.sweep(
            scenario, policy, seeds, reward=reward, workers=1, out=tmp_path
        ).failed.empty
