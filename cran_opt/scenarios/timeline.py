"""A scenario's clock, and its series brought to its slots."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from cran_opt.scenarios.data import Arrays, Inputs, is_reference
from cran_opt.scenarios.schema import Clock, Settings
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from cran_opt.series.options import SeriesOptions
from cran_opt.series.units import price_factor, price_unit, watts_factor
from cran_opt.world.streams import Calendar, Moment
from formulations.arrays import Floats
from formulations.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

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
    zone = None
    if clock.timezone is not None:
        from cran_opt.series.zones import time_zone  # imports pyarrow, which is slow

        zone = time_zone(clock.timezone, "clock.timezone")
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

    def to_g_kwh(self) -> float:
        """The factor that makes it a carbon intensity. With no unit it is one already."""
        unit = re.sub(r"co[2₂][-_ ]?(eq?\b)?|[\s_.]", "", (self.unit or "g/kWh").lower())
        factors = {"g/kwh": 1, "kg/mwh": 1, "kg/kwh": 1e3, "t/mwh": 1e3, "lb/mwh": 0.45359237}
        if unit not in factors:
            raise InputError(f'Its unit is {self.unit}. Give it a `unit` such as "g/kWh".')
        return factors[unit]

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
    """Values that start with slot 1, whatever the clock says."""

    repeat: bool

    @classmethod
    def of(cls, entry: TypedSeries, slot_minutes: int) -> "TypedTrace":
        values = np.atleast_1d(np.array(entry.values))
        return cls(values, entry.unit, entry.step_minutes or slot_minutes, False, entry.repeat)

    def on_slots(self, name: str, slot_minutes: int, needed: int, wanted: int) -> Floats:
        """The mean over each of `wanted` slots, or of as many as it covers, `needed` at least."""
        values, step = self.values, int(self.step_minutes)
        covered = wanted if self.repeat else len(values) * step // slot_minutes
        if covered < needed:
            raise InputError(
                f"The series {name} covers {covered:,} of the {needed:,} slots. "
                "Lower learning.slots, add values, or set `repeat = true`."
            )
        edges = np.arange(min(wanted, covered) + 1) * slot_minutes
        if step % slot_minutes == 0:
            return values[edges[:-1] // step % len(values)]
        totals = np.concatenate([[0], values.cumsum()])
        cycles, within = np.divmod(edges, step * len(values))
        so_far = np.interp(within / step, np.arange(len(totals)), totals)
        return (np.diff(cycles) * totals[-1] + np.diff(so_far)) * step / slot_minutes


@dataclass(frozen=True, eq=False)
class DatedTrace(Trace):
    """Values with times, from a file or from pandas."""

    times: "pd.DatetimeIndex"
    filled: "pd.DatetimeIndex"

    @classmethod
    def of(cls, entry: FileSeries, inputs: Inputs) -> "DatedTrace":
        import pandas as pd

        options = SeriesOptions.of(entry.model_extra or {})
        arrays = inputs.read(entry.file, options.given(), lambda source: _read(source, options))
        times, filled = (pd.DatetimeIndex(arrays[key], tz="UTC") for key in ("times", "filled"))
        step_minutes = (times[1] - times[0]).total_seconds() / 60
        unit, from_file = str(arrays["unit"]) or None, not is_reference(entry.file)
        return cls(arrays["values"], unit, step_minutes, from_file, times, filled)

    def on_slots(
        self, name: str, start: datetime, slot_minutes: int, needed: int, wanted: int
    ) -> Floats:
        """The mean over each of `wanted` slots, or of as many as it covers, `needed` at least."""
        import pandas as pd

        from cran_opt.series.slots import to_slots

        series = pd.Series(self.values, self.times)
        return to_slots(series, start, slot_minutes, needed, name, wanted)

    def filled_between(self, start: datetime, end: datetime) -> int:
        """How many filled values touch that time."""
        ends = self.filled + (self.times[1] - self.times[0])
        return int(((ends > start) & (self.filled < end)).sum())


def _read(source: Any, options: SeriesOptions) -> Arrays:
    from cran_opt.series.reading import load_series

    reading = load_series(source, options)
    return {
        "values": reading.series.to_numpy(float),
        "times": reading.series.index.to_numpy("datetime64[us]"),
        "filled": reading.filled.to_numpy("datetime64[us]"),
        "unit": np.array(reading.unit or ""),
    }
