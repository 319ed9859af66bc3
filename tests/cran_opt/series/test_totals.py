"""A meter's running total is refused as it stands, and `cumulative` reads each step's rise."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cran_opt as co
from cran_opt.cli.main import main
from cran_opt.series.read_options import SeriesOptions
from tests.helpers import DATA

METER = DATA / "faults" / "meter-counter.csv"
SUN = [0, 0, 0, 0, 0, 0, 1, 2, 4, 6, 7, 8, 8, 7, 6, 4, 2, 1, 0, 0, 0, 0, 0, 0]
MIDNIGHT = pd.Timestamp("2025-05-12T00:00Z")


def read(values, name="Energy (Wh)", hours=None, **options):
    times = MIDNIGHT + pd.to_timedelta(hours or range(len(values)), "h")
    return co.read_series(pd.Series(values, times, float, name), **options)


def totals(amounts, start=0):
    return start + np.cumsum([0, *amounts])


DARK_AT_NIGHT = np.where(SUN * 3, 5e6 + np.cumsum(SUN * 3), 0)


def test_a_scenario_refuses_a_running_total_until_it_is_named_as_one():
    def scenario(**options):
        changes = {"series.pv": {"file": METER, **options}, "supply.renewable_w": ["pv", 0, 0]}
        return co.scenario("small", {**changes, "learning.slots": 24, "learning.frames": 1})

    with pytest.raises(co.InputError, match=r"running total.*cumulative = true"):
        scenario()
    trials = co.run(scenario(cumulative=True), "none", links="all", workers=1).trials
    assert trials[trials["rrh"] == 1].groupby("slot")["renewable_w"].mean().tolist() == SUN


def test_the_command_prints_toml_that_reads_the_rises():
    assert "--cumulative" in CliRunner().invoke(main, ["series", str(METER)]).stderr
    for flag, first in (("--cumulative", 0), ("--no-cumulative", 73000)):
        printed = CliRunner().invoke(main, ["series", str(METER), flag]).stdout
        (entry,) = tomllib.loads(printed.split("\n\n")[1])["series"].values()
        assert co.read_series(entry.pop("file"), **entry).iloc[0] == first


def test_an_unset_option_does_not_change_the_name_under_which_data_is_stored():
    assert SeriesOptions.of({"cumulative": None}).given() == {}


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (totals(SUN), "Energy (kWh)"),
        (totals(SUN * 3, 500), "value"),
        (totals([5] * 30, 73000), "Import (kWh)"),
        (totals([5, 6, 7], 73000), "Total (kWh)"),
        (totals([5, 6, 7]), "Zählerstand"),
        (np.tile(totals(SUN)[:-1], 3), "Yield (Wh)"),  # back to 0 each night
        (totals(SUN * 3, 99950) % 100000, "Energy (Wh)"),
        (np.where(np.arange(73) == 30, 0, totals(SUN * 3, 73000)), "Energy (Wh)"),
        (DARK_AT_NIGHT, "Total yield (Wh)"),
        (DARK_AT_NIGHT, "Energy (Wh)"),
        (100 * totals(SUN * 3, 500) - np.where(np.arange(73) % 24 == 22, 1, 0), "Energy (Wh)"),
        (totals(np.array(SUN * 3) - 2), "Cumulative net energy (Wh)"),
        (totals(np.array(SUN * 3) - 2, 5e6), "Net meter reading (Wh)"),
        (-totals(SUN * 3, 5e6), "Export (Wh)"),
        (totals(SUN[5:19], 730), "Total yield (Wh)"),
        (totals(SUN[5:19], 5e6), "Energy (Wh)"),
    ],
)
def test_running_totals_are_noticed(values, name):
    with pytest.raises(co.InputError, match="running total"):
        read(values, name)
    assert read(values, name, cumulative=False).tolist() == list(values)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (SUN[:13], "Total generation (MWh)"),
        (SUN * 3, "Total yield (Wh)"),
        ([41000, 41900, 44000, 48000, 53000, 56000, 57000], "Total load (MWh)"),
        (range(100, 148), "Energy (kWh)"),
        ([7] * 48, "Meter (kWh)"),
        (([0] * 20 + [5, 6, 7, 8]) * 3, "Lights (Wh)"),
        (totals(SUN, 73000), "Load (kW)"),
        (totals(SUN, 50), "Price"),
        (np.repeat([50, 55, 61, 66], 12), "DK1"),
        (SUN * 3, "Cumulative energy, difference (Wh)"),
    ],
)
def test_a_series_that_rises_for_a_while_is_read_as_it_is(values, name):
    assert read(list(values), name).tolist() == list(values)


@pytest.mark.parametrize("stamps", [None, "start", "middle", "end"])
def test_a_rise_belongs_to_the_time_between_two_readings(stamps):
    series = read(totals(SUN, 73000), cumulative=True, stamps=stamps)
    assert (series.index[0], series.tolist()) == (MIDNIGHT, SUN)
    assert series.attrs == {"unit": "Wh", "step_minutes": 60, "filled": 0}


def test_a_total_beside_an_interval_includes_that_interval(tmp_path):
    ranges = [f"2025-05-12 0{h}:00 - 2025-05-12 0{h + 1}:00;{h * h}" for h in range(4)]
    starts = [f"2025-05-12 0{h}:00;{h * h}" for h in range(4)]
    for lines in (["time;kWh", *ranges], ["start;kWh", *starts]):
        (tmp_path / "a.csv").write_text("\n".join(lines))
        series = co.read_series(tmp_path / "a.csv", timezone="UTC", cumulative=True)
        assert (series.index[0].hour, series.tolist()) == (1, [1, 3, 5])


def test_the_rise_over_lost_readings_or_a_longer_step_is_spread():
    with pytest.raises(co.InputError, match=r'gap at 2025-05-12T02.*gaps to "interpolate"'):
        read([10, 11, None, None, 17, 18], cumulative=True)
    series = read([10, 11, None, None, 17, 18], cumulative=True, gaps="interpolate")
    assert (series.tolist(), series.attrs["filled"]) == ([1, 2, 2, 2, 1], 3)
    series = read([0, 3, 9, 10, 12, 13], hours=[0, 3, 6, 7, 8, 9], cumulative=True)
    assert series.tolist() == [1, 1, 1, 2, 2, 2, 1, 2, 1]


def test_a_reset_while_the_total_stands_still_loses_nothing():
    assert read([*totals(SUN)[:-1], *totals(SUN)], cumulative=True).tolist() == SUN * 2


@pytest.mark.parametrize(
    "values", [[9990, 9994, 9998, 2, 6, 10], [40, 44, 48, 0, 4, 8], [40, 44, 48, 30, 34, 38]]
)
def test_a_roll_over_or_a_reset_hides_one_steps_amount(values):
    with pytest.raises(co.InputError, match=r"in row 4: .*reset, rolled over.*set gaps"):
        read(values, cumulative=True)
    series = read(values, cumulative=True, gaps="interpolate")
    assert (series.tolist(), series.attrs["filled"]) == ([4] * 5, 1)


@pytest.mark.parametrize("lost", [[2], [2, 3], [0]])
def test_zeros_from_a_lost_connection_never_become_energy(lost):
    values = totals([4] * 7, 73000)
    values[lost] = 0
    with pytest.raises(co.InputError, match=r'leaps from 0.*missing = 0 and gaps = "interpolate"'):
        read(values, cumulative=True, gaps="zero")
    assert set(read(values, cumulative=True, missing=0, gaps="interpolate")) == {4}


@pytest.mark.parametrize("gaps", ["error", "zero", "interpolate"])
def test_zeros_each_night_never_become_energy(gaps):
    with pytest.raises(co.InputError, match=r"leaps from 0.*missing = 0"):
        read(DARK_AT_NIGHT, cumulative=True, gaps=gaps)
    series = read(DARK_AT_NIGHT, cumulative=True, missing=0, gaps="interpolate")
    assert series.sum() == pytest.approx(3 * sum(SUN) - 1)  # the first rise has no reading before


def test_the_rises_can_be_passed_on():
    series = read(totals(SUN), "Cumulative energy (Wh)", cumulative=True)
    assert co.read_series(series).tolist() == SUN


def test_what_is_no_total_is_refused_as_one():
    with pytest.raises(co.InputError, match="not a running total"):
        read(SUN, cumulative=True, gaps="zero")
    with pytest.raises(co.InputError, match="kW, which does not add up"):
        read([1, 2, 3], "kW", cumulative=True)
