"""Reading ten years of 15-minute data: `read_series` against pandas that is told the format."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import print_table, seconds

# isort: split
import numpy as np
import pandas as pd

from cran_opt import read_series

ZONE = "Europe/Berlin"
# The form's name, its time format, the zone that the reader is told, separator and decimal mark.
FORMS = [
    ("ISO times in UTC", "%Y-%m-%d %H:%M:%S", "UTC", ",", "."),
    ("ISO times with offsets", "%Y-%m-%dT%H:%M:%S%z", None, ",", "."),
    ("ISO local times, decimal commas", "%Y-%m-%d %H:%M", ZONE, ";", ","),
    ("Day-first local times, decimal commas", "%d.%m.%Y %H:%M", ZONE, ";", ","),
    ("Month-first local times, AM and PM", "%m/%d/%Y %I:%M %p", ZONE, ",", "."),
    ("Seconds from 1970", None, None, ",", "."),
]


def told(path: Path, form: str | None, zone: str | None, separator: str, mark: str) -> pd.Series:
    table = pd.read_csv(path, sep=separator, decimal=mark, usecols=["time", "price"])
    if form is None:
        index = pd.DatetimeIndex(pd.to_datetime(table["time"], unit="s", utc=True))
    else:
        index = pd.DatetimeIndex(pd.to_datetime(table["time"], format=form, utc=zone != ZONE))
    if zone == ZONE:
        index = index.tz_localize(ZONE, ambiguous="infer").tz_convert("UTC")
    return pd.Series(table["price"].to_numpy(), index)


def measure(path: Path, name: str, *form: str | None, years: int, repeats: int) -> list[str]:
    time_format, zone, separator, mark = form
    times = pd.date_range("2015-01-01", f"{2015 + years}-01-01", freq="15min", tz=zone or ZONE)
    prices = np.random.default_rng(0).normal(60, 40, len(times)).round(2)
    stamps = times.strftime(time_format) if time_format else times.as_unit("s").asi8
    table = pd.DataFrame({"time": stamps, "area": "DE", "price": prices})
    table.to_csv(path, sep=separator, decimal=mark, index=False)
    readers = (lambda: read_series(path, timezone=zone), lambda: told(path, *form))
    ours, theirs = (read() for read in readers)
    if not ((ours.index == theirs.index).all() and np.allclose(ours, theirs)):
        raise SystemExit(f"The two readers disagree on: {name}")
    own, peer = np.min([[seconds(read) for read in readers] for _ in range(repeats)], axis=0)
    return [name, f"{len(times):,}", f"{own:.3f} s", f"{peer:.3f} s", f"{own / peer:.2f}"]


def rows(years: int, repeats: int) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for form in FORMS:
            yield measure(Path(folder, "prices.csv"), *form, years=years, repeats=repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5, help="the best of these is reported")
    header = ["CSV file", "Rows", "`read_series`", f"pandas {pd.__version__}", "Ratio"]
    print_table(header, rows(**vars(parser.parse_args())))
