"""A scenario's clock, and its series brought to its slots."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from cran_opt.scenarios.data import InputData
from cran_opt.scenarios.schema import ClockSection, Settings
from cran_opt.scenarios.traces import DatedTrace, TypedTrace
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from cran_opt.series.slots import (
    DAY_MINUTES,
    ClockChanges,
    clock_changes,
)
from cran_opt.world.streams import Calendar, Moment
from formulations.arrays import Floats
from formulations.errors import InputError

LAST_TIME = datetime(2260, 1, 1, tzinfo=UTC)  # about the last that pandas 2 can hold


class Timeline:
    """The slots of a run. It notes the defaults that it takes from data, and the values filled."""

    def __init__(self, settings: Settings, inputs: InputData) -> None:
        self._series, self._minutes = settings.series, settings.clock.slot_minutes
        self.slots = settings.learning.slots
        self.defaults: dict[str, Any] = {}
        self.filled: dict[str, int] = {}
        self.traces: dict[str, TypedTrace | DatedTrace] = {}
        clock = settings.clock
        self.zone = _zone(clock.timezone, "clock.timezone") if clock.timezone else None
        start = _given_start(clock, self.zone)
        for name, entry in settings.series.items():
            if isinstance(entry, TypedSeries):
                self.traces[name] = TypedTrace.of(entry, self._minutes)
        self._read_dated(inputs, period=None)
        start = start or self._first_shared_time()
        if start and self.slots * self._minutes > (LAST_TIME - start) / timedelta(minutes=1):
            raise InputError(f"The run would end after {LAST_TIME:%Y}. Lower learning.slots.")
        self.calendar = Calendar(self.slots, settings.learning.frames, start, self._minutes)
        if start:  # only now is it known which part of each series the run needs
            self._read_dated(inputs, self._period)

    def moment(self, slot: int, seed: int = 0) -> Moment:
        """A slot with one frame, for checks and calibration."""
        return Moment(seed, int(slot), 1, self.calendar.time(int(slot)))

    def rating(self, name: str) -> float:
        """A series' `rated`. Only a cycle has a default, since all of it is known beforehand.

        The largest of any other series would let late values scale the early ones.
        """
        entry, largest = self._series[name], float(self.traces[name].values.max())
        if entry.rated:
            return entry.rated
        is_typed = isinstance(entry, TypedSeries)
        if is_typed and (entry.repeat or largest == 1):  # the latter is written as shares already
            return self.defaults.setdefault(f"series.{name}.rated", largest)
        example = largest if largest > 0 else 1
        raise InputError(
            f"The series {name} needs its rating, which is the value that stands for the full "
            f"peak. Give the plant's capacity, in the series' own unit. To use the largest value "
            f"that is there now, add this line to the series (or --set series.{name}.rated="
            f"{example:.10g}):\nrated = {example:.10g}"
        )

    def by_slot(self, name: str) -> Floats:
        """A series' mean in each slot of the run."""
        trace, calendar = self.traces[name], self.calendar
        if isinstance(trace, TypedTrace):
            means = trace.on_slots(name, calendar, self._clock_changes(name))
        else:
            means = trace.on_slots(name, calendar)
            if count := trace.filled_between(*self._period):
                self.filled[name] = count
        return means

    @property
    def _period(self) -> tuple[datetime, datetime]:
        start = self.calendar.start
        assert start is not None  # any dated series gives the clock a start
        return start, start + timedelta(minutes=self.slots * self._minutes)

    def _clock_changes(self, name: str) -> ClockChanges:
        """Those that a typed series follows: none, unless it is a cycle of entire days."""
        entry, trace, start = self._series[name], self.traces[name], self.calendar.start
        is_daily = entry.repeat and len(trace.values) * trace.step_minutes % DAY_MINUTES == 0
        zone = _zone(entry.timezone, f"series.{name}.timezone") if entry.timezone else self.zone
        if not (is_daily and zone and start):
            return {}
        return clock_changes(zone, start, self.slots * self._minutes)

    def _read_dated(self, inputs: InputData, period: tuple[datetime, datetime] | None) -> None:
        for name, entry in self._series.items():
            if isinstance(entry, FileSeries):
                try:
                    self.traces[name] = DatedTrace.of(entry, inputs, period)
                except InputError as error:
                    raise InputError(f"series.{name}: {error}") from None

    def _first_shared_time(self) -> datetime | None:
        dated = {name: t for name, t in self.traces.items() if isinstance(t, DatedTrace)}
        if not dated:
            return None
        start = max(trace.times[0] for trace in dated.values()).to_pydatetime()
        for name, trace in dated.items():
            if (start - trace.times[0]) % timedelta(minutes=min(trace.step_minutes, self._minutes)):
                raise InputError(
                    f"The series all have values from {start:%Y-%m-%dT%H:%M:%SZ}, but that is "
                    f"within a step of {name}. Set clock.start to say where slots begin."
                )
        return self.defaults.setdefault("clock.start", start.astimezone(UTC))


def _zone(name: str, key: str) -> tzinfo:
    from cran_opt.series.time_to_utc import time_zone  # imports pyarrow, which is slow

    return time_zone(name, key)


def _given_start(clock: ClockSection, zone: tzinfo | None) -> datetime | None:
    """`clock.start` in UTC."""
    start = clock.start
    if start is None or start.tzinfo:
        return start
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
