"""The gate and daily cycles keep to the local clock, also on the days when it changes."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt.scenarios.scenario import world_of

SPRING, AUTUMN = "2024-03-30T00:00:00", "2024-10-26T00:00:00"
HOURS = {"values": list(range(24)), "step_minutes": 60, "repeat": True}


def supply(start, zone, minutes, cycle, slots):
    clock = {"start": start, "timezone": zone, "slot_minutes": minutes}
    given = {"clock": clock, "series.x": cycle, "supply.renewable_w": "x", "learning.slots": slots}
    world = world_of(co.scenario("small", given), 0)
    return [world.slot(slot, 1).frames[0].case.renewable_w[0] for slot in range(1, slots + 1)]


@pytest.mark.parametrize("minutes", [60, 45, 120, 1440])
@pytest.mark.parametrize(
    ("start", "zone"),
    [
        (SPRING, "Europe/Copenhagen"),
        (AUTUMN, "Europe/Copenhagen"),
        ("2024-10-05T00:00:00", "Australia/Lord_Howe"),  # its clocks move by half an hour
    ],
)
def test_a_cycle_of_the_hours_is_what_the_local_clock_shows(start, zone, minutes):
    slots = 3 * 1440 // minutes
    every_minute = pd.date_range(start, periods=slots * minutes, freq="min", tz=zone)
    expected = every_minute.hour.to_numpy().reshape(slots, minutes).mean(axis=1)
    assert supply(start, zone, minutes, HOURS, slots) == pytest.approx(expected)


def test_other_cycles_and_those_with_a_zone_of_their_own_do_not_move():
    for cycle, length in [
        ({**HOURS, "timezone": "UTC"}, 24),
        ({**HOURS, "values": [0, 1, 2, 3, 4]}, 5),
    ]:
        found = supply(SPRING, "Europe/Copenhagen", 60, cycle, 72)
        assert found == (np.arange(72) % length).tolist()


@pytest.mark.parametrize("base", ["small", "daily", "dense"])
def test_a_gate_needs_a_time_zone_where_the_start_is_not_in_utc(base):
    given = {"clock.start": "2024-06-01T00:00:00+02:00", "market.gate_closure": "12:00"}
    with pytest.raises(co.InputError, match="needs the market's time zone"):
        co.scenario(base, given)
    gate = world_of(co.scenario(base, {**given, "clock.timezone": "Europe/Copenhagen"}), 0).auction
    assert gate.gate_of(25) == pd.Timestamp("2024-06-01T12:00:00+02:00")


@pytest.mark.parametrize("start", [SPRING, AUTUMN])
@pytest.mark.parametrize(
    ("gate", "publication"),
    [("02:00", None), ("02:30", "03:00"), ("01:30", None), ("02:10", "02:20"), ("23:59", None)],
)
def test_nothing_known_before_a_days_gate_has_its_prices(start, gate, publication):
    zone, slots = ZoneInfo("Europe/Copenhagen"), 3 * 96
    given = {
        "clock": {"start": start, "timezone": zone.key, "slot_minutes": 15},
        "series.number": list(range(1, slots + 1)),
        "market": {"ahead": "number", "gate_closure": gate, "publication": publication},
        "learning": {"slots": slots, "frames": 1},
        "terminals": {"active_information": 0, "active_energy": 0},
    }
    sim, highest_seen = co.Simulation(co.scenario("small", given), links="all"), 0
    while not sim.done:
        for known in sim.due():
            highest_seen = max(highest_seen, known.price_ahead[0], *known.published[:, 0])
            if known.slot > 96:  # the first day was priced before the run
                assert highest_seen < known.slot
            sim.commit(co.Plan(ahead_w=0))
        highest_seen = max(highest_seen, *sim.known().published[:, 0])
        sim.step()
    assert highest_seen == slots
