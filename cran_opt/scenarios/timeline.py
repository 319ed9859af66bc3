"""A scenario's clock, and its series brought to its slots."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cran_opt.scenarios.data import Arrays, InputData, is_reference
from cran_opt.scenarios.schema import ClockSection, Settings
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.slots import (
    DAY_MINUTES,
    ClockChanges,
    clock_changes,
    dated_to_slots,
    typed_to_slots,
)
from cran_opt.series.units import carbon_factor, price_factor, price_unit, watts_factor
from cran_opt.world.streams import Calendar, Moment
from formulations.arrays import Floats
from formulations.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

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
        """Those that a typed series follows: none, unless it is a cycle of whole days."""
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
    from cran_opt.series.zones import time_zone  # imports pyarrow, which is slow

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


@dataclass(frozen=True, eq=False)
class Trace:
    """A series in its own unit and step. One from a file has to say what its unit is."""

    values: Floats
    unit: str | None
    step_minutes: float
    from_file: bool

    def to_watts(self) -> float:
        """The factor that makes it a power."""
        return watts_factor(self.unit or (None if self.from_file else "W"), self.step_minutes)

    def to_g_kwh(self, unstated: str | None) -> float:
        """The factor that makes it a carbon intensity. A file with no unit is in `unstated`."""
        return carbon_factor(self.unit or (unstated if self.from_file else "g/kWh"))

    def to_price(self, market_unit: str, slot_minutes: int) -> float:
        """The factor that makes it a price in the market's unit."""
        # No market publishes prices for a watt and a slot: that unit came from a base scenario.
        if self.from_file and "/" not in (self.unit or "") and not price_unit(market_unit).hourly:
            raise InputError(
                f"Its file does not say what the prices are per, and market.unit is {market_unit}. "
                'Set market.unit, such as "EUR/MWh", or give the series a `unit`.'
            )
        return price_factor(self.unit, market_unit, slot_minutes)


@dataclass(frozen=True, eq=False)
class TypedTrace(Trace):
    """Values that start with slot 1, whatever its time of day."""

    repeat: bool

    @classmethod
    def of(cls, entry: TypedSeries, slot_minutes: int) -> "TypedTrace":
        values = np.atleast_1d(np.array(entry.values))
        return cls(values, entry.unit, entry.step_minutes or slot_minutes, False, entry.repeat)

    def on_slots(self, name: str, calendar: Calendar, changes: ClockChanges) -> Floats:
        """The mean over each slot."""
        values, step = self.values, int(self.step_minutes)
        slots, slot_minutes = calendar.slots, calendar.slot_minutes
        covered = len(values) * step // slot_minutes
        if covered < slots and not self.repeat:
            raise InputError(
                f"The series {name} covers {covered:,} of the {slots:,} slots. "
                "Lower learning.slots, add values, or set `repeat = true`."
            )
        return _within_range(typed_to_slots(values, step, slot_minutes, slots, changes), values)


@dataclass(frozen=True, eq=False)
class DatedTrace(Trace):
    """Values with times, from a file or from pandas."""

    times: "pd.DatetimeIndex"
    filled: "pd.DatetimeIndex"

    @classmethod
    def of(
        cls, entry: FileSeries, inputs: InputData, period: tuple[datetime, datetime] | None
    ) -> "DatedTrace":
        """Given the run's `period`, it also notes which part of the series is to be saved."""
        import pandas as pd

        options = SeriesOptions.of(entry.model_extra or {})
        span = None if period is None else (_microseconds(period[0]), _microseconds(period[1]))
        arrays = inputs.read(entry.file, options.given(), partial(_read, options=options), span)
        times, filled = (pd.DatetimeIndex(arrays[key], tz="UTC") for key in ("times", "filled"))
        step_minutes = (times[1] - times[0]).total_seconds() / 60
        unit, from_file = str(arrays["unit"]) or None, not is_reference(entry.file)
        trace = cls(arrays["values"], unit, step_minutes, from_file, times, filled)
        if period and span:
            inputs.mark_used(entry.file, options.given(), span, trace._rows_between(*period))
        return trace

    def _rows_between(self, start: datetime, end: datetime) -> tuple[int, int]:
        """The steps that touch that time. They are two at least, since that gives their length."""
        first = int(self.times.searchsorted(start, "right")) - 1
        first = min(max(first, 0), len(self.times) - 2)
        return first, max(int(self.times.searchsorted(end)), first + 2)

    def on_slots(self, name: str, calendar: Calendar) -> Floats:
        """The mean over each slot."""
        import pandas as pd

        start, end = calendar.start, calendar.time(calendar.slots + 1)
        assert start and end
        series = pd.Series(self.values, self.times)
        means = dated_to_slots(series, start, calendar.slot_minutes, calendar.slots, name)
        return _within_range(means, self.values[slice(*self._rows_between(start, end))])

    def filled_between(self, start: datetime, end: datetime) -> int:
        """How many filled values touch that time."""
        ends = self.filled + (self.times[1] - self.times[0])
        return int(((ends > start) & (self.filled < end)).sum())


def _within_range(means: Floats, values: Floats) -> Floats:
    """Rounding must not take a mean out of range, such as a supply below 0."""
    return means.clip(values.min(), values.max())


def _microseconds(instant: datetime) -> int:
    return (instant - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def _read(source: Any, options: SeriesOptions) -> Arrays:
    from cran_opt.series.reading import load_series

    reading = load_series(source, options)
    return {
        "values": reading.series.to_numpy(float),
        "times": reading.series.index.to_numpy("datetime64[us]"),
        "filled": reading.filled.to_numpy("datetime64[us]"),
        "unit": np.array(reading.unit or ""),
    }
