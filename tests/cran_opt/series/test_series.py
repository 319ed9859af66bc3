"""The rules of `read_series`, one at a time."""

import datetime as dt
import gzip
import json
import zipfile
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cran_opt import InputError, read_series
from cran_opt.series import table, table_sources

HOURS = pd.date_range("2024-01-15", periods=3, freq="h", tz="UTC")
VALUES = [1.5, -2.25, 1234.0]


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, **options):
        path = tmp_path / "file.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_series(path, *arguments, **options)

    return read


def hourly(*cells, head="time;price"):
    return "\n".join([head, *(f"2024-01-15T{k:02}:00Z;{cell}" for k, cell in enumerate(cells))])


def is_the_example(series):
    return list(series.index) == list(HOURS) and series.tolist() == VALUES


@pytest.mark.parametrize(
    "cells",
    [
        ("1,5", "-2,25", "1.234"),
        ("1.5", "−2.25", "1,234"),
        ("+1.5", "(2.25)", "1'234.00"),
        ("1,5 €", "2,25- €", "1\u202f234 €"),
        ("$1.50", "-$2.25", '"$1,234.00"'),
        ("15e-1", "-225E-2", "1.234e+3"),
        ("1.5 W/m2", "-2.25 W/m2", "1234 W/m2"),
    ],
)
def test_numbers_as_people_write_them(read, cells):
    assert is_the_example(read(hourly(*cells)))


def test_three_digits_after_the_mark_are_settled_by_the_file_or_by_the_option(read):
    assert read(hourly("1.234", "0.500")).tolist() == [1.234, 0.5]
    assert read(hourly("1.234;0,5", "12;1", head="time;a;b"), "a").tolist() == [1234, 12]
    assert read(hourly("1.234", "2.500"), decimal=",").tolist() == [1234, 2500]
    assert read(hourly("1.234", "2.500"), decimal=".").tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("stamp", "instant"),
    [
        ("2024-01-15T13:00:00.000+05:30", "2024-01-15 07:30"),
        ("2024-01-15 13:00 -0100", "2024-01-15 14:00"),
        ("2024-01-15T13:00+01:00[Europe/Paris]", "2024-01-15 12:00"),
        ("Mon, 15 Jan 2024 13:00:00 GMT", "2024-01-15 13:00"),
        ("2024-01-15 13:00 EST", "2024-01-15 18:00"),
        ("2024-01-15 13:00 UTC+2", "2024-01-15 11:00"),
        ("15. März 2024 13:00 Uhr", "2024-03-15 13:00"),
        ("15JAN2024:13:00:00", "2024-01-15 13:00"),
        ("15.1.2024 13.00", "2024-01-15 13:00"),
        ("2024年1月15日 13:00", "2024-01-15 13:00"),
        ("2024-01-15 - 13:00", "2024-01-15 13:00"),
        ("2024-01-15T13:00Z/2024-01-15T14:00Z", "2024-01-15 13:00"),
        ("20240115T130000Z", "2024-01-15 13:00"),
        ("1/15/2024 1:13 p.m.", "2024-01-15 13:13"),
    ],
)
def test_times_as_people_write_them(read, stamp, instant):
    text = f"time;price\n{stamp};1\n{stamp.replace('13', '14')};2"
    assert read(text, timezone="UTC").index[0] == pd.Timestamp(instant, tz="UTC")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (hourly(1, "", 3), {}, "gap at 2024-01-15T01:00:00Z, after line 2.*set gaps"),
        (
            hourly(1, 2) + "\n2024-01-15T01:00Z;3",
            {},
            "T01:00:00Z is a duplicate.*line 3 and line 4",
        ),
        (hourly(1, 2, 3, 4) + "\n2024-01-15T03:07Z;3", {}, "step is 1 hour.*03:07:00Z in line 6"),
        (hourly("1.234", "2.500"), {}, "line 2.*'1.234'.*Set decimal"),
        (hourly("1.5", "2,5"), {}, "both decimal marks: '1.5' in line 2 and '2,5' in line 3"),
        (hourly("1.5", "2.5"), {"decimal": ","}, "line 2.*'1.5'"),
        (hourly(1, "low", 3), {}, "line 3.*'low'.*missing"),
        (hourly(1, "1e999"), {}, "line 3.*not a finite number"),
        (hourly("1 kW", "2 MW"), {}, "mixes units"),
        (hourly(1, -9999, 3), {}, "line 3.*missing = -9999"),
        (hourly("1;2", "3;4", head="time;a;b"), {}, "'a', 'b'. Choose one with column"),
        (hourly("1;2", "3;4", head="time;a;a"), {"column": "a"}, "position: 2 for .*, 3 for"),
        (hourly(1, 2), {"column": "prise"}, "no column 'prise'.*Did you mean 'price'"),
        (hourly(1, 2), {"column": "time"}, "is the time"),
        (hourly(1), {}, "at least two"),
        (hourly("1;DK1", "2;DK2", head="time;a;Area"), {}, "'DK1', 'DK2'.*--where Area=DK1"),
        (hourly("1;DK1", "2;DK1", head="time;a;b"), {"where": "b=SE"}, "No row has b = 'SE'.*DK1"),
        (hourly("1,5", "2,5").replace(";", ","), {}, "3 cells in line 2, but 2 columns"),
        (hourly("1;2", "3", "4;5", head="time;a;b"), {"column": "a"}, "2 cells in line 3"),
        (hourly(1, 2) + "\n2024-01-15T0x:00Z;3", {}, "line 4.*not a time"),
        (hourly(1, 2, head="time;price\nsoon;7"), {}, "line 2.*'soon'"),
        (hourly(1, 2) + "\ntime;wind\n2024-01-15T02:00Z;3", {}, "line 4.*not a time"),
        ("t,p\n2024-02-29,1\n2024-02-30,2", {}, "line 3, '2024-02-30' is not a date"),
        ("t,p\n2024-02-29 10:61,1\n2024-02-29 11:61,2", {}, "line 2.*not a time of day"),
        ("t,p\n2024-01-15 00:00,1\n2024-01-15 01:00,2", {}, "no time zone. Set timezone"),
        ("t,p\n01.02.2024 00:00Z,1\n01.02.2024 01:00Z,2", {}, "2024-02-01.*2024-01-02"),
        ("t,p\n24-01-15 00:00Z,1\n24-01-15 01:00Z,2", {}, "2015-01-24.*2024-01-15"),
        ("t,p\n2024-03-31 01:00,1\n2024-03-31 02:00,2", {"timezone": "CET"}, "never showed"),
        ("date,hour,p\n2024-01-15,1,5\n2024-01-15,2,6", {}, "from 1 to 2.*Set stamps"),
        ("date,period,p\n2024-01-15,1,5\n2024-01-15,2,6", {}, "at least one whole day"),
        (
            "date,hour,p\n2024-01-15,0,5\n2024-01-15,1,6",
            {"time": "date"},
            "Add that column to time",
        ),
        ("a,b,p\n2024-01-15 00:00,2024-01-15 01:00,1", {}, "'a', 'b'. Choose one with time"),
        ("date,hour,p\n2024-01-15,0.0,5\n2024-01-15,0.5,6", {"time": "date,hour"}, "'0.5'"),
        ("t,p\n2024-01-15 23:00,1\n2024-01-15 00:00,2\n2024-01-15 01:00,2", {}, "turn at midnight"),
        ("a,b\n1,2\n2,3", {}, "No column of dates"),
        ("a,b\n1,2\n2,3", {"time": "a"}, "neither a date nor a count of seconds"),
        (hourly(1, 2), {"timezone": "Copenhagen"}, "Did you mean 'Europe/Copenhagen'"),
        (" \n", {}, "empty"),
        ("<html><body>Sign in</body></html>", {}, "web page"),
        (b"\xd0\xcf\x11\xe0\0\0", {}, "Save it as xlsx"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        ("[" * 100_000, {}, "nested too deeply"),
    ],
)
def test_a_refusal_names_the_file_the_place_and_the_remedy(read, text, options, message):
    with pytest.raises(InputError, match=rf"file\.csv.*{message}"):
        read(text, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gaps": "fill"}, '"interpolate"'),
        ({"year": 24}, "year is 24, but must be 1900 or more"),
        ({"where": "DK1"}, "pair a column with a value"),
        ({"column": ["a", "b"]}, "one name"),
        ({"encoding": "latin-99"}, "unknown"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(hourly(1, 2), **options)


@pytest.mark.parametrize(
    ("gaps", "filled"), [("interpolate", [2, 3]), ("previous", [1, 1]), ("zero", [0, 0])]
)
def test_gaps_are_filled_as_told_and_counted(read, gaps, filled):
    text = hourly("", 1, "n/a", "gone", 4, 5, "-").replace("2024-01-15T03:00Z;gone\n", "")
    series = read(text, gaps=gaps)
    assert series.tolist() == [1, *filled, 4, 5]
    assert series.index[0] == HOURS[1]
    assert series.attrs["filled"] == 2


@pytest.mark.parametrize(("duplicates", "kept"), [("first", 2), ("last", 8), ("mean", 5)])
def test_duplicates_are_merged_as_told_and_counted(read, duplicates, kept):
    series = read(hourly(1, 2, 3) + "\n2024-01-15T01:00Z;8", duplicates=duplicates)
    assert series.tolist() == [1, kept, 3]
    assert series.attrs["filled"] == 1


def test_a_market_that_moves_from_hours_to_quarter_hours(read):
    text = hourly(1, 2, 3) + "".join(f"\n2024-01-15T02:{m}Z;{m}" for m in (15, 30, 45))
    assert read(text, gaps="previous").tolist() == [1] * 4 + [2] * 4 + [3, 15, 30, 45]


def test_a_marker_can_be_a_real_value(read):
    assert read(hourly(1, -999), missing=[]).tolist() == [1, -999]
    assert read(hourly(-800, -999)).tolist() == [-800, -999]


def test_a_repeated_hour_in_shuffled_rows_is_refused(read):
    text = "t,p\n" + "\n".join(f"2024-10-27 0{hour}:00,{k}" for k, hour in enumerate("423201"))
    with pytest.raises(InputError, match="02:00:00 twice"):
        read(text, timezone="Europe/Berlin")


def test_standard_time_on_the_night_of_a_change_does_not_settle_the_date_order(read):
    # 10 March has no 02:00 in New York and 3 October has one, but the file may ignore summer time.
    text = "t,p\n" + "\n".join(f"03/10/2024 {hour}:00,1" for hour in range(24))
    with pytest.raises(InputError, match="date_order"):
        read(text, timezone="America/New_York")


def test_one_day_of_two_zones_in_blocks_asks_for_where(read):
    rows = (f"2024-01-15 {hour}:00Z,{name},1" for name in "AB" for hour in range(24))
    with pytest.raises(InputError, match="--where hub=A"):
        read("t,hub,p\n" + "\n".join(rows))


def test_a_long_day_with_only_24_hours_has_a_gap(read):
    text = "date,hour,p\n" + "\n".join(f"2024-10-27,{hour},1" for hour in range(1, 25))
    with pytest.raises(InputError, match="gap at 2024-10-27T01:00"):
        read(text, timezone="Europe/Berlin")


def test_a_stray_quote_and_a_comment_lose_no_rows(read):
    notes = ["ok"] * 200
    notes[20] = '"unclosed'
    rows = [f"{1705276800 + 3600 * k},{k},{note}" for k, note in enumerate(notes)]
    rows.insert(50, "# meter changed")
    assert read("time,p,note\n" + "\n".join(rows)).tolist() == list(range(200))


def test_files_joined_with_their_headers(read):
    rows = hourly(*VALUES).split("\n")
    assert is_the_example(read("\n".join([*rows[:2], "", rows[0], *rows[2:]])))


def test_names_and_filters_as_people_type_them(read):
    text = hourly(*(f"706.0;{value}" for value in VALUES), head="time;Town No;Price (€/MWh)")
    series = read(text, " price", "TIME", {"town_no": 706})
    assert is_the_example(series)
    assert (series.name, series.attrs["unit"]) == ("Price (€/MWh)", "EUR/MWh")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
@pytest.mark.parametrize("epoch", [False, True])
def test_json_in_each_of_pandas_layouts(read, orient, epoch):
    times = HOURS.as_unit("ms").asi8 if epoch else HOURS
    frame = pd.DataFrame({"time": times, "price": VALUES})
    frame = frame if orient in ("records", "values") else frame.set_index("time")
    assert is_the_example(read(frame.to_json(orient=orient, date_format="iso")))


def test_json_lines_and_a_choice_of_tables(read):
    records = [{"at": str(t), "price": {"net": v}} for t, v in zip(HOURS, VALUES, strict=True)]
    assert is_the_example(read("\n".join(map(json.dumps, records))))
    document = json.dumps({"old": records[:2], "new": {"rows": records}})
    with pytest.raises(InputError, match=r"'old', 'new\.rows'. Choose one with sheet"):
        read(document)
    assert is_the_example(read(document, sheet="new.rows"))


def test_a_workbook_with_notes_titles_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for name in ("2023", "2024"):
        sheet = book.create_sheet(name)
        for row in (["Prices"], [], [None, "Date", "Time", "Price"], [None, None, None, "€/MWh"]):
            sheet.append(row)
        clocks = [dt.time(22), dt.time(22, 59, 59, 999000), dt.timedelta(hours=24)]
        for clock, value in zip(clocks, [1.234, "2.5", 3], strict=True):
            sheet.append([None, dt.date(int(name), 1, 15), clock, value])
        sheet.append([None, "Total", None, "=SUM(D5:D7)"])
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match=r"'2023', '2024'\. Choose one with sheet"):
        read_series(tmp_path / "book.xlsx", timezone="UTC")
    series = read_series(tmp_path / "book.xlsx", timezone="UTC", sheet=2024)
    assert series.tolist() == [1.234, 2.5, 3]
    assert series.index[0] == pd.Timestamp("2024-01-15T21:00Z")  # 24:00 ends an hour
    assert series.attrs["unit"] == "EUR/MWh"


def test_parquet_and_packed_files(read, tmp_path):
    frame = pd.DataFrame({"area": pd.Categorical(["a"] * 3), "price": np.float32(VALUES)})
    frame.set_index(HOURS.tz_convert("Asia/Tokyo")).to_parquet(tmp_path / "prices.parquet")
    assert is_the_example(read_series(tmp_path / "prices.parquet", where={"area": "a"}))
    assert is_the_example(read(gzip.compress(hourly(*VALUES).encode())))
    with zipfile.ZipFile(tmp_path / "prices.zip", "w") as archive:
        archive.writestr("prices.csv", hourly(*VALUES))
    assert is_the_example(read_series(tmp_path / "prices.zip"))


def test_pandas_objects():
    series = pd.Series(VALUES, HOURS.tz_convert("Europe/Berlin"))
    assert is_the_example(read_series(series[::-1]))
    assert is_the_example(read_series(series.astype("Float64")))
    assert is_the_example(read_series(series.rename("price").reset_index()))
    naive = series.tz_localize(None)
    assert is_the_example(read_series(naive, timezone=ZoneInfo("Europe/Berlin")))
    assert is_the_example(read_series(naive.to_period("h"), timezone="UTC+1"))
    with pytest.raises(InputError, match="no time zone"):
        read_series(naive)
    with pytest.raises(InputError, match="gap at 2024-01-15T01"):
        read_series(series.where(series > 0))
    with pytest.raises(InputError, match="No column of dates"):
        read_series(pd.Series(VALUES))


def test_the_result_works_in_pandas_and_reads_back(read, tmp_path):
    series = read(hourly(1, "", 3, head="time;solar_kw"), gaps="zero")
    pd.concat([series, (series + series).rename("twice")], axis=1).to_parquet(tmp_path / "both")
    assert read_series(series.rename("sun")).attrs["unit"] == "kW"
    series.iloc[0] = 7
    assert series.iloc[0] == 7


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="limit is 5,000,000 steps"):
        read(
            "t,p\n2024-01-01T00:00:00Z,1\n2024-01-01T00:00:01Z,1\n2124-01-01T00:00Z,1", gaps="zero"
        )
    monkeypatch.setattr(table, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="3 rows, and the limit is 2"):
        read(hourly(1, 2, 3))
    monkeypatch.setattr(table_sources, "MAX_BYTES", 1000)
    for content in (b"0" * 1001, gzip.compress(b"0" * 1001)):
        with pytest.raises(InputError, match="too large"):
            read(content)
