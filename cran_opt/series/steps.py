"""Find a series' step, and the parts of the file that keep to a longer one."""

import numpy as np

from cran_opt.series.table import Table
from cran_opt.series.time_formats import DAY
from formulations.arrays import Bools, Ints
from formulations.errors import InputError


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
