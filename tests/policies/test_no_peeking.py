"""Change the future, and see which purchases change."""

import numpy as np
import pytest

import cran_opt as co
from cran_opt.policies.catalogue import BUILT_IN
from tests.helpers import AWKWARD

SLOTS, CHANGED_FROM = 84, 50
YARDSTICKS = ["best-fixed", "clairvoyant"]


def purchases(policy, lead, changed):
    """Slot 50 on goes differently. Ahead prices, known beforehand, change `lead` slots later."""
    rng, slot = np.random.default_rng(1), np.arange(1, SLOTS + 1)
    later = changed & (slot >= CHANGED_FROM)

    def series(low, high, where, factor):
        return (rng.uniform(low, high, SLOTS) * np.where(where, factor, 1)).tolist()

    overrides = {
        "clock.start": "2025-06-02T00:00:00Z",
        "series.wind": {"values": series(0.5, 1, later, 0.05), "rated": 1},
        "series.day_ahead": {"values": series(0.05, 0.09, changed & (slot >= 50 + lead), 2)},
        "series.imbalance": {"values": series(-0.02, 0.16, later, 30)},
        "series.target": {"values": series(5, 8, later, 1.5)},
        "supply.renewable_w": [{"wind": 1.0}, {"wind": 0.8}, {"wind": 0.5}],
        "terminals.sinr_db": "target",
        "market.settlement": "two-price",
        "market.ahead": "day_ahead",
        "market.real_time": "imbalance",
        "learning.slots": SLOTS,
        "learning.frames": 1,
        "learning.trials": 2,
        "learning.lead_slots": lead,
        **({"policy.packages": 3} if policy == "fixed" else {}),
    }
    trials = co.run(co.scenario("small", overrides), policy, links="all", workers=1).trials
    return trials.query("paid")["ahead_w"].to_numpy().reshape(SLOTS, 3)


def slots_that_differ(policy, lead):
    differs = purchases(policy, lead, changed=False) != purchases(policy, lead, changed=True)
    return np.flatnonzero(differs.any(axis=1)) + 1


@pytest.mark.parametrize("lead", [1, 24])
@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name not in YARDSTICKS])
def test_no_purchase_changes_before_the_news_arrives(policy, lead):
    differing = slots_that_differ(policy, lead)
    assert (differing >= CHANGED_FROM + lead).all()
    if policy == "forecast":
        assert differing[0] == CHANGED_FROM + lead


@pytest.mark.parametrize("policy", YARDSTICKS)
def test_the_same_check_catches_hindsight(policy):
    assert slots_that_differ(policy, lead=1)[0] <= CHANGED_FROM


def test_defaults_taken_from_the_data_look_ahead_unless_they_are_set():
    def first_difference(overrides, column):
        one, other = (
            co.run(co.scenario(AWKWARD / f"lookahead_{name}.toml", overrides)).trials
            for name in "ab"
        )
        return one["slot"][one[column] != other[column]].min()

    assert first_difference({}, "reward") == 1  # though the prices first differ in slot 11
    for column in ("reward", "ahead_w"):
        assert first_difference({"learning.reward_unit": 1e-7}, column) == 11
