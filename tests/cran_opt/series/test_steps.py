"""A change of step is no gap: a rate is held through the longer step, and an amount is spread."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from tests.helpers import DATA

FAULTS = DATA / "faults"
MIDNIGHT = pd.Timestamp("2025-01-01T00:00Z")
HOURS_THEN_QUARTERS = [0, 60, 120, 180, 195, 210, 225]


def read(minutes, values, name, **options):
    times = MIDNIGHT + pd.to_timedelta(minutes, "min")
    return co.read_series(pd.Series(values, times, float, name), **options)


@pytest.mark.parametrize("gaps", ["error", "previous", "interpolate", "zero"])
def test_gaps_does_not_touch_a_change_of_step(gaps):
    energy = co.read_series(FAULTS / "energy-unit-mid-name.csv", gaps=gaps)
    assert energy.tolist() == [3] * 80
    assert energy.attrs == {"unit": "Wh", "step_minutes": 1, "filled": 0}
    for name in ("EUR/MWh", "SpotPriceEUR", "price", "gCO2/kWh", "MW"):
        rate = read(HOURS_THEN_QUARTERS, [80, 60, 40, 1, 2, 3, 4], name, gaps=gaps)
        assert rate.tolist() == [80] * 4 + [60] * 4 + [40] * 4 + [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["value", "Cost (EUR)"])
def test_values_that_may_be_rates_or_amounts_need_a_unit(name):
    values = [8, 8, 4, 1, 2, 1, 2]
    with pytest.raises(co.InputError, match=r"from 1 hour to 15 minutes in row 4.*Set unit"):
        read(HOURS_THEN_QUARTERS, values, name, gaps="previous")
    assert read(HOURS_THEN_QUARTERS, values, name, unit="count").sum() == sum(values)
    assert read(HOURS_THEN_QUARTERS, values, name, unit="%").iloc[3] == 8


def test_a_gap_beside_a_change_of_step_is_still_a_gap():
    minutes, values = [0, 60, 120, 240, 255, 285, 300, 315], [8, 8, 8, 2, 2, 2, 2, 2]
    with pytest.raises(co.InputError, match=r"gap at 2025-01-01T03:00:00Z, after row 3: 5 of 22"):
        read(minutes, values, "kWh")
    series = read(minutes, values, "kWh", gaps="zero")
    assert series.tolist() == [2] * 12 + [0] * 4 + [2, 2, 0, 2, 2, 2]
    assert series.attrs["filled"] == 5
    assert read(minutes, values, "kWh", gaps="interpolate").tolist() == [2] * 22


@pytest.mark.parametrize(
    ("minutes", "values"),
    [
        ([0, 15, 30, 60, 90, 120, 135, 150], [1] * 8),  # every other reading lost, for a while
        ([0, 15, 30, 75, 120, 165, 210], [1] * 7),  # no clock has steps of 45 minutes
        (range(0, 105, 15), [1, None, 1, None, 1, None, 1]),
    ],
)
def test_lost_readings_in_a_pattern_are_gaps(minutes, values):
    with pytest.raises(co.InputError, match="There is a gap"):
        read(list(minutes), values, "kWh")
    assert read(list(minutes), values, "kWh", gaps="zero").max() == 1


def test_hourly_prices_in_rows_for_quarter_hours_are_never_zeroed():
    values = [80, None, None, None] * 12 + [80] * 4
    assert set(read(np.arange(52) * 15, values, "EUR/MWh", gaps="zero")) == {80}


def test_a_longer_step_lies_before_a_time_that_marks_its_end():
    file = FAULTS / "end-stamps-two-steps.csv"
    with pytest.raises(co.InputError, match='Set stamps to "end"'):
        co.read_series(file)
    series = co.read_series(file, stamps="end")
    assert series.index[0] == pd.Timestamp("2025-05-11T22:00Z")
    assert series.tolist() == [*np.repeat(range(100, 112), 2), *range(112, 136)]
    energy = read([15, 30, 45, 60, 120, 180, 240], [1, 2, 3, 4, 8, 12, 4], "kWh", stamps="end")
    assert energy.index[0] == MIDNIGHT
    assert energy.tolist() == [1, 2, 3, 4, *np.repeat([2, 3, 1], 4)]


def test_dates_and_times_from_and_to():
    file, zone = FAULTS / "from-to-columns.csv", {"timezone": "Europe/Brussels"}
    series = co.read_series(file, **zone)
    assert (len(series), series.index[0]) == (16, pd.Timestamp("2025-05-13T20:00Z"))
    assert (series.mean(), series.attrs["unit"]) == (pytest.approx(0.175), "kWh")
    assert co.read_series(file, time=["Tot datum", "Tot tijdstip"], **zone).equals(series)
    with pytest.raises(co.InputError, match=r'time = \["Van datum", "Van tijdstip"\]'):
        co.read_series(file, time="Van datum", **zone)


def test_two_dates_with_unknown_names_are_told_apart_with_their_times(tmp_path):
    rows = (FAULTS / "from-to-columns.csv").read_text().splitlines()[1:]
    (tmp_path / "a.csv").write_text("\n".join(["A;B;C;D;kWh;E", *rows]))
    with pytest.raises(co.InputError, match=r'time = \["A", "B"\]'):
        co.read_series(tmp_path / "a.csv", timezone="UTC")
    assert len(co.read_series(tmp_path / "a.csv", time=["A", "B"], timezone="UTC")) == 16
