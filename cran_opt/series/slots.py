"""Bring a series from its own steps to a scenario's slots."""

from datetime import datetime

import numpy as np
import pandas as pd

from formulations.arrays import Floats
from formulations.errors import InputError


def to_slots(
    series: pd.Series, start: datetime, slot_minutes: float, slots: int, name: str
) -> Floats:
    """The mean of the series over each slot from `start`.

    Each value is held for its step, and keeps its unit. The series may miss up to half a step or
    slot at either end: hourly readings stamped at 11 minutes past cover the day from midnight.
    """
    step, slot = (series.index[1] - series.index[0]).total_seconds(), 60 * slot_minutes
    lead, slack = (start - series.index[0]).total_seconds(), min(step, slot) / 2
    covered = 0 if lead < -slack else max(int((len(series) * step - lead + slack) // slot), 0)
    if covered < slots:
        end = series.index[-1] + pd.Timedelta(seconds=step)
        raise InputError(
            f"The series {name} runs from {series.index[0]:%Y-%m-%dT%H:%M:%SZ} to "
            f"{end:%Y-%m-%dT%H:%M:%SZ}, so it covers {covered} of the {slots} slots from "
            f"{pd.Timestamp(start).tz_convert('UTC'):%Y-%m-%dT%H:%M:%SZ}. "
            "Change clock.start, lower learning.slots, or use a longer series."
        )
    # Cut time at every edge of a step or a slot. Each piece then has one value and one slot.
    slot_edges = lead + slot * np.arange(slots + 1)
    step_edges = step * np.arange(len(series))
    inside = (step_edges > slot_edges[0]) & (step_edges < slot_edges[-1])
    edges = np.union1d(slot_edges, step_edges[inside])
    steps = np.clip(edges[:-1] // step, 0, len(series) - 1).astype(int)
    owners = np.searchsorted(slot_edges, edges[:-1], side="right") - 1
    shares = np.diff(edges) / np.diff(slot_edges)[owners]
    means = np.bincount(owners, series.to_numpy()[steps] * shares, slots)
    return np.asarray(means, dtype=float)
