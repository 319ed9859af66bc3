"""A scenario's clock, and its series brought to its slots."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from cran_opt.environment.streams import Calendar, Moment
from cran_opt.scenarios.inputs import Inputs
from cran_opt.scenarios.schema import Clock, Settings
from cran_opt.scenarios.traces import DatedTrace, TypedTrace
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from formulations.arrays import Floats
from formulations.errors import InputError, suggest

CALIBRATION_SLOTS = 24
LAST_TIME = datetime(2260, 1, 1, tzinfo=UTC)  # about the last that pandas 2 can hold


class Timeline:
    """The slots of a run. It notes the defaults that it takes from data, and the values filled."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self._series, self._minutes = settings.series, settings.clock.slot_minutes
        self.slots = settings.learning.slots
        self.defaults: dict[str, Any] = {}
        self.filled: dict[str, int] = {}
        self.traces: dict[str, TypedTrace | DatedTrace] = {}
        start = _given_start(settings.clock)
        for name, entry in settings.series.items():
            if isinstance(entry, TypedSeries):
                self.traces[name] = TypedTrace.of(entry, self._minutes)
            elif isinstance(entry, FileSeries):
                try:
                    self.traces[name] = DatedTrace.of(entry, inputs)
                except InputError as error:
                    raise InputError(f"series.{name}: {error}") from None
        start = start or self._first_shared_time()
        if start and self.slots * self._minutes > (LAST_TIME - start) / timedelta(minutes=1):
            raise InputError(f"The run would end after {LAST_TIME:%Y}. Lower learning.slots.")
        self.calendar = Calendar(self.slots, settings.learning.frames, start, self._minutes)

    def moment(self, slot: int, seed: int = 0) -> Moment:
        """A slot with one frame, for checks and calibration."""
        return Moment(seed, int(slot), 1, self.calendar.time(int(slot)))

    def rating(self, name: str) -> float:
        """A series' `rated`, or else its largest value."""
        largest = float(self.traces[name].values.max())
        return self._series[name].rated or self.defaults.setdefault(f"series.{name}.rated", largest)

    def by_slot(self, name: str) -> Floats:
        """A series' mean in each slot of the run, and of the calibration window if it lasts."""
        trace, start = self.traces[name], self.calendar.start
        lengths = (self._minutes, self.slots, max(self.slots, CALIBRATION_SLOTS))
        if isinstance(trace, TypedTrace):
            means = trace.on_slots(name, *lengths)
        else:
            assert start is not None  # any dated series gives the clock a start
            means = trace.on_slots(name, start, *lengths)
            end = start + timedelta(minutes=self.slots * self._minutes)
            if count := trace.filled_between(start, end):
                self.filled[name] = count
        # Rounding must not take a mean out of range, such as a supply below 0.
        return means.clip(trace.values.min(), trace.values.max())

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


def _given_start(clock: Clock) -> datetime | None:
    """`clock.start` in UTC."""
    start = clock.start
    zone = None if clock.timezone is None else _zone(clock.timezone)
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


def _zone(name: str) -> ZoneInfo:
    zones = {zone.lower(): zone for zone in sorted(available_timezones())}
    if name.lower() not in zones:
        advice = suggest(name, zones.values())
        if not advice.startswith("Did"):  # there are 600 to choose from
            advice = 'Use a name such as "Europe/Copenhagen" or "UTC".'
        raise InputError(f"clock.timezone {name!r:.60} is unknown. {advice}")
    return ZoneInfo(zones[name.lower()])
