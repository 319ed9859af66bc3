"""Change the future, and see which purchases change."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt.catalogue import BUILT_IN

SLOTS, CHANGED_FROM = 84, 50
BENCHMARKS = ["best-fixed", "clairvoyant"]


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
@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name not in BENCHMARKS])
def test_no_purchase_changes_before_the_outcome_is_known(policy, lead):
    differing = slots_that_differ(policy, lead)
    assert (differing >= CHANGED_FROM + lead).all()
    if policy == "forecast":
        assert differing[0] == CHANGED_FROM + lead


@pytest.mark.parametrize("policy", BENCHMARKS)
def test_the_same_check_catches_hindsight(policy):
    assert slots_that_differ(policy, lead=1)[0] <= CHANGED_FROM


MARKETS = {
    "given": {"spot": {"ahead": 1, "extra": 1}, "sell": {"ahead": 1, "extra": -1}},
    "two prices": {"settlement": "two-price", "real_time": "imbalance"},
    "one price": {"settlement": "single-price", "real_time": "imbalance"},
    "a gate": {"settlement": "single-price", "real_time": "imbalance", "gate_closure": "12:00"},
}
START, LENGTH = pd.Timestamp("2025-06-02T00:00Z"), 14
RANGES = {
    "ahead": (-20, 150),
    "extra": (5, 60),
    "imbalance": (-80, 300),
    "wind": (0, 1),
    "carbon": (50, 500),
    "target": (0, 10),
    "traffic": (0, 3),
}


def tables_with_a_future(policy, market, seed, last, future):
    """All is left to the defaults that can be. Each input after slot `last` comes from `future`.

    The series are longer than the run, and how much longer is a matter of the future too.
    """
    past, rng = np.random.default_rng(seed), np.random.default_rng([seed, future])
    times = pd.date_range(START, periods=LENGTH + 20 * future, freq="4h")
    series = {}
    for name, (low, high) in RANGES.items():
        known = last
        if name == "ahead" and market == "a gate":  # the next day's are out from 13:00 on
            known = 6 * ((last + 1) // 6 + 1)
        values = rng.uniform(low, high, len(times))
        values[:known] = past.uniform(low, high, known)
        if future and name in ("ahead", "imbalance", "wind"):
            values[known:] *= 20
        series[name] = {"file": pd.Series(values, times)}
    series["wind"]["rated"] = 1
    overrides = {
        "clock": {"timezone": "UTC", "slot_minutes": 240},
        "series": series,
        "supply.renewable_w": [{"wind": 2}, {"wind": 1}, 0],
        "terminals": {"sinr_db": "target", "active_information": "traffic"},
        "market": {
            "unit": "EUR/MWh",
            "ahead": "ahead",
            "carbon_g_kwh": "carbon",
            **MARKETS[market],
        },
        "battery": {"capacity_wh": 12, "charge_w": 1, "charge_efficiency": 0.9},
        "battery.controller": ["threshold", "planner", "self-use"][seed % 3],
        "sharing.max_w": 0.3,
        "learning": {"slots": LENGTH, "frames": 1, "trials": 3},
        **({"policy.packages": 3} if policy == "fixed" else {}),
    }
    result = co.run(co.scenario("small", overrides), policy, seed, links="all", workers=1)
    return [result.trials, result.arms, result.slots, result.batteries]


@pytest.mark.parametrize("market", MARKETS)
@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name not in BENCHMARKS])
def test_under_the_defaults_no_later_input_changes_a_decision_or_a_bill(policy, market):
    seed = list(BUILT_IN).index(policy) + list(MARKETS).index(market)
    last = int(np.random.default_rng(seed).integers(2, 11))
    one, other = (tables_with_a_future(policy, market, seed, last, future) for future in (0, 1))
    for ours, theirs in zip(one, other, strict=True):
        pd.testing.assert_frame_equal(
            ours[ours["slot"] <= last], theirs[theirs["slot"] <= last], check_exact=True
        )
    assert not one[2].equals(other[2])


def test_the_same_property_fails_for_hindsight():
    one, other = (tables_with_a_future("clairvoyant", "given", 0, 8, f)[3] for f in (0, 1))
    assert not one.query("slot <= 8").equals(other.query("slot <= 8"))
