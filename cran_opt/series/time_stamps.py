"""Put a table's time columns together, as days and times of day on the file's own clock."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cran_opt.series.cell_shapes import Shapes
from cran_opt.series.number_formats import marks_shown, to_floats
from cran_opt.series.read_options import FIRST_YEAR, LAST_YEAR, SeriesOptions
from cran_opt.series.table import Column, Table
from cran_opt.series.table_rows import COUNT
from cran_opt.series.time_columns import Roles, says_end
from cran_opt.series.time_formats import ABSENT, DAY, Times, month_of, parse_times
from formulations.arrays import Bools, Floats, Ints
from formulations.errors import InputError

_EXCEL_EPOCH = -25569  # 1899-12-30, in days from 1970
_MONTHS = np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype="datetime64[M]")
_FIRST_DAYS = _MONTHS.astype("datetime64[D]").astype(np.int64)  # of each month, from 1970
_OUT_OF_RANGE = f"is not a date from {FIRST_YEAR} to {LAST_YEAR}"
_PERIODS_A_DAY = (24, 48, 96, 144, 288)


@dataclass(frozen=True)
class Stamps:
    """Each row's time as the file gives it."""

    days: dict[str, Ints]  # from 1970, for each date order under which all the dates exist
    clock: Ints  # seconds after midnight, which may reach 24:00 or 25:00
    offset: Ints  # seconds east of Greenwich, or ABSENT
    marks: str | None  # "start", "middle" or "end" of the interval, if the file or an option says
    period: int | None = None  # in seconds, where the rows are numbered through the day
    is_dotted: bool = False
    is_range: bool = False


class _Counted(NamedTuple):
    """Seconds from 1970, on a clock with this offset."""

    seconds: Ints
    offset: int


def read_stamps(table: Table, roles: Roles, options: SeriesOptions) -> Stamps:
    """The times in the columns that have these roles."""
    columns = {role: table.columns[index] for role, index in roles.items()}
    times = _dates(table, columns, options.year)
    if isinstance(times, _Counted):
        if len(columns) == 1 and options.year is None:
            return _counted_stamps(table, roles, times, options.stamps)
        times = _from_seconds(*times)
    period = None
    if {"clock", "hour", "period"} & set(columns):
        is_day = (times.clock == ABSENT) | (times.clock == 0)
        require_times(table, roles, is_day, "has two times of day. Set time to one of them")
        # An offset on a date says nothing about the hours after a clock change.
        times = replace(times, offset=np.full(len(table), ABSENT))
    if "clock" in columns:
        clocks = parse_times(columns["clock"].shapes, len(table))
        times = replace(times, clock=clocks.clock, offset=clocks.offset, is_range=clocks.is_range)
    elif "hour" in columns or "period" in columns:
        clock, period = _counted_clock(table, columns)
        times = replace(times, clock=clock)
    # Excel leaves the time out at midnight.
    clock = np.where(times.clock == ABSENT, 0, times.clock)
    bad_offset = (times.offset != ABSENT) & (np.abs(times.offset) > 14 * 3600)
    require_times(table, roles, (clock >= 0) & ~bad_offset, "is not a time of day")
    days = _days(table, roles, times, options)
    clock = _with_late_midnights(table, roles, next(iter(days.values())), clock, times.is_range)
    marks = "start" if times.is_range else options.stamps or _marks(columns, clock, period)
    return Stamps(days, clock, times.offset, marks, period, times.is_dotted, times.is_range)


def require_times(table: Table, roles: Roles, good: Bools, fault: str) -> None:
    """Refuse the first row whose time is not `good`."""
    if not good.all():
        raise InputError(f"{quote_time(table, roles, int(good.argmin()))} {fault}.")


def quote_time(table: Table, roles: Roles, row: int) -> str:
    """The start of a message about one row's time."""
    cells = " ".join(table.columns[index].cell(row) for index in roles.values())
    return f"In {table.place(row)}, {cells!r:.80}"


def _dates(table: Table, columns: dict[str, Column], year: int | None) -> Times | _Counted:
    """The fields of the date, or the seconds from 1970 if that is how the source keeps time."""
    if "date" not in columns:
        return _from_parts(columns, len(table), year)
    column = columns["date"]
    if pa.types.is_timestamp(kind := column.cells.type):
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit]
        seconds = (column.cells.cast(pa.int64()).to_numpy() + per_second // 2) // per_second
        return _Counted(seconds, ABSENT if kind.tz is None else 0)
    if column.kind == "number":
        return _from_numbers(table, column)
    return parse_times(column.shapes, len(table))


def _counted_stamps(table: Table, roles: Roles, counted: _Counted, marks: str | None) -> Stamps:
    days = counted.seconds // DAY
    in_range = (days >= _FIRST_DAYS[0]) & (days < _FIRST_DAYS[-1])
    require_times(table, roles, in_range, _OUT_OF_RANGE)
    clock, offset = counted.seconds - DAY * days, np.full(len(days), counted.offset)
    marks = marks or ("end" if says_end(table.columns[roles["date"]]) else "start")
    return Stamps({"ymd": days}, clock, offset, marks)


def _from_seconds(seconds: Ints, offset: int = ABSENT) -> Times:
    days, clock = np.divmod(seconds, DAY)
    month = _FIRST_DAYS.searchsorted(days, "right") - 1
    year, day = FIRST_YEAR + month // 12, days - _FIRST_DAYS[month] + 1
    offsets = np.full(len(days), offset)
    return Times(year, month % 12 + 1, day, np.zeros(len(days), bool), clock, offsets)


def _from_numbers(table: Table, column: Column) -> Times | _Counted:
    """Digits such as 2024013113, a count of seconds or their fractions from 1970, Excel's days."""
    mark = next(iter(marks_shown(column.text, column.shapes)), ".")
    values: Floats = to_floats(column.text, column.shapes, mark)
    low, high = values.min(), values.max()
    for digits in (8, 10, 12, 14):
        if 0.19 <= low / 10**digits <= high / 10**digits < 0.23:
            shapes = Shapes(pa.array(values.astype(np.int64)).cast(pa.string()))
            times = parse_times(shapes, len(values))
            # Ten such digits are also seconds in the 2030s, but those seldom spell dates.
            exists = _day_numbers(times.year, times.month, times.day)[1] & (times.clock != -1)
            if (digits != 10 or exists.mean() > 0.9) and not (values % 1).any():
                return times
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= low / per_second <= high / per_second < 1e10:
            return _Counted(np.rint(values / per_second).astype(np.int64), 0)
    if 20_000 <= low <= high < 80_000:
        minutes = np.rint((values + _EXCEL_EPOCH) * 1440).astype(np.int64)
        return _Counted(60 * minutes, ABSENT)
    row = int(np.abs(np.nan_to_num(values - np.median(values))).argmax())
    raise InputError(
        f"In {table.place(row)}, {column.name!r} has {column.cell(row)!r:.60}, which is neither "
        "a date nor a count of seconds from 1970. Set time to the columns that hold the date "
        "and the hour."
    )


def _from_parts(columns: dict[str, Column], count: int, given_year: int | None) -> Times:
    absent = np.full(count, ABSENT)
    year = _counts(columns["year"]) if "year" in columns else absent
    if "day_of_year" not in columns:
        month, day = _counts(columns["month"]), _counts(columns["day"])
        return Times(year, month, day, np.zeros(count, bool), absent, absent)
    ones = np.ones(count, np.int64)
    new_year, _ = _day_numbers(given_year * ones if given_year else _full_year(year), ones, ones)
    day_of_year = _counts(columns["day_of_year"])
    times = _from_seconds((new_year + day_of_year - 1) * DAY)
    in_year = times.year == _from_seconds(new_year * DAY).year
    return replace(times, year=year, day=np.where(in_year, times.day, 0))


def _counts(column: Column) -> Ints:
    counts = np.zeros(len(column.cells), np.int64)
    for shape, rows in column.shapes.groups():
        if found := COUNT.fullmatch(shape):
            start = len(shape[: found.start(1)].encode())
            counts[rows] = column.shapes.digits(rows, (start, start + len(found[1])))
        else:
            counts[rows] = month_of(shape)
    return counts


def _counted_clock(table: Table, columns: dict[str, Column]) -> tuple[Ints, int | None]:
    """The time of day from numbered hours or periods, and the length of one."""
    if "period" in columns and len(np.unique(_counts(columns["period"]))) > 12:
        columns = {"period": columns["period"]}  # numbered through the day, not through the hour
    column = columns.get("hour") or columns["period"]
    counts = _counts(column)
    top = int(counts.max())
    if "minute" in columns:
        minutes = _counts(columns["minute"])
        # Weather files number the hours from 1 to 24, beside a minute that never changes.
        if not (counts.min() == 1 and top == 24 and np.ptp(minutes) == 0):
            valid = (counts <= 24) & (minutes < 60)
            return np.where(valid, 3600 * counts + 60 * minutes, -1), None
    if "hour" in columns and "period" in columns:
        within = _counts(columns["period"])
        if within.min() == 1 and within.max() in (2, 4, 6, 12):  # quarters of an hour, say
            period = 3600 // int(within.max())
            if (counts.min() == 0) == (top >= 24):
                raise InputError(
                    f"{column.name!r} runs from {counts.min()} to {top}, so hours may count "
                    "from 0 or from 1. Give at least one whole day."
                )
            return 3600 * (counts - counts.min()) + period * within, period
    if 2300 <= top <= 2400:  # 0100 for 01:00
        return np.where(counts % 100 < 60, 3600 * (counts // 100) + 60 * (counts % 100), -1), None
    if "hour" in columns and top <= 25:
        # A 25th hour that follows the second is the repeated one.
        counts[1:][(counts[1:] == 25) & (counts[:-1] == 2)] = 2
        return 3600 * counts, 3600
    in_the_longest_day = top + 1 if counts.min() == 0 else top
    for periods in _PERIODS_A_DAY:
        if abs(in_the_longest_day - periods) in (0, periods // 24):
            return DAY // periods * counts, DAY // periods
    raise InputError(
        f"{column.name!r} goes up to {top} (in {table.place(int(counts.argmax()))}), which is "
        "not a day's number of hours or periods. Correct it, or give at least one whole day."
    )


def _with_late_midnights(
    table: Table, roles: Roles, days: Ints, clock: Ints, is_range: bool
) -> Ints:
    """The clock, with 24:00 for a 00:00 that closes its date: 01:00, ..., 23:00, 00:00."""
    midnights = np.flatnonzero(clock[1:] == 0) + 1
    late = midnights[(days[midnights] == days[midnights - 1]) & (clock[midnights - 1] > DAY / 2)]
    if not len(late) or np.count_nonzero(clock[days == days[late[0]]] == 0) > 1:
        return clock
    steps = np.diff(clock) % DAY
    step = DAY - clock[late[0] - 1]
    if step > DAY / 3 or np.mean(steps[steps > 0] == step) < 0.8:  # the rows are in no order
        return clock
    after = late[late + 1 < len(clock)] + 1
    if is_range or ((days[after] == days[after - 1]) & (clock[after] > 0)).any():
        raise InputError(
            f"{quote_time(table, roles, late[0])} follows the evening of the same date, so the "
            "dates do not turn at midnight. Give each row its calendar date."
        )
    return np.where((clock == 0) & np.isin(days, days[late]), DAY, clock)


def _marks(columns: dict[str, Column], clock: Ints, period: int | None) -> str | None:
    """Which end of its interval a time marks, where the file shows it."""
    column = next(columns[r] for r in ("clock", "period", "hour", "date", *columns) if r in columns)
    if says_end(column) or (clock.min() > 0 and clock.max() >= DAY):
        return "end"
    if period is None:
        return None
    if clock.min() == 0 or re.search("start|begin", column.name.lower()):
        return "start"
    if "period" in columns:
        return "end"
    raise InputError(
        f"{column.name!r} runs from {clock.min() // period} to {clock.max() // period}, so hour 1 "
        'may start or end at 01:00. Set stamps to "start" or "end".'
    )


def _days(table: Table, roles: Roles, times: Times, options: SeriesOptions) -> dict[str, Ints]:
    """The days under each date order that the options allow and the calendar has."""
    if options.year is None:
        fault = "has no year. Set year to the one in which to place the series"
        require_times(table, roles, times.year != ABSENT, fault)
    orders = ["dmy"]
    if times.is_open.any():
        has_short_years = ((times.year[times.is_open] < 100) & (options.year is None)).all()
        orders = ["dmy", "mdy", "ymd"] if has_short_years else ["dmy", "mdy"]
        orders = [options.date_order] if options.date_order else orders
    readings = {order: _in_order(times, order, options.year) for order in orders}
    valid = {order: days for order, (days, exists) in readings.items() if exists.all()}
    if not valid:
        best = max(orders, key=lambda order: readings[order][1].sum())
        fault = _OUT_OF_RANGE
        fault += f" when read as {best}" if times.is_open.any() else ""
        fault += f", with year = {options.year}" if options.year else ""
        require_times(table, roles, readings[best][1], f"{fault}. Correct it, or set date_order")
    return valid


def _in_order(times: Times, order: str, given_year: int | None) -> tuple[Ints, Bools]:
    year, month, day = times.year, times.month, times.day
    if order == "mdy":
        month, day = np.where(times.is_open, (day, month), (month, day))
    elif order == "ymd":
        year, day = np.where(times.is_open, (day, year), (year, day))
    year = np.full(len(year), given_year) if given_year else _full_year(year)
    return _day_numbers(year, month, day)


def _full_year(year: Ints) -> Ints:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return year if year.min() >= 100 else np.where(year < 100, (year + 31) % 100 + 1969, year)


def _day_numbers(year: Ints, month: Ints, day: Ints) -> tuple[Ints, Bools]:
    """Days from 1970, and which of the dates exist."""
    exists = (year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= 12) & (day >= 1)
    index = np.where(exists, 12 * (year - FIRST_YEAR) + month - 1, 0)
    days = _FIRST_DAYS[index] + day - 1
    return days, exists & (days < _FIRST_DAYS[index + 1])
