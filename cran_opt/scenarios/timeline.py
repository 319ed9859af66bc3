"""A scenario's clock, and its series brought to its slots."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from cran_opt.environment.streams import Calendar, Moment
from cran_opt.scenarios.inputs import Arrays, Inputs
from cran_opt.scenarios.schema import Clock, Settings
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from formulations.arrays import Floats
from formulations.errors import InputError, suggest

CALIBRATION_SLOTS = 24


@dataclass(frozen=True, eq=False)
class Trace:
    """A series in its own unit and step."""

    values: Floats
    unit: str | None
    step_minutes: float
    from_file: bool = False
    stored: Arrays | None = None


class Timeline:
    """The slots of a run. It notes the defaults that it takes from the data."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self._series, self._minutes = settings.series, settings.clock.slot_minutes
        self.slots = settings.learning.slots
        self.defaults: dict[str, Any] = {}
        self.filled: dict[str, int] = {}
        self.traces = {
            name: _typed(entry, self._minutes)
            for name, entry in settings.series.items()
            if isinstance(entry, TypedSeries)
        }
        start = _start(settings.clock)
        self.calendar = Calendar(self.slots, settings.learning.frames, start, self._minutes)

    def moment(self, slot: int, seed: int = 0) -> Moment:
        """A slot with one frame, for checks and calibration."""
        return Moment(seed, int(slot), 1, self.calendar.time(int(slot)))

    def rating(self, name: str) -> float:
        """A series' `rated`, or else its largest value."""
        if self._series[name].rated is None:
            return self.defaults.setdefault(
                f"series.{name}.rated", float(self.traces[name].values.max())
            )
        return self._series[name].rated

    def by_slot(self, name: str) -> Floats:
        """A series' mean in each slot of the run, and of the calibration window if it lasts."""
        trace = self.traces[name]
        wanted = max(self.slots, CALIBRATION_SLOTS)
        covered = int(len(trace.values) * trace.step_minutes // self._minutes)
        if self._series[name].repeat:
            covered = wanted
        if covered < self.slots:
            raise InputError(
                f"The series {name!r} covers {covered:,} slots, but learning.slots is "
                f"{self.slots:,}. Shorten the run, add values, or set `repeat = true`."
            )
        return _slot_means(trace, self._minutes, min(wanted, covered))


def _typed(entry: TypedSeries, slot_minutes: int) -> Trace:
    values = np.atleast_1d(np.array(entry.values))
    return Trace(values, entry.unit, entry.step_minutes or slot_minutes)


def _slot_means(trace: Trace, slot_minutes: int, slots: int) -> Floats:
    """The mean over each slot of a series that starts with slot 1 and repeats."""
    values, step = trace.values, int(trace.step_minutes)
    edges = np.arange(slots + 1) * slot_minutes
    if step % slot_minutes == 0:
        return values[edges[:-1] // step % len(values)]
    totals = np.concatenate([[0], values.cumsum()])
    cycles, within = np.divmod(edges, step * len(values))
    so_far = np.interp(within / step, np.arange(len(totals)), totals)
    means = (np.diff(cycles) * totals[-1] + np.diff(so_far)) * step / slot_minutes
    return means.clip(values.min(), values.max())  # rounding must not make a supply negative


def _start(clock: Clock) -> datetime | None:
    """`clock.start` in UTC."""
    start = clock.start
    zone = None if clock.timezone is None else _zone(clock.timezone)
    if start is None or start.tzinfo:
        return start and start.astimezone(UTC)
    if zone is None:
        raise InputError(
            f"clock.start = {start.isoformat()} has no offset. End it with Z for UTC, "
            'or set clock.timezone, such as "Europe/Copenhagen".'
        )
    early, late = (start.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if early != late:
        raise InputError(
            f"clock.start = {start.isoformat()} is skipped or repeated when the clocks change in "
            f"{clock.timezone}. Give it with its offset."
        )
    return early


def _zone(name: str) -> ZoneInfo:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        raise InputError(
            f"clock.timezone {name!r:.60} is unknown. {suggest(name, zones.values()):.80}"
        )
    return ZoneInfo(zones[name.lower()])
