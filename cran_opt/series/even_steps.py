"""Put values on an even grid of times. Gaps and duplicates are errors unless an option says."""

from dataclasses import dataclass

import numpy as np

from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.running_totals import is_running_total, rises
from cran_opt.series.table import MAX_ROWS, Table
from cran_opt.series.time_formats import DAY
from cran_opt.series.units import is_amount
from formulations.arrays import Bools, Floats, Ints
from formulations.errors import InputError


class GapError(InputError):
    """A series lacks values, and no option says how to fill them."""


@dataclass(frozen=True)
class Points:
    """A column's values in the rows of a table, with what is known of them."""

    table: Table
    starts: Ints  # seconds from 1970, if every interval had the commonest length
    values: Floats  # NaN where a row has none
    name: str
    unit: str | None
    marks: str  # the point of its interval that the written time marks
    lead: int  # the seconds from each of `starts` to the written time


@dataclass(frozen=True)
class Grid:
    """Values at `start`, `start + step` and so on, in seconds from 1970."""

    start: int
    step: int
    values: Floats
    gaps: Bools
    merged: Bools  # where several rows had one time
    longest_step: int  # above `step` if a part of the file has a longer one


@dataclass(frozen=True)
class _Sorted:
    """One value for each time that has any, in the order of time."""

    times: Ints
    values: Floats
    rows: Ints
    merged: Bools
    step: int
    has_blanks: Bools  # whether rows with no value lie between each time and the next

    @property
    def lengths(self) -> Ints:
        return np.diff(self.times) // self.step


def on_grid(points: Points, options: SeriesOptions) -> Grid:
    """The series from its first value to its last, at the file's shortest step.

    Where part of the file has a longer step, an amount is spread over it, and a rate is held.
    """
    found = _sorted(points, options)
    amount = is_amount(points.unit, points.name)
    may_be_total = options.cumulative is None and amount is not False
    if may_be_total and is_running_total(points.name, found.times, found.values, bool(amount)):
        raise InputError(
            f"{points.name!r}, from {found.values.min():.12g} to {found.values.max():.12g}, looks "
            "like a meter's running total. If it is one, set cumulative = true (--cumulative) to "
            "take each step's rise. If each value is its own step's, set cumulative = false "
            "(--no-cumulative)."
        )
    if (found.lengths == 1).all():  # the usual case: the file is on its grid already
        gaps = np.zeros(len(found.times), bool)
        return Grid(int(found.times[0]), found.step, found.values, gaps, found.merged, found.step)
    if points.marks == "end":  # each value covers the time before it
        widths = spans(found.lengths[::-1], found.step, found.has_blanks[::-1])[::-1]
    else:
        widths = spans(found.lengths, found.step, found.has_blanks)
    starts, values = found.times, found.values
    if widths.max() > 1:
        _require_known_change(points, found, widths, amount)
        values = values / widths if amount else values
    if points.marks == "end":
        starts = found.times + points.lead - widths * found.step
    lengths, absent = _lengths(points, found, starts, widths, options)
    owners = np.repeat(np.arange(len(starts)), lengths)
    within = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
    full = _filled(values[owners], within >= widths[owners], options)
    gaps = within >= (lengths - absent)[owners]
    merged = found.merged[owners] & ~gaps
    return Grid(int(starts[0]), found.step, full, gaps, merged, int(widths.max()) * found.step)


def totals_on_grid(points: Points, options: SeriesOptions, includes_interval: bool) -> Grid:
    """The rise of a running total in each step.

    A total is read at the written time, or at the end of the row's interval if it
    `includes_interval`. The rise between two readings is known however far apart they are, so
    it is spread evenly.
    """
    if is_amount(points.unit, "") is False:
        raise InputError(
            f"{points.name!r} is in {points.unit}, which does not add up to a running total. "
            'Leave cumulative out, or set unit to that of the total, such as "kWh".'
        )
    found = _sorted(points, options)
    if len(found.times) < 3:
        raise InputError("There are only two readings. A running total needs at least three.")
    widths = spans(found.lengths, found.step, found.has_blanks)
    times = found.times + (widths * found.step if includes_interval else points.lead)
    gains = rises(
        found.values, lambda at: points.table.place(found.rows[at]), options.gaps != "error"
    )
    _, absent = _lengths(points, found, found.times, widths, options)
    lengths = np.diff(times) // found.step
    owners = np.repeat(np.arange(len(gains)), lengths)
    hidden = np.isnan(gains)[owners]
    full = _filled((gains / lengths)[owners], hidden, options)
    gaps = hidden | (absent > 0)[owners]
    merged = (found.merged[:-1] | found.merged[1:])[owners]
    return Grid(int(times[0]), found.step, full, gaps, merged, int(widths.max()) * found.step)


def _sorted(points: Points, options: SeriesOptions) -> _Sorted:
    starts, values = points.starts, points.values
    steps = np.diff(starts)
    if len(steps) and 0 < steps.min() == steps.max() and not np.isnan(values).any():
        none = np.zeros(len(values), bool)
        return _Sorted(starts, values, np.arange(len(values)), none, int(steps[0]), none[1:])
    rows = np.argsort(starts, kind="stable")
    ordered, has_value = starts[rows], ~np.isnan(values[rows])
    valued = rows[has_value]
    firsts, kept, merged = _merged(points.table, valued, starts[valued], values[valued], options)
    times = starts[valued[firsts]]
    if len(times) < 2:
        raise InputError("There is only one time with a value. A series needs at least two.")
    inside = slice(ordered.searchsorted(times[0]), ordered.searchsorted(times[-1], "right"))
    step = shortest_step(points.table, rows[inside], ordered[inside])
    has_blanks = ordered.searchsorted(times[1:]) > ordered.searchsorted(times[:-1], "right")
    return _Sorted(times, kept, valued[firsts], merged, step, has_blanks)


def _merged(
    table: Table, rows: Ints, times: Ints, values: Floats, options: SeriesOptions
) -> tuple[Ints, Floats, Bools]:
    """Where each of the sorted times first comes, one value for it, and whether it had several."""
    firsts = np.flatnonzero(np.diff(times, prepend=times[0] - 1))
    counts = np.diff(firsts, append=len(times))
    repeats = counts > 1
    if repeats.any() and options.duplicates == "error":
        at = firsts[repeats.argmax()]
        raise InputError(
            f"{utc_text(times[at])} is a duplicate: it is in {table.place(rows[at])} and "
            f"{table.place(rows[at + 1])} ({repeats.sum():,} of the times repeat). Set duplicates "
            'to "first", "last" or "mean". If the clock went back then, set timezone to a zone '
            "with summer time."
        )
    if options.duplicates == "mean":
        return firsts, np.add.reduceat(values, firsts) / counts, repeats
    chosen = firsts + counts - 1 if options.duplicates == "last" else firsts
    return firsts, values[chosen], repeats


def _require_known_change(
    points: Points, found: _Sorted, widths: Ints, amount: bool | None
) -> None:
    """A longer step can be cut up only if we know where it lies, and what its value means."""
    at = int((widths != widths[0]).argmax())
    change = (
        f"The step changes from {step_text(int(widths[0]) * found.step)} to "
        f"{step_text(int(widths[at]) * found.step)} in {points.table.place(found.rows[at])}"
        if at
        else f"The values are {step_text(int(widths[0]) * found.step)} apart, with rows between"
    )
    if points.marks == "middle":
        raise InputError(
            f"{change}, and the times mark each interval's middle. Read the parts apart, or "
            "resample with pandas and pass the Series."
        )
    if amount is None:
        raise InputError(
            f"{change}, and the file does not show whether {points.name!r} is a rate or an amount. "
            'Set unit. A rate, such as "kW", "EUR/MWh" or "%", is held through a longer step, and '
            'an amount, such as "kWh" or "count", is spread over it.'
        )


def _lengths(
    points: Points, found: _Sorted, starts: Ints, widths: Ints, options: SeriesOptions
) -> tuple[Ints, Ints]:
    """The steps from each value's start to the next, and how many of those are gaps."""
    places = (starts - starts[0]) // found.step
    lengths = np.diff(places, append=places[-1] + widths[-1])
    # A row with no value is a gap even within a longer step.
    absent = np.where(np.append(found.has_blanks, False), lengths - 1, lengths - widths)
    count = int(lengths.sum())
    if count > MAX_ROWS and not absent.any():
        raise InputError(
            f"At its shortest step, {step_text(found.step)}, the series has {count:,} steps, and "
            f"the limit is {MAX_ROWS:,}. Keep only the period that you need."
        )
    if absent.any() and (options.gaps == "error" or count > MAX_ROWS):
        at = int((absent > 0).argmax())
        first = int(starts[at] + (lengths[at] - absent[at]) * found.step)
        raise _gap_error(points.table.place(found.rows[at]), first, absent, count, found, options)
    return lengths, absent


def _filled(values: Floats, gaps: Bools, options: SeriesOptions) -> Floats:
    known = np.flatnonzero(~gaps)
    if options.gaps == "zero":
        values[gaps] = 0
    elif options.gaps == "interpolate":
        values[gaps] = np.interp(np.flatnonzero(gaps), known, values[known])
    else:
        values[gaps] = values[known[np.maximum(known.searchsorted(np.flatnonzero(gaps)) - 1, 0)]]
    return values


def _gap_error(
    place: str, first: int, absent: Ints, count: int, found: _Sorted, options: SeriesOptions
) -> InputError:
    """`absent` counts the steps with no value after each value, and `first` is the first one."""
    fault = (
        f"There is a gap at {utc_text(first)}, after {place}: {absent.sum():,} of {count:,} "
        f"steps of {step_text(found.step)} have no value."
    )
    length = absent[absent > 0][0] * found.step
    hint = ""
    if absent.max() * found.step > 300 * DAY and options.year is None:
        hint = " If this is a typical year made of several, set year."
    elif length == DAY and "-02-2" in utc_text(first) and options.year:
        hint = " If the file has no 29 February, set year to one that is not a leap year."
    elif length == 3600 and utc_text(first)[5:7] in ("03", "04", "09", "10", "11"):
        hint = " If the clock changed then, check timezone."
    if count > MAX_ROWS:
        return InputError(f"{fault} The limit is {MAX_ROWS:,} steps. Check the dates.{hint}")
    if options.cumulative:
        return GapError(f'{fault} To spread the rise over them, set gaps to "interpolate".{hint}')
    return GapError(f'{fault} To fill them, set gaps to "interpolate", "previous" or "zero".{hint}')


def utc_text(seconds: int) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"


def step_text(seconds: int) -> str:
    """A step in the largest unit that divides it."""
    unit, size = next(
        pair
        for pair in (("day", DAY), ("hour", 3600), ("minute", 60), ("second", 1))
        if seconds % pair[1] == 0
    )
    return f"{seconds // size} {unit}{'' if seconds == size else 's'}"


def shortest_step(table: Table, rows: Ints, times: Ints) -> int:
    """The commonest step of these sorted times, or a shorter one that a part of them keeps to."""
    steps = np.diff(times)
    lengths, counts = np.unique(steps[steps > 0], return_counts=True)
    usual = int(lengths[counts.argmax()])
    if not (lengths % lengths[0]).any() and counts[0] >= min(3, counts.max() / 2):
        return int(lengths[0])
    at = int((steps % usual != 0).argmax()) + 1
    remedy = "Correct it, or resample the data with pandas and pass the Series."
    if usual > 3600 and abs(steps[at - 1] - usual) == 3600:
        remedy = 'If the clock changed then, set timezone to a fixed offset such as "UTC+1".'
    raise InputError(
        f"The step is {step_text(usual)}, but {utc_text(times[at])} in {table.place(rows[at])} "
        f"comes {step_text(int(steps[at - 1]))} after the time before it. {remedy}"
    )


def spans(lengths: Ints, step: int, has_blanks: Bools) -> Ints:
    """How many steps each value stands for, from the `lengths` in steps between the values.

    That is more than 1 where the rows keep to a longer step. Lost readings can look the same, so
    the longer step must be one that clocks use, and must come several times in a row: twice at an
    end of the file and three times within it. A doubled step needs 3 and 6, and one with blank
    rows between its values 12.
    """
    firsts = np.flatnonzero(np.diff(lengths, prepend=0))
    runs, length = np.diff(firsts, append=len(lengths)), lengths[firsts]
    at_an_end = (firsts == 0) | (firsts + runs == len(lengths))
    needed = np.where(length == 2, np.where(at_an_end, 3, 6), np.where(at_an_end, 2, 3))
    needed[np.logical_or.reduceat(has_blanks, firsts)] = 12
    seconds = length * step
    fits_clock = (3600 % seconds == 0) | ((seconds % 3600 == 0) & (DAY % seconds == 0))
    is_steady = np.repeat((length == 1) | (fits_clock & (runs >= needed)), runs)
    if not is_steady.any():
        return np.ones(len(lengths) + 1, np.int64)
    # An odd interval has the step that was last kept to, and the rest of it is a gap.
    latest = np.maximum.accumulate(np.where(is_steady, np.arange(len(lengths)), is_steady.argmax()))
    found = np.where(lengths >= lengths[latest], lengths[latest], 1)
    return np.append(found, found[-1])
