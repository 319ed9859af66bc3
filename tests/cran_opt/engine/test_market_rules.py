"""The gate, late real-time prices and emissions."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt.catalogue import BUILT_IN
from tests.cran_opt.runs.rigs import small, with_needs

ZONE = ZoneInfo("Europe/Copenhagen")
GATE = {"clock.timezone": "Europe/Copenhagen", "market.gate_closure": "12:00"}


@pytest.mark.parametrize("minutes", [60, 15])
@pytest.mark.parametrize(("start", "hours"), [("2025-03-28", 23), ("2025-10-24", 25)])
def test_each_local_day_is_bought_at_noon_before_it(start, hours, minutes):
    each = 60 // minutes
    slots = (72 + hours) * each
    overrides = {"clock.start": f"{start}T00:00:00", "clock.slot_minutes": minutes, **GATE}
    overrides["market.ahead"] = lambda slot: 0.06 + slot / 1e6
    sim = co.Simulation(co.scenario(with_needs([[[0.1]]] * slots), overrides))
    gates, published = {}, {}
    while not sim.done:
        now = sim.known().time.astimezone(ZONE)
        for known in sim.due():
            gates.setdefault(now, []).append(known)
            sim.commit(co.Plan(ahead_w=known.slot / 1e3))
        known = sim.known()
        published[now.hour, now.day] = known.time + pd.Timedelta(
            minutes=minutes * len(known.published)
        )
        np.testing.assert_allclose(
            known.bought_w[:, 0] * 1e3, known.now + np.arange(len(known.bought_w))
        )
        sim.step()
    assert [(now.hour, now.minute, len(due)) for now, due in gates.items()] == [
        (hour, 0, count * each) for hour, count in [(0, 24), (12, 24), (12, hours), (12, 24)]
    ]
    times = sim.result().slots.set_index("slot")["time"].dt.tz_convert(ZONE)
    for now, due in list(gates.items())[1:]:
        for known in due:
            priced = times[round((known.price_ahead[0] - 0.06) * 1e6)]
            alike = times[
                (times.dt.date <= now.date()) & (times.dt.time == times[known.slot].time())
            ]
            assert (priced, times[known.slot].toordinal()) == (alike.max(), now.toordinal() + 1)
    day = int(start[-2:]) + 1
    assert [published[hour, day].astimezone(ZONE).day for hour in (12, 13)] == [day + 1, day + 2]


def purchases(policy, changed, real_time_known):
    """All that is unknown at the second gate, which is as slot 37 starts, goes differently."""
    rng, slot = np.random.default_rng(1), np.arange(1, 97)

    def series(low, high, since, factor):
        values = rng.uniform(low, high, 96) * np.where(changed & (slot >= since), factor, 1)
        return {"values": values.tolist(), "rated": 1}

    overrides = {
        **GATE,
        "clock.start": "2025-06-02T00:00:00",
        "series": {"wind": series(0.5, 1, 37, 0.05), "target": series(5, 8, 37, 1.5)},
        "series.day_ahead": series(0.05, 0.09, 49, slot / 30),
        "series.imbalance": series(-0.02, 0.16, 37, 30),
        "supply.renewable_w": {"wind": 1.0},
        "terminals.sinr_db": "target",
        "market": {"settlement": "two-price", "ahead": "day_ahead", "real_time": "imbalance"},
        "market.real_time_known": real_time_known,
        "battery": {"capacity_wh": 2, "charge_w": 0.5},
        "learning": {"slots": 96, "frames": 1, "trials": 2},
        **({"policy.packages": 3} if policy == "fixed" else {}),
    }
    trials = co.run(co.scenario("small", overrides), policy, links="all", workers=1).trials
    return trials.query("paid")[["ahead_w", "charge_w"]].to_numpy().reshape(96, 3, 2)


@pytest.mark.parametrize(
    ("policy", "known"),
    [*((name, True) for name in BUILT_IN if name != "best-fixed"), ("planner", False)],
)
def test_what_is_unknown_at_a_gate_does_not_change_its_purchases(policy, known):
    differs = (purchases(policy, False, known) != purchases(policy, True, known)).any(axis=1)
    assert (differs[:72, 0].any() or differs[:36, 1].any()) == (policy == "clairvoyant")
    assert differs[72:, 0].any() or policy not in ("planner", "forecast", "cmab")


def test_a_late_price_steers_by_last_weeks_mean_spread_and_is_still_billed():
    real_time = [0.3, 0.1, 0.2, -0.9, 0.4, 0.1, 0.1, 0.1, 0.1, 0.5]
    market = {
        "settlement": "single-price",
        "ahead": 0.1,
        "real_time": "p",
        "real_time_known": False,
    }
    overrides = {
        "series__p": {"values": real_time},
        "clock__slot_minutes": 24 * 60,
        "market": market,
    }
    result = co.run(with_needs([[[0.5]]] * 10, **overrides), "none")
    steering = [result.case(slot).price_spot[0] for slot in (1, 2, 4, 5, 10)]
    np.testing.assert_allclose(steering, [0.1, 0.3, 0.2, 0.001, np.mean(real_time[2:9])])
    np.testing.assert_allclose(result.slots["cost"], 0.5 * np.array(real_time))


@pytest.mark.parametrize(("unit", "factor"), [("gCO2eq/kWh", 1), ("kg/kWh", 1000)])
def test_emissions_are_those_of_the_power_drawn(unit, factor):
    carbon = {"values": [100, 300], "unit": unit}
    overrides = {"series__c": carbon, "market__carbon_g_kwh": "c", "clock__slot_minutes": 30}
    result = co.run(with_needs([[[0.8]], [[0.1]]], **overrides), co.policy("fixed", ahead_w=0.5))
    expected = np.array([0.8 * 100, 0.1 * 300]) * 0.5 / 1000 * factor
    np.testing.assert_allclose(result.trials["emissions_g"], expected)
    assert "charge_w" not in result.trials and "Emissions" in result.summary()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"clock.start": None}, "needs clock.start"),
        ({"learning.lead_slots": 24}, "Keep one"),
        ({"market.gate_closure": "noon"}, "time of day"),
        ({"market.gate_closure": 12.3}, "time of day"),
        ({"market.gate_closure": None, "market.publication": "13:00"}, "needs market.gate_closure"),
    ],
)
def test_bad_markets(overrides, words):
    gated = small(
        clock__start="2025-01-01T00:00:00Z", clock__timezone="UTC", market__gate_closure="12:00"
    )
    with pytest.raises(co.InputError, match=words):
        co.scenario(gated, overrides)
