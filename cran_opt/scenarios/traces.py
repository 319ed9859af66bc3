"""The values of a series."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cran_opt.scenarios.data import Arrays, InputData, is_reference
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from cran_opt.series.read_options import SeriesOptions
from cran_opt.series.slots import (
    ClockChanges,
    dated_to_slots,
    typed_to_slots,
)
from cran_opt.series.units import carbon_factor, price_factor, price_unit, watts_factor
from cran_opt.world.streams import Calendar
from formulations.arrays import Floats
from formulations.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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
