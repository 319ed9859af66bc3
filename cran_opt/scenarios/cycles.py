"""Bring typed values to slots. A cycle of whole days keeps to the local clock."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from formulations.arrays import Floats, Ints

DAY_MINUTES = 24 * 60

Changes = dict[int, int]
"""By the minute of the run in which the clocks change, how far they then are ahead of where they
would be with no change since the start."""


def clock_changes(zone: tzinfo, start: datetime, minutes: int) -> Changes:
    """Those in so many minutes from `start`. No zone has two changes in one day."""

    def offset(minute: int) -> timedelta:
        instant = start.astimezone(UTC) + timedelta(minutes=minute)
        return instant.astimezone(zone).utcoffset() or timedelta()

    def change_within(day: range) -> int:
        before = offset(day[0])
        return day[bisect_left(day, True, key=lambda minute: offset(minute) != before)]

    changes = {}
    for first in range(0, minutes, DAY_MINUTES):
        last = min(first + DAY_MINUTES, minutes - 1)
        if offset(first) != offset(last):
            minute = change_within(range(first, last + 1))
            changes[minute] = (offset(minute) - offset(0)) // timedelta(minutes=1)
    return changes


def slot_means(
    values: Floats, step_minutes: int, slots: int, slot_minutes: int, changes: Changes
) -> Floats:
    """The mean in each slot of values that last a step each, and start again when they run out.

    When the clocks go forward an hour of the values is skipped, and when they go back one repeats.
    """
    # Cut the run at each slot's edge and each change, so that no piece has a jump inside it.
    edges = np.union1d(np.arange(slots + 1) * slot_minutes, np.array(list(changes), int))
    lengths = np.diff(edges)
    shifts = np.array([0, *changes.values()])[np.searchsorted(list(changes), edges[:-1], "right")]
    starts = edges[:-1] + shifts
    means = _means(values, step_minutes, starts, starts + lengths)
    shares = lengths / slot_minutes
    return np.asarray(np.bincount(edges[:-1] // slot_minutes, means * shares), float)


def _means(values: Floats, step: int, starts: Ints, ends: Ints) -> Floats:
    """Between each pair of minutes. Within one step that is the value itself, with no rounding."""
    totals = np.concatenate([[0], values.cumsum()])
    cycles, within = np.divmod([starts, ends], step * len(values))
    so_far = np.interp(within / step, np.arange(len(totals)), totals)
    sums = (cycles[1] - cycles[0]) * totals[-1] + (so_far[1] - so_far[0])
    in_one_step = starts // step == (ends - 1) // step
    first_values = values[starts // step % len(values)]
    return np.where(in_one_step, first_values, sums * step / (ends - starts))
