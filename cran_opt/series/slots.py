"""The resampler, which brings a series from its own steps to a scenario's slots.

A series holds each value for one step, and a slot gets the mean of that staircase over its time.
`_slot_means` works this out for both kinds of series:

- A *dated* series comes from a file or from pandas, and has a time for each value.
- A *typed* series is a list in the scenario. It starts with slot 1, and may repeat.

Saved runs check the values that they meet again, so keep the order of the sums here.
"""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Floats, Ints
from formulations.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

DAY_MINUTES = 24 * 60

Times = NDArray[Any]
"""Times as numbers: seconds for a dated series, and minutes for a typed one."""

ClockChanges = dict[int, int]
"""Each minute of the run in which the clocks change, and by how many minutes they are then ahead
of where they would be with no change since the start."""


def _slot_means(
    slot_edges: Times, cuts: Times, mean_between: Callable[[Times, Times], Floats]
) -> Floats:
    """The mean of a series in each slot: `Σ (a piece's mean) · (its share of the slot)`.

    The run is cut into pieces at the slots' edges and at `cuts`. `mean_between(starts, ends)`
    gives the series' mean in each piece.
    """
    cuts = cuts[(cuts > slot_edges[0]) & (cuts < slot_edges[-1])]
    edges = np.union1d(slot_edges, cuts)
    starts, ends = edges[:-1], edges[1:]
    slot_of_piece = np.searchsorted(slot_edges, starts, side="right") - 1
    shares = (ends - starts) / np.diff(slot_edges)[slot_of_piece]
    return np.asarray(np.bincount(slot_of_piece, mean_between(starts, ends) * shares), float)


def dated_to_slots(
    series: "pd.Series", start: datetime, slot_minutes: float, slots: int, name: str
) -> Floats:
    """The mean of a dated series in each slot from `start`, in the series' own unit.

    The series may miss up to half a step or slot at either end, where its first or last value is
    held. So hourly readings stamped at 11 minutes past cover the day from midnight.
    """
    first, step = series.index[0], series.index[1] - series.index[0]
    step_s, slot_s = step.total_seconds(), 60 * slot_minutes
    start_s = (start - first).total_seconds()
    slack_s = min(step_s, slot_s) / 2
    if start_s < -slack_s:
        covered = 0
    else:
        covered = max(int((len(series) * step_s - start_s + slack_s) // slot_s), 0)
    if covered < slots:
        raise InputError(
            f"The series {name} runs from {first:%Y-%m-%dT%H:%M:%SZ} to "
            f"{series.index[-1] + step:%Y-%m-%dT%H:%M:%SZ}, so it covers {covered} of the {slots} "
            f"slots from {start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}. "
            "Change clock.start, lower learning.slots, or use a longer series."
        )

    def mean_between(starts: Floats, ends: Floats) -> Floats:
        # The run is cut at every step, so each piece has one value.
        steps = np.clip(starts // step_s, 0, len(series) - 1).astype(int)
        return series.to_numpy()[steps]

    slot_edges = start_s + slot_s * np.arange(slots + 1)
    step_edges = step_s * np.arange(len(series))
    return _slot_means(slot_edges, step_edges, mean_between)


def typed_to_slots(
    values: Floats, step_minutes: int, slot_minutes: int, slots: int, changes: ClockChanges
) -> Floats:
    """The mean of typed values in each slot. They start again when they run out.

    When the clocks go forward an hour of the values is skipped, and when they go back one repeats.
    """
    change_minutes = np.array(list(changes), int)
    minutes_ahead = np.array([0, *changes.values()])

    def mean_between(starts: Ints, ends: Ints) -> Floats:
        # The run is cut at every change of the clocks, so each piece has one shift.
        shifts = minutes_ahead[np.searchsorted(change_minutes, starts, side="right")]
        return _cycle_means(values, step_minutes, starts + shifts, ends + shifts)

    slot_edges = slot_minutes * np.arange(slots + 1)
    return _slot_means(slot_edges, change_minutes, mean_between)


def _cycle_means(values: Floats, step_minutes: int, starts: Ints, ends: Ints) -> Floats:
    """The mean of repeating values between each pair of minutes.

    It is a difference of running totals, since a short cycle can go round too often in a long
    run to list every step. Within one step it is the value itself, with no rounding.
    """
    totals = np.concatenate([[0], values.cumsum()])

    def position(minutes: Ints) -> tuple[Ints, Floats]:
        """The number of cycles that have ended, and the running total within the next."""
        cycles, within = np.divmod(minutes, step_minutes * len(values))
        return cycles, np.interp(within / step_minutes, np.arange(len(totals)), totals)

    cycles_at_start, total_at_start = position(starts)
    cycles_at_end, total_at_end = position(ends)
    sums = (cycles_at_end - cycles_at_start) * totals[-1] + (total_at_end - total_at_start)
    first_step, last_step = starts // step_minutes, (ends - 1) // step_minutes
    return np.where(
        first_step == last_step,
        values[first_step % len(values)],
        sums * step_minutes / (ends - starts),
    )


def clock_changes(zone: tzinfo, start: datetime, minutes: int) -> ClockChanges:
    """The changes of a zone's clocks in so many minutes from `start`.

    No zone has two changes in one day, so it is enough to compare the two ends of each day.
    """

    def offset(minute: int) -> timedelta:
        instant = start.astimezone(UTC) + timedelta(minutes=minute)
        return instant.astimezone(zone).utcoffset() or timedelta()

    def minute_of_change(day: range) -> int:
        before = offset(day[0])
        return day[bisect_left(day, True, key=lambda minute: offset(minute) != before)]

    changes = {}
    for first in range(0, minutes, DAY_MINUTES):
        last = min(first + DAY_MINUTES, minutes - 1)
        if offset(first) != offset(last):
            minute = minute_of_change(range(first, last + 1))
            changes[minute] = (offset(minute) - offset(0)) // timedelta(minutes=1)
    return changes
