"""ascending, descending, cucb and thompson, on costs with a closed form."""

from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest

import cran_opt as co
from bandit.standard import Thompson
from tests.cran_opt.runs.rigs import assert_same_tables, with_needs

BASELINES = ["ascending", "descending", "cucb", "thompson"]


def steady(slots, **overrides):
    """The best packages are 0, 2 and 5 of 0..6."""
    return with_needs(np.tile([-0.2, 0.2, 0.5], (slots, 2, 1)), **overrides)


def bought(result):
    paid = result.trials.query("paid and frame == 1")
    return paid["package"].to_numpy(int).reshape(-1, 3)


@pytest.mark.parametrize(
    ("policy", "order"),
    [("ascending", [1, 2, 3, 4, 5, 6, 0, 1]), ("descending", [6, 5, 4, 3, 2, 1, 0, 6])],
)
def test_an_ordered_search_goes_in_order_and_keeps_each_cheapest(policy, order):
    result = co.run(steady(3), policy)
    tried = result.trials.query("not paid and frame == 1 and rrh == 1 and slot <= 2")
    assert tried["package"].tolist() == order
    assert bought(result)[-1].tolist() == [0, 2, 5]


def test_an_ordered_search_is_not_misled_by_a_cheap_slot():
    """The slot that tries packages 5 and 6 needs so little that any purchase looks cheap."""
    need_w = np.reshape([0.2, -5, 0.2], (3, 1, 1))
    assert bought_by_one(co.run(with_needs(need_w), "ascending"))[-1] <= 2


def bought_by_one(result):
    return result.trials.query("paid")["package"].tolist()


def test_descending_passes_through_packages_that_break_the_grid_cap():
    result = co.run(steady(3, network__grid_cap_w=1.0), "descending")
    assert result.trials.query("slot == 1 and trial == 2")["status"].eq("infeasible").all()
    assert bought(result)[-1].tolist() == [0, 2, 2]
    assert result.slots["outages"].sum() == 0


def test_an_ordered_search_with_one_trial_warns():
    with pytest.warns(UserWarning, match="trials = 1"):
        assert not bought(co.run(steady(2, learning__trials=1), "descending")).any()


@pytest.mark.parametrize("lead", [1, 10])
@pytest.mark.parametrize("policy", ["cucb", "thompson"])
def test_a_bandit_tries_each_package_then_favours_the_best(policy, lead):
    scenario = steady(80, learning__lead_slots=lead, policy__exploration=0.1)
    result = co.run(scenario, policy, workers=1)
    packages = bought(result)
    assert packages[:7, 0].tolist() == list(range(7))
    assert [np.bincount(each).argmax() for each in packages[20:].T] == [0, 2, 5]
    assert result.trials["paid"].all()


def test_cucb_follows_its_index():
    need_w = np.random.default_rng(0).uniform(0, 0.6, (30, 1, 1))
    paid = co.run(with_needs(need_w), "cucb", workers=1).trials
    for t in range(7, 30):
        seen = paid[:t].groupby("package")["cost"]
        width = np.ptp(paid["cost"][:t])
        index = seen.mean() - width * np.sqrt(1.5 * np.log(t) / seen.size())
        assert paid["package"][t] == index.idxmin()


@pytest.mark.parametrize("policy", ["cucb", "thompson"])
def test_an_outage_does_not_look_cheap(policy):
    result = co.run(steady(20, network__grid_cap_w=1.0, policy__exploration=0), policy)
    assert result.slots["outages"][:7].sum() > 0
    assert result.slots["outages"][7:].sum() == 0


def test_thompson_picks_a_package_as_often_as_its_posterior_says():
    """Each package was played in four frames, and package 1 cost 1 more on average."""
    costs = np.array([[1.0, 2, 3, 4], [2, 3, 4, 5]])
    sizes = {"rrhs": 1, "packages": 1, "slots": 3, "frames": 4, "trials": 1}
    policy = Thompson()
    policy.start(co.Setting(**sizes, package_w=1, reward_unit=1, rng=np.random.default_rng(0)))
    for package, cost in enumerate(costs):
        trials = [[SimpleNamespace(packages=[package])]]
        told = {"served": np.ones(4, bool), "cost": cost[:, None], "stored_value": 0.0}
        policy.observe(SimpleNamespace(trials=trials, **told))
    known = co.Known(slot=3, time=None, price_ahead=np.ones(1))
    share_of_package_1 = np.mean([policy.decide(known).packages for _ in range(4000)])
    variance = (5 + 5 + 2**2) / (3 + 3 + 1)  # squared deviations, and the squared half-range
    expected = NormalDist(0, np.sqrt(2 * variance / 4)).cdf(-1)
    assert share_of_package_1 == pytest.approx(expected, abs=0.02)


def test_thompson_draws_from_the_seed():
    one, same, other = (co.run(steady(15), "thompson", seed=seed) for seed in (1, 1, 2))
    assert_same_tables(one, same)
    assert (bought(one) != bought(other)).any()


@pytest.mark.parametrize("policy", [*BASELINES, "forecast", "best-fixed", "clairvoyant"])
def test_a_run_of_outages_ends_well(policy):
    result = co.run(steady(9, network__grid_cap_w=0.1), policy)
    assert result.slots["outages"].eq(2).all()


@pytest.mark.parametrize(
    ("policy", "option", "value"),
    [
        ("cucb", "exploration", -1),
        ("thompson", "exploration", "much"),
        ("forecast", "memory_slots", 2.5),
        ("forecast", "period_slots", 0),
        ("forecast", "max_w", True),
        ("best-fixed", "search_gap", float("inf")),
    ],
)
def test_a_bad_option_is_refused_by_name(policy, option, value):
    with pytest.raises(co.InputError, match=f"policy.{option} is"):
        co.run(steady(1, **{f"policy__{option}": value}), policy)


def test_recent_buys_a_quantile_of_the_latest_needs_up_to_the_top_package():
    needs = [[[0.1], [0.5]], [[0.3], [0.2]], [[0.9], [0.8]], [[0.4], [0.4]]]

    def bought_w(**options):
        trials = co.run(with_needs(needs), co.policy("recent", **options)).trials
        return trials.query("frame == 1")["ahead_w"].tolist()

    assert bought_w(window=1) == pytest.approx([0, 0.5, 0.2, 0.6])
    assert bought_w(window=3, quantile=0.5, max_w=9) == pytest.approx([0, 0.3, 0.3, 0.8])
    with pytest.raises(co.InputError, match="from 0 to 1"):
        co.policy("recent", quantile=80)
