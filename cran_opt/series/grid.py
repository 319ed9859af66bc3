"""Put values on an even grid of times. Gaps and duplicates are errors unless an option says."""

from dataclasses import dataclass

import numpy as np

from cran_opt.series.options import SeriesOptions
from cran_opt.series.table import MAX_ROWS, Table
from cran_opt.series.timetext import DAY
from cran_opt.series.units import is_amount
from formulations.arrays import Bools, Floats, Ints
from formulations.errors import InputError


class GapError(InputError):
    """A series lacks values, and no option says how to fill them."""


@dataclass(frozen=True)
class Grid:
    """Values at `start`, `start + step` and so on, in seconds from 1970."""

    start: int
    step: int
    values: Floats
    gaps: Bools
    merged: Bools  # where several rows had one time


def on_grid(
    table: Table, starts: Ints, values: Floats, options: SeriesOptions, unit: str | None, marks: str
) -> Grid:
    """The series from its first value to its last. `values` is NaN where a row has none.

    Where part of the file has a longer step, an amount is spread over it, and a rate is held.
    """
    steps = np.diff(starts)
    if len(steps) and 0 < steps.min() == steps.max() and not np.isnan(values).any():
        none = np.zeros(len(values), bool)  # the usual case: the file is on its grid already
        return Grid(int(starts[0]), int(steps[0]), values, none, none)
    rows = np.argsort(starts, kind="stable")
    ordered, has_value = starts[rows], ~np.isnan(values[rows])
    valued = rows[has_value]
    times, kept, repeats = _merged(table, valued, ordered[has_value], values[valued], options)
    if len(times) < 2:
        raise InputError("There is only one time with a value. A series needs at least two.")
    inside = slice(ordered.searchsorted(times[0]), ordered.searchsorted(times[-1], "right"))
    step = _step(table, rows[inside], ordered[inside])
    places = (times - times[0]) // step
    count = int(places[-1]) + 1
    if count > len(times) and (options.gaps == "error" or count > MAX_ROWS):
        raise _gap_error(table, starts, times, step, options)
    spans = np.ones_like(places) if options.gaps == "zero" else _spans(places)
    if spans.max() > 1 and marks != "start":
        raise InputError(
            f"The step changes within the file, and its times mark each interval's {marks}. "
            "Read the parts apart, or resample with pandas and pass the Series."
        )
    count += int(spans[-1]) - 1
    gaps, merged = np.ones(count, bool), np.zeros(count, bool)
    gaps[places], merged[places] = False, repeats
    kept = kept / spans if is_amount(unit) else kept
    latest = np.cumsum(~gaps) - 1
    full = kept[latest]
    unknown = np.arange(count) - places[latest] >= spans[latest]
    if options.gaps == "interpolate":
        unknown = unknown if is_amount(unit) else gaps
        full[unknown] = np.interp(np.flatnonzero(unknown), places, kept)
    elif options.gaps == "zero":
        full[unknown] = 0
    return Grid(int(times[0]), step, full, gaps, merged)


def _spans(places: Ints) -> Ints:
    """How many steps each value stands for: more than 1 where the rows keep to a longer step.

    That takes three equal intervals in a row, or two long ones at an end of the file.
    """
    lengths = np.diff(places)
    firsts = np.flatnonzero(np.diff(lengths, prepend=0))
    runs = np.diff(firsts, append=len(lengths))
    at_an_end = (firsts == 0) | (firsts + runs == len(lengths))
    runs_needed = np.where(lengths[firsts] == 1, 1, 3 - (at_an_end & (lengths[firsts] > 2)))
    steady = np.repeat(runs >= runs_needed, runs)
    latest = np.maximum.accumulate(np.where(steady, np.arange(len(lengths)), steady.argmax()))
    spans = np.minimum(lengths, lengths[latest] if steady.any() else 1)
    return np.append(spans, spans[-1])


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


def _merged(
    table: Table, rows: Ints, times: Ints, values: Floats, options: SeriesOptions
) -> tuple[Ints, Floats, Bools]:
    """One value for each of the sorted times, and which of them had several."""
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
        return times[firsts], np.add.reduceat(values, firsts) / counts, repeats
    chosen = firsts + counts - 1 if options.duplicates == "last" else firsts
    return times[firsts], values[chosen], repeats


def _step(table: Table, rows: Ints, times: Ints) -> int:
    """The commonest step, or a shorter one that a part of the file keeps to."""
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


def _gap_error(
    table: Table, starts: Ints, times: Ints, step: int, options: SeriesOptions
) -> InputError:
    steps = np.diff(times)
    at = int((steps > step).argmax())
    first, absent = times[at] + step, int((steps // step - 1).sum())
    before = int((starts == times[at]).argmax())
    found = (
        f"There is a gap at {utc_text(first)}, after {table.place(before)}: {absent:,} of "
        f"{absent + len(times):,} steps of {step_text(step)} have no value."
    )
    hint = ""
    if steps.max() > 300 * DAY and options.year is None:
        hint = " If this is a typical year made of several, set year."
    elif steps[at] == DAY + step and "-02-2" in utc_text(first) and options.year:
        hint = " If the file has no 29 February, set year to one that is not a leap year."
    elif steps[at] == 3600 + step and utc_text(first)[5:7] in ("03", "04", "09", "10", "11"):
        hint = " If the clock changed then, check timezone."
    elif _spans((times - times[0]) // step)[at] > 1:
        hint = (
            ' The step is longer there: "previous" holds a rate through it, and spreads an amount.'
        )
    if absent + len(times) > MAX_ROWS:
        return InputError(f"{found} The limit is {MAX_ROWS:,} steps. Check the dates.{hint}")
    return GapError(f'{found} To fill them, set gaps to "interpolate", "previous" or "zero".{hint}')
