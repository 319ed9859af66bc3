"""Series as a scenario holds them: written out, or read from a file. Both go onto its slots."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from cran_opt.scenarios.inputs import Arrays, Inputs, is_reference
from cran_opt.scenarios.varying import FileSeries, TypedSeries
from cran_opt.series.options import SeriesOptions
from cran_opt.series.units import price_factor, price_unit, watts_factor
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

        from cran_opt.series.slots import slots_covered, to_slots

        series = pd.Series(self.values, self.times)
        slots = max(needed, min(wanted, slots_covered(series, start, slot_minutes)))
        return to_slots(series, start, slot_minutes, slots, name)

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
