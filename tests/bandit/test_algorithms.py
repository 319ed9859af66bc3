"""Algorithms 1 and 2 alone, on costs with a closed form."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from bandit.cmab import Cmab, adjusted, best_packages
from bandit.exploration import estimate, explore, next_super_arm
from bandit.policy import Known, Setting, Trial
from tests.helpers import DATA

TRACE = json.loads((DATA / "bandit-trace.json").read_text())


def trial(packages, reward, feasible=True):
    packages, unused = np.array(packages), np.full(len(packages), np.nan)
    return Trial(
        packages=packages,
        ahead_w=packages * 0.1,
        feasible=feasible,
        cost=unused,
        reward=np.array(reward, float),
        need_w=unused,
        slope=unused,
    )


def learner(rrhs=3, packages=6, trials=5):
    policy = Cmab()
    policy.start(
        Setting(
            rrhs=rrhs,
            packages=packages,
            package_w=0.1,
            slots=6,
            frames=2,
            trials=trials,
            reward_unit=0.001,
            rng=np.random.default_rng(0),
        )
    )
    return policy


def decide(policy):
    return policy.decide(Known(slot=1, time=None, price_ahead=np.full(3, 0.07)))


def observe(policy, frames):
    served = np.array([made[0].feasible for made in frames])
    return policy.observe(SimpleNamespace(served=served, trials=frames))


def play(plan, need_w):
    prices = TRACE["prices"]

    def cost(packages):
        bought = packages * TRACE["package_w"]
        return (
            prices["ahead"] * bought
            + prices["spot"] * np.maximum(need_w - bought, 0)
            - prices["sell"] * np.maximum(bought - need_w, 0)
        )

    def evaluate(packages):
        return trial(packages, (cost(plan.packages) - cost(packages)) / TRACE["reward_unit"])

    return plan.explore(evaluate(plan.packages), evaluate)


def test_the_worked_trace_is_reproduced():
    policy = learner(3, TRACE["packages"], TRACE["trials"])
    for needs, expected in zip(TRACE["need_w"], TRACE["slots"], strict=True):
        plan = decide(policy)
        frames = [play(plan, np.array(need_w)) for need_w in needs]
        arms = observe(policy, frames)
        assert [[t.packages.tolist() for t in made] for made in frames] == expected["packages"]
        rewards = [[t.reward for t in made] for made in frames]
        np.testing.assert_allclose(rewards, expected["rewards"], atol=1e-8)
        np.testing.assert_allclose(arms.running_index, expected["running_index"], atol=1e-8)
        assert decide(policy).packages.tolist() == expected["next_super_arm"]


def test_after_trial_one_all_go_up_but_not_past_the_top():
    assert next_super_arm([trial([0, 5, 6], [0, 0, 0])], top=6).tolist() == [1, 6, 6]


@pytest.mark.parametrize(
    ("gain", "following"), [(-1, [2, 2]), (0, [2, 2]), (0.9e-3, [2, 2]), (1.1e-3, [4, 4])]
)
def test_all_go_back_unless_the_super_reward_rises_by_more_than_a_tie(gain, following):
    made = [trial([2, 2], [0, 0]), trial([3, 3], [gain, 0])]
    assert next_super_arm(made, top=6).tolist() == following


def test_an_rrh_goes_up_if_its_reward_did_not_fall_by_more_than_a_tie():
    made = [trial([2, 2, 2, 5], [0, 0, 0, 0]), trial([3, 3, 3, 6], [5, -0.9e-3, -1.1e-3, 5])]
    assert next_super_arm(made, top=6).tolist() == [4, 4, 3, 6]


def test_going_back_and_forth_is_kept_and_nothing_is_tried_below_the_start():
    def evaluate(packages):
        return trial(packages, 3 - packages)

    made = explore(evaluate(np.array([3])), evaluate, trials=6, top=9)
    assert [t.packages[0] for t in made] == [3, 4, 3, 4, 3, 4]


def test_only_the_package_played_is_rewarded_and_the_sum_is_divided_by_k():
    made = [trial([0, 1], [0, 0]), trial([1, 2], [4, 8]), trial([1, 1], [6, 1])]
    mean_reward, plays = estimate(made, trials=4, top=3)
    assert mean_reward.tolist() == [[0, 2.5, 0, 0], [0, 0.25, 2, 0]]
    assert plays.tolist() == [[1, 2, 0, 0], [0, 2, 1, 0]]


def test_an_infeasible_trial_ends_the_frame_and_counts_for_nothing():
    def evaluate(packages):
        feasible = packages[0] < 2
        return trial(packages, packages if feasible else [np.nan], feasible)

    made = explore(evaluate(np.array([0])), evaluate, trials=5, top=3)
    assert [t.feasible for t in made] == [True, True, False]
    mean_reward, plays = estimate(made, trials=5, top=3)
    assert mean_reward.tolist() == [[0, 0.2, 0, 0]]
    assert plays.tolist() == [[1, 1, 0, 0]]


def test_only_a_package_that_was_played_gets_the_bonus():
    index = adjusted(np.array([1.0, 1.0, 0.0]), np.array([1, 4, 0]), trials=5)
    bonus = np.sqrt(1.5 * np.log(5))
    assert index == pytest.approx([1 + bonus, 1 + bonus / 2, 0])


def test_plays_are_counted_within_one_frame_and_one_rrh():
    frame = [trial([0, 0], [0, 0]), trial([1, 1], [0, 0])]
    policy = learner(rrhs=2, packages=1, trials=2)
    for _ in range(3):
        arms = observe(policy, [frame] * 4)
        assert arms.slot_index == pytest.approx(np.full((2, 2), np.sqrt(1.5 * np.log(2))))
        assert arms.plays.tolist() == [[4, 4], [4, 4]]


def test_the_lowest_package_wins_a_tie_and_package_zero_can_win():
    index = np.array([[0, 1, 1 + 0.9e-3], [0, 1, 1 + 1.1e-3], [2, 1, 0]])
    assert best_packages(index).tolist() == [1, 2, 0]


def test_outages_are_left_out_of_the_means_and_a_slot_of_them_restarts_from_zero():
    served = [trial([0], [0]), trial([1], [8])]
    outage = [trial([1], [np.nan], feasible=False)]
    policy = learner(rrhs=1, packages=2, trials=2)
    first = observe(policy, [served, outage])
    assert first.mean_reward.tolist() == [[0, 4, 0]]
    assert decide(policy).packages.tolist() == [1]

    lost = observe(policy, [outage, outage])
    assert decide(policy).packages.tolist() == lost.chosen.tolist() == [0]
    assert np.isnan(lost.slot_index).all()
    assert observe(policy, [served]).running_index == pytest.approx(first.running_index)


def test_one_trial_warns_and_stays_at_zero():
    with pytest.warns(UserWarning, match="explores nothing"):
        policy = learner(trials=1)
    observe(policy, [play(decide(policy), np.ones(3))])
    assert decide(policy).packages.tolist() == [0, 0, 0]


def test_the_explorer_can_be_sent_to_a_worker():
    plan = pickle.loads(pickle.dumps(decide(learner())))
    assert [t.packages[0] for t in play(plan, np.ones(3))] == [0, 1, 2, 3, 4]
