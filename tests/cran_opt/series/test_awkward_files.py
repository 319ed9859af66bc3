"""Made-up files, each in a form that is easy to misread."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cran_opt as co
from tests.helpers import AWKWARD

BERLIN, UTC = {"timezone": "Europe/Berlin"}, {"timezone": "UTC"}


@pytest.mark.parametrize(
    ("file", "options", "first", "rows", "mean"),
    [
        ("end_stamps_local_and_gmt.csv", {"stamps": "end"}, "2022-06-14T06:00Z", 24, 167.5),
        ("range_with_zone_pair.csv", BERLIN, "2023-02-13T23:00Z", 6, 320),
        ("range_with_zone_pair.csv", UTC, "2023-02-13T23:00Z", 6, 320),
        ("range_with_utc_suffix.csv", {}, "2023-02-14T00:00Z", 6, 320),
        ("range_with_utc_suffix.csv", BERLIN, "2023-02-14T00:00Z", 6, 320),
        ("sheet_per_month.xlsx", {"sheet": ["Jan", "Feb"], **UTC}, "2023-01-31T21:00Z", 6, 26.5),
        ("sheet_per_month.xlsx", {"sheet": [2, 1], **UTC}, "2023-01-31T21:00Z", 6, 26.5),
        ("sheet_per_month.xlsx", {"sheet": 1, **UTC}, "2023-01-31T21:00Z", 3, 22),
        (
            "six_periods_header.epw",
            {"column": 14, "time": [1, 2, 3, 4], "timezone": "UTC+1"},
            *("2001-04-16T23:00Z", 24, 132.5),
        ),
    ],
)
def test_it_is_read_rightly(file, options, first, rows, mean):
    series = co.read_series(AWKWARD / file, **options)
    assert list(series.index) == list(pd.date_range(first, periods=rows, freq="h"))
    assert series.mean() == mean


@pytest.mark.parametrize(
    ("file", "options", "cause"),
    [
        ("end_stamps_local_and_gmt.csv", {}, "'2022-06-14 01:00' is one step after.*Set stamps"),
        ("missing_minus_9900.csv", {}, "line 4.*set missing = -9900"),
        ("missing_minus_9900.csv", {"missing": "n.v."}, "set missing = -9900"),
        ("hours_across_columns.txt", {"column": "Price east"}, "a column for each hour.*pandas"),
        ("zone_in_header_block.csv", {}, "Set timezone.*'timezone: GMT-7'"),
        ("shift_jis_names.csv", {}, "with column.*set encoding"),
        (
            "end_stamps_spring_extra_row.csv",
            {"timezone": "America/New_York", "stamps": "end"},
            "line 11 comes 41 seconds after",
        ),
    ],
)
def test_a_refusal_names_the_true_cause(file, options, cause):
    with pytest.raises(co.InputError, match=cause):
        co.read_series(AWKWARD / file, **options)


@pytest.mark.parametrize("gaps", ["error", "previous", "interpolate", "zero"])
def test_a_steady_kilowatt_is_steady_through_a_change_of_step(gaps):
    meter = {"file": AWKWARD / "kwh_hours_then_quarters.csv", "gaps": gaps}
    changes = {"series.sun": meter, "supply.renewable_w": "sun", "learning.slots": 8}
    result = co.run(co.scenario("small", changes), "none", links="all")
    assert result.trials["renewable_w"].to_numpy() == pytest.approx(1000)


def at_minutes(minutes, values, name):
    times = pd.Timestamp("2025-01-01T00:00Z") + pd.to_timedelta(minutes, "min")
    return co.read_series(pd.Series(values, times, name=name), gaps="previous").tolist()


def test_an_amount_is_spread_and_a_rate_is_held():
    minutes, values = [0, 15, 30, 45, 60, 120, 180], [1, 1, 1, 1, 8, 12, 16]
    assert at_minutes(minutes, values, "kWh") == np.repeat([1, 2, 3, 4], 4).tolist()
    assert at_minutes(minutes, values, "kW") == np.repeat([1, 8, 12, 16], 4).tolist()


def test_a_lost_reading_is_not_a_longer_step():
    assert at_minutes([0, 15, 30, 90, 105], [1, 2, 3, 4, 5], "kWh") == [1, 2, 3, 3, 3, 3, 4, 5]
    hours_with_one_lost = [0, 60, 120, 180, 300, 315, 330, 345]
    assert at_minutes(hours_with_one_lost, [4] * 4 + [1] * 4, "kWh") == [1] * 24


def hourly(values):
    return pd.Series(values, pd.date_range("2024-01-01", periods=len(values), freq="h", tz="UTC"))


@pytest.mark.parametrize(
    "code", [-99, -99.9, -999.99, -9900, -8888, -6999, -32768, -12345, 999.9, 65535, 1e20, -3.4e38]
)
def test_a_code_for_no_value_is_refused_until_it_is_listed(code):
    values = hourly([4.2, 5.1, code, 6.3, 5.8])
    with pytest.raises(co.InputError, match="looks like a code") as refusal:
        co.read_series(values)
    advised = str(refusal.value).split("missing = ")[1].split(". ")[0]
    assert co.read_series(values, missing=advised, gaps="zero").iloc[2] == 0
    assert co.read_series(values, missing="").iloc[2] == code


@pytest.mark.parametrize(
    "values", [[30, 45, 99, 40], [60, 16600, 80], [50, -500, 40], [99, 99], [80, -99, -60, 5]]
)
def test_a_real_extreme_is_a_value(values):
    assert co.read_series(hourly(values)).tolist() == values


def test_an_offset_after_a_range_is_that_of_its_start(tmp_path):
    rows = [f"14.02.2023 0{h}:00 – 14.02.2023 0{h + 1}:00 (UTC+02:00);{h}" for h in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(["Period;MW", *rows]), "utf-8")
    assert co.read_series(tmp_path / "a.csv", **BERLIN).index[0] == pd.Timestamp("2023-02-13T22Z")


def test_a_column_of_ends_beside_the_starts_is_not_ambiguous():
    starts = pd.date_range("2024-01-01", periods=24, freq="h")
    table = pd.DataFrame({"UTC": starts + pd.Timedelta("6h"), "Local": starts, "MW": 1.5})
    table["Until"] = starts + pd.Timedelta("1h")
    assert co.read_series(table).index[0] == pd.Timestamp("2024-01-01T06Z")


def test_a_unit_is_found_apart_from_its_column(tmp_path):
    assert co.read_series(AWKWARD / "unit_in_json_meta.json", "P", **UTC).attrs["unit"] == "W"
    rows = {"2024-01-01T00:00Z": 1, "2024-01-01T01:00Z": 2}
    document = {"data": {"WS": rows}, "parameters": {"WS": {"units": "m/s"}}}
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert co.read_series(tmp_path / "a.json").attrs["unit"] == "m/s"
    legend = "# 2. GHI. Irradiation on the ground (Wh/m2)\n# time;GHI\n"
    (tmp_path / "a.csv").write_text(legend + "".join(f"{t};{v}\n" for t, v in rows.items()))
    assert co.read_series(tmp_path / "a.csv").attrs["unit"] == "Wh/m2"


def test_joined_sheets_must_agree_and_an_error_names_its_sheet(tmp_path):
    book = openpyxl.load_workbook(AWKWARD / "sheet_per_month.xlsx")
    last = book["Feb"].max_column
    book["Feb"].cell(3, last, "oops")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(co.InputError, match="row 3 of 'Feb'"):
        co.read_series(tmp_path / "a.xlsx", sheet=["Jan", "Feb"], **UTC)
    book["Feb"].cell(1, last, "Load")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(co.InputError, match="different columns"):
        co.read_series(tmp_path / "a.xlsx", sheet=["Jan", "Feb"], **UTC)
