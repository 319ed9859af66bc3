"""Read one time series from a file as it comes, or from pandas."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cran_opt.files.text import PathLike
from cran_opt.series.even_steps import Points, on_grid, totals_on_grid, utc_text
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.table import Table
from cran_opt.series.table_rows import data_rows, filter_rows, has_hours_across, require_one_series
from cran_opt.series.table_sources import open_file, open_pandas
from cran_opt.series.time_columns import says_start, time_columns
from cran_opt.series.time_formats import ABSENT, DAY
from cran_opt.series.time_stamps import read_stamps
from cran_opt.series.time_to_utc import interval_starts, zone_of
from cran_opt.series.unit_formats import as_unit
from cran_opt.series.unit_of_column import read_unit
from cran_opt.series.value_column import read_values, value_column
from formulations.errors import InputError

Source: TypeAlias = PathLike | pd.Series | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Reading:
    """A series, and what was understood on the way to it."""

    series: pd.Series
    unit: str | None
    step: pd.Timedelta
    longest_step: pd.Timedelta  # above `step` if a part of the file has a longer one
    gaps: pd.DatetimeIndex  # the times that were filled
    merged: pd.DatetimeIndex  # the times that several rows had
    column: str | int  # as `column` and `time` would name them
    time: tuple[str | int, ...]
    timezone: str | None  # None if every time has its own offset
    stamps: str  # whether a time marks the "start", "middle" or "end" of its interval
    trimmed: int  # rows with no value before the first value or after the last
    skipped: list[str]  # the places of footers, totals and comments

    @property
    def filled(self) -> pd.DatetimeIndex:
        """The times whose value is not simply the file's."""
        return self.gaps.union(self.merged)


def read_series(
    path: Source,
    column: str | int | None = None,
    time: str | int | Sequence[str | int] | None = None,
    where: Mapping[str, Any] | str | None = None,
    timezone: str | None = None,
    *,
    date_order: str | None = None,
    year: int | None = None,
    stamps: str | None = None,
    decimal: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    gaps: str = "error",
    duplicates: str = "error",
    unit: str | None = None,
    sheet: str | int | Sequence[str | int] | None = None,
    encoding: str | None = None,
    cumulative: bool | None = None,
) -> pd.Series:
    """Read a CSV, xlsx, Parquet or JSON file, or a pandas object, as one even series.

    The result holds floats on a sorted UTC index of interval starts. Its `attrs` are `unit`,
    `step_minutes`, and the number of values `filled`. An option is needed only where the file
    leaves a choice, and the `InputError` then names it.

    Args:
        column: The values, by name or by position from 1.
        time: The column of times, or several: `["Date", "Hour"]`.
        where: The rows to keep: `{"PriceArea": "DK1"}`.
        timezone: The clock of times with no offset: `"Europe/Berlin"`, `"UTC-6"`.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/24.
        year: The calendar year to give the rows of a typical meteorological year (TMY).
        stamps: Whether a time marks the `"start"`, `"middle"` or `"end"` of its interval.
        decimal: `"."` or `","`, for numbers such as 1,234.
        missing: Further cells that mean no value, such as -999.
        gaps: `"error"`, `"interpolate"`, `"previous"` or `"zero"`.
        duplicates: `"error"`, `"first"`, `"last"` or `"mean"`.
        unit: The values' unit, in place of the file's. Nothing is converted.
        sheet: A sheet's name or position, or a table's dotted path in JSON. A list joins them.
        encoding: The text's encoding, if it is not Unicode or Windows-1252.
        cumulative: Whether the values are a running total, of which each step's rise is wanted.
    """
    options = {
        "column": column,
        "time": time,
        "where": where,
        "timezone": timezone,
        "date_order": date_order,
        "year": year,
        "stamps": stamps,
        "decimal": decimal,
        "missing": missing,
        "gaps": gaps,
        "duplicates": duplicates,
        "unit": unit,
        "sheet": sheet,
        "encoding": encoding,
        "cumulative": cumulative,
    }
    return load_series(path, SeriesOptions.of(options)).series


def load_series(source: Source, options: SeriesOptions) -> Reading:
    """Read a series with options that are already checked. Errors name the file."""
    if isinstance(source, pd.Series | pd.DataFrame):
        name = f"The {type(source).__name__}"
    elif isinstance(source, str | os.PathLike):
        name = str(source)
    else:
        raise InputError(f"A series comes from a path or a pandas Series, not {source!r:.60}.")
    try:
        is_file = isinstance(source, str | os.PathLike)
        return _read(open_file(source, options) if is_file else open_pandas(source), options)
    except InputError as error:
        if f" {name} " in f" {error} ".replace(", unpacked,", ""):
            raise
        raise type(error)(f"{name}: {error}") from None


def unit_of(series: pd.Series) -> str | None:
    """The unit that a Series states in its name or its `attrs`, whether or not it has times."""
    table = open_pandas(series.iloc[:1])
    return read_unit(table, table.columns[-1])


def _read(table: Table, options: SeriesOptions) -> Reading:
    if not len(table):
        raise InputError("There are no rows.")
    try:
        filtered = [table.find(name, "where") for name in options.where or {}]
        table = filter_rows(table, options.where or {})
        roles = time_columns(table, options.time)
        value = value_column(table, options.column, [*roles.values(), *filtered])
    except InputError as error:
        raise InputError(" ".join([str(error), *_causes(table, options)])) from None
    if value in roles.values():
        raise InputError(f"{table.columns[value].name!r} is the time. Set column to the values.")
    table, skipped = data_rows(table, roles, value)
    column = table.columns[value]
    values = read_values(table, column, options) if len(table) else np.zeros(0)
    if np.isnan(values).all():
        raise InputError(f"{column.name!r} has no values. Check column and where.")

    stamps = read_stamps(table, roles, options)
    written = next(iter(stamps.days.values())) * DAY + stamps.clock
    written -= np.where(stamps.offset == ABSENT, 0, stamps.offset)
    require_one_series(table, written, [*roles.values(), value], filtered)
    zone = zone_of(table, roles, stamps, options.timezone)
    has_value = ~np.isnan(values)
    instants = interval_starts(table, roles, stamps, zone, has_value, bool(options.cumulative))
    real = ~instants.impossible
    unit = (as_unit(options.unit) or options.unit) if options.unit else read_unit(table, column)
    marks = stamps.marks or "start"
    starts = instants.starts[real]
    points = Points(table.take(real), starts, values[real], column.name, unit, marks, instants.lead)
    if options.cumulative:
        names_start = any(says_start(table.columns[index]) for index in roles.values())
        grid = totals_on_grid(
            points, options, marks == "start" and (stamps.is_range or names_start)
        )
    else:
        grid = on_grid(points, options)

    step, valued = pd.Timedelta(seconds=grid.step), starts[has_value[real]]
    index = pd.date_range(utc_text(grid.start), periods=len(grid.values), freq=step, name="time")
    # Rename it, or reading this series again would mistake it for a running total.
    name = f"Rise of {column.name}" if options.cumulative else column.name
    series = pd.Series(grid.values, index, name=name)
    filled = int((grid.gaps | grid.merged).sum())
    series.attrs = {"unit": unit, "step_minutes": grid.step / 60, "filled": filled}
    return Reading(
        series=series,
        unit=unit,
        step=step,
        longest_step=pd.Timedelta(seconds=grid.longest_step),
        gaps=index[grid.gaps],
        merged=index[grid.merged],
        column=_name_or_position(table, value),
        time=tuple(_name_or_position(table, place) for place in roles.values()),
        timezone=zone,
        stamps=marks,
        trimmed=int(((starts < valued.min()) | (starts > valued.max())).sum()),
        skipped=skipped,
    )


def _causes(table: Table, options: SeriesOptions) -> Iterator[str]:
    """Why a table's columns may not be what they seem."""
    names = [column.name for column in table.columns]
    if options.encoding is None and not "".join(names).isascii():
        yield "If names look garbled, set encoding."
    if has_hours_across(table):
        yield (
            "The table seems to have a column for each hour, which is not read. "
            "Load it with pandas, and pass the Series."
        )


def _name_or_position(table: Table, index: int) -> str | int:
    names = [column.name for column in table.columns]
    return names[index] if names.count(names[index]) == 1 else index + 1
