import numpy as np
import pandas as pd
import pytest

from cran_opt import InputError
from cran_opt.series.slots import dated_to_slots, typed_to_slots
from cran_opt.series.units import per_watt_slot, price_factor, watts_factor

START = pd.Timestamp("2024-01-15T00:00Z")
HOURLY = pd.Series([0.1, 0.7, 4.0], pd.date_range(START, periods=3, freq="h"))


def test_a_value_is_held_exactly_over_shorter_slots():
    assert dated_to_slots(HOURLY, START, 20, 7, "p").tolist() == [0.1] * 3 + [0.7] * 3 + [4.0]


def test_longer_and_shifted_slots_take_the_mean_over_time():
    assert dated_to_slots(HOURLY, START, 90, 2, "p") == pytest.approx([0.3, 2.9])
    later = (START + pd.Timedelta(minutes=15)).tz_convert("Asia/Tokyo")
    assert dated_to_slots(HOURLY, later, 60, 2, "p") == pytest.approx([0.25, 1.525])


def test_readings_a_little_past_the_hour_cover_it():
    late = HOURLY.shift(freq="12min")
    assert dated_to_slots(late, START, 60, 3, "p") == pytest.approx([0.1, 0.58, 3.34])


@pytest.mark.parametrize(("minutes", "slots", "covered"), [(0, 4, 3), (-60, 2, 0), (600, 1, 0)])
def test_a_series_must_cover_the_run(minutes, slots, covered):
    with pytest.raises(InputError, match=f"series sun .* covers {covered} of the {slots} slots"):
        dated_to_slots(HOURLY, START + pd.Timedelta(minutes=minutes), 60, slots, "sun")


@pytest.mark.parametrize("slot_minutes", [20, 45, 60, 100, 400])
def test_dated_and_typed_series_give_the_mean_over_each_slots_minutes(slot_minutes):
    cycle, slots = HOURLY.to_numpy(), 9
    by_minute = np.resize(cycle.repeat(60), slots * slot_minutes)
    expected = pytest.approx(by_minute.reshape(slots, slot_minutes).mean(axis=1), rel=1e-12)
    dated = pd.Series(np.resize(cycle, 60), pd.date_range(START, periods=60, freq="h"))
    assert dated_to_slots(dated, START, slot_minutes, slots, "p") == expected
    assert typed_to_slots(cycle, 60, slot_minutes, slots, {}) == expected


def test_conversions():
    assert per_watt_slot("EUR/MWh", 30) == pytest.approx(0.5e-6)
    assert per_watt_slot("GBP/W", None) == 1
    assert price_factor("ct/kWh", "EUR/MWh", 60) == pytest.approx(10)
    assert price_factor("£/MWh", "p/kWh", 15) == pytest.approx(0.1)
    assert price_factor("EUR", "EUR/MWh", 60) == 1
    assert watts_factor("MW", 15) == 1e6
    assert watts_factor("mW", 15) == 1e-3
    assert watts_factor("kWh", 15) == 4000
    with pytest.raises(InputError, match="currencies are not converted"):
        price_factor("DKK", "EUR/MWh", 60)
    with pytest.raises(InputError, match="not a unit of price"):
        price_factor("MWh", "EUR/MWh", 60)
    with pytest.raises(InputError, match="not power or energy"):
        watts_factor("W/m2", 60)
