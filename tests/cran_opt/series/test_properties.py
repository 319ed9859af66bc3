"""Random series in random dialects read back, and damaged files end only in our own error."""

import contextlib
import csv
import io
import json
import random
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cran_opt import InputError, read_case, read_series
from tests.cran_opt.series.test_portals import PORTALS, written
from tests.helpers import case_path

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Adelaide", "America/Santiago"]
# Around the clock changes of those zones, a leap day and a new year.
STARTS = ["03-09", "03-30", "04-06", "09-07", "10-05", "10-26", "11-02", "02-28", "12-31"]
FORMS = {
    "%Y-%m-%d %H:%M:%S": None,
    "%Y-%m-%dT%H:%M%z": None,
    "%Y%m%d%H%M": None,
    "%Y/%m/%d;%H:%M": None,  # the semicolon parts columns
    "%Y;%m;%d;%H;%M": None,
    "%d %b %Y %H:%M": None,
    "%B %d, %Y %I:%M %p": None,
    "%d.%m.%Y %H:%M": "dmy",
    "%d/%m/%y;%H:%M:%S": "dmy",
    "%m/%d/%Y %I:%M:%S %p": "mdy",
    "epoch": None,
}
NAMES = {1: ["time"], 2: ["date", "time"], 5: ["year", "month", "day", "hour", "minute"]}


@st.composite
def files(draw):
    """A file's bytes, the options that settle it, and the series in it."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    zone, form, minutes = pick(*ZONES), pick(*FORMS), pick(15, 30, 60)
    start = pd.Timestamp(f"2024-{pick(*STARTS)} {draw(st.integers(3, 22))}:00", tz=zone)
    cents = draw(st.lists(st.integers(-90_000, 400_000), min_size=2, max_size=8))
    values = np.resize(cents, draw(st.integers(2, 150))) / 100
    times = pd.date_range(start, periods=len(values), freq=f"{minutes}min")
    stamps = pick("start", "end")
    shown = times + pd.Timedelta(minutes=minutes if stamps == "end" else 0)
    mark, thousands = pick((".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0"), (".", "'"))
    zones = pick(["A"], ["A", "B"])
    rows = [
        [
            *([f"{time.timestamp():.0f}"] if form == "epoch" else time.strftime(form).split(";")),
            name,
            f"{value + k:,.2f}".translate(str.maketrans({".": mark, ",": thousands})),
        ]
        for time, value in zip(shown, values, strict=True)
        for k, name in enumerate(zones)
    ][:: pick(1, -1)]
    header = [*NAMES[len(rows[0]) - 2], "zone", "Prix [€/MWh]"]
    titles = pick([], [["Prices"], []], [["Source", "Market"], ["Made", "2025-01-01 10:00"]])
    footer = pick([], [[], ["(c) 2025, a publisher"]], [["Total", *[""] * (len(header) - 2), "1"]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=pick(*",;\t|"),
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        lineterminator=pick("\n", "\r\n", "\r"),
    ).writerows([*titles, header, *rows, *footer])
    content = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    options = {"timezone": zone, "stamps": stamps, "date_order": FORMS[form], "where": "zone=A"}
    return content, options, pd.Series(values, times)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(files(), st.sampled_from([None, "timezone", "date_order", "where"]))
def test_a_series_reads_back_and_no_forgotten_option_changes_it(file, forgotten):
    content, options, expected = file
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        path.write_bytes(content)
        try:
            series = read_series(path, **{k: v for k, v in options.items() if k != forgotten})
        except InputError as error:
            assert forgotten and forgotten in str(error)
            return
    assert list(series.index) == list(expected.index)
    assert series.tolist() == expected.tolist()
    assert series.attrs["unit"] == "EUR/MWh"


SCRAPS = [
    *(bytes([byte]) for byte in b'\n\r\t ,;."-:+/0129eTZ[]{}#(\\\x00\xff'),
    *(word.encode() for word in ["null", "true", "1e999", "9" * 25, "NaN", "24:00", "€", "٣", "İ"]),
    *(word.encode() for word in ["[]", "{}", '""', "\\ud800", "Jan", "-999", "ß", "²", "ſep"]),
]


def damaged(content, rng):
    """The content after a few cuts, copies and insertions."""
    content = content[: rng.choice([150, 400, len(content), len(content)])]
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(min(len(content), rng.choice([120, 10**6])) + 1)
        end = at + rng.choice([0, 1, 1, 3, 30])
        if rng.random() < 0.2 and content[at:end]:
            content = content.replace(content[at:end], rng.choice([b"", *SCRAPS]))
        else:
            scrap = rng.choice([b"", content[at:end] * 2, rng.choice(SCRAPS), rng.choice(SCRAPS)])
            content = content[:at] + scrap + content[end:]
    return content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rounds", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_damaged_series_end_only_in_our_error(rounds, tmp_path):
    rng, outcomes = random.Random(rounds), set()
    for name, (*_, options) in PORTALS.items():
        path = written(name, tmp_path)
        content = path.read_bytes()
        for _ in range(rounds):
            path.write_bytes(damaged(content, rng))
            try:
                series = read_series(path, **(options if rng.random() < 0.8 else {}))
            except InputError:
                outcomes.add("refused")
            else:
                outcomes.add("read")
                assert np.isfinite(series).all() and series.index.is_monotonic_increasing
    assert outcomes == {"read", "refused"}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["1", "x", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["re", "im", "matrix", "bound", "columns", "data"]), inner
        )
    ),
    max_leaves=8,
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(JSON, st.integers(0, 2**32).map(random.Random))
def test_any_json_in_any_place_ends_only_in_our_error(value, rng):
    table = document = json.loads(case_path("two-rrh-toy").read_text()) | {"constraints": []}
    while isinstance(table[key := rng.choice(sorted(table))], dict) and rng.random() < 0.8:
        table = table[key]
    table[key] = value
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.json")
        for content in (json.dumps(document).encode(), json.dumps(value).encode()):
            for version in (content, damaged(content, rng)):
                path.write_bytes(version)
                for read in (read_case, read_series):
                    with contextlib.suppress(InputError):
                        read(path)
