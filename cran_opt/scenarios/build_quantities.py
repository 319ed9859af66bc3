"""From what a scenario writes for a varying value to the quantity that gives it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cran_opt.scenarios.checks import one_for_each
from cran_opt.scenarios.distributions import Distribution, Uniform
from cran_opt.scenarios.timeline import Timeline
from cran_opt.scenarios.traces import Trace
from cran_opt.scenarios.varying import FunctionNote
from cran_opt.world.quantities import Draw, LostFunction, Quantity, SlotSeries, Source, UserFunction
from formulations.arrays import Floats
from formulations.errors import InputError, suggest

Conversion = Callable[[str, Trace | None], float]
"""The factor that turns a series into the unit of the key that uses it, from the series' name and
its values. A draw or a function has no values, and no unit of its own."""


class Sources:
    """Builds quantities. An entry of `[series]` is one source, shared by all that name it."""

    def __init__(self, series: dict[str, Any], timeline: Timeline) -> None:
        self._series, self._timeline = series, timeline
        self._named: dict[str, Source] = {}

    def quantity(
        self,
        key: str,
        written: Any,
        owners: int,
        owner: str,
        *,
        convert: Conversion = lambda name, trace: 1.0,
        least: float = -np.inf,
        most: float = np.inf,
        plants: bool = False,
        together: bool = False,
        counts: bool = False,
    ) -> Quantity:
        """A value for each owner.

        With `plants`, a table's weights are peaks, so each series is divided by its rating.
        One draw written for all owners is made once if `together`, and otherwise once for each.
        With `counts`, a uniform draw gives integers.
        """
        constant = np.zeros(owners)
        weights: dict[Source, Floats] = {}
        is_function = callable(written) or isinstance(written, FunctionNote)
        if is_function or (together and isinstance(written, Distribution)):
            weights[self._source(key, written, owners, owner, counts)] = np.ones(owners)
            return Quantity(key, constant, weights, least, most)
        for place, entry in enumerate(one_for_each(key, written, owners, owner)):
            if isinstance(entry, float):
                constant[place] = entry
                continue
            if isinstance(entry, str):
                terms = [self._term(key, entry, 1.0, convert, rated=False)]
            elif isinstance(entry, dict):
                terms = [self._term(key, *term, convert, plants) for term in entry.items()]
            else:
                terms = [(self._source(f"{key}[{place + 1}]", entry, 1, owner, counts), 1.0)]
            for source, weight in terms:
                weights.setdefault(source, np.zeros(owners))[place] = weight
        return Quantity(key, constant, weights, least, most)

    def _term(
        self, key: str, name: str, weight: float, convert: Conversion, rated: bool
    ) -> tuple[Source, float]:
        self._require(key, name)
        is_trace = name in self._timeline.traces
        if name not in self._named:
            self._named[name] = (
                SlotSeries(self._timeline.by_slot(name))
                if is_trace
                else self._source(f"series.{name}", self._series[name], 1, "series", counts=False)
            )
        if rated:
            return self._named[name], weight / self._rating(name)
        try:
            return self._named[name], weight * convert(name, self._timeline.traces.get(name))
        except InputError as error:
            raise InputError(f"{key} uses the series {name!r}. {error}") from None

    def _source(self, key: str, written: Any, owners: int, owner: str, counts: bool) -> Source:
        if isinstance(written, FunctionNote):
            return LostFunction(key, written.function)
        if not isinstance(written, Distribution):
            return UserFunction.of(key, written, owners, owner)
        sample, (low, high) = written.sample, written.bounds()
        if counts and isinstance(written, Uniform):
            sample, low, high = written.sample_counts, round(low), round(high)
        profile = None if written.profile is None else self._profile(key, written.profile)
        return Draw(key, sample, low, high, written.each == "frame", profile)

    def _profile(self, key: str, name: str) -> SlotSeries:
        self._require(key, name)
        if name not in self._timeline.traces:
            raise InputError(f"The profile of {key} must be a series with a `file` or `values`.")
        return SlotSeries(self._timeline.by_slot(name) / self._rating(name))

    def _rating(self, name: str) -> float:
        written = self._series[name]
        if name in self._timeline.traces:
            rating = self._timeline.rating(name)
        else:
            rating = written.bounds()[1] if isinstance(written, Distribution) else 1.0
        if rating <= 0:
            raise InputError(f"The series {name!r} is never above 0, so give it a `rated` value.")
        return rating

    def _require(self, key: str, name: str) -> None:
        if name not in self._series:
            advice = suggest(name, self._series) if self._series else "Add it, or give a number."
            raise InputError(f"{key} names {name!r:.60}, which is not under [series]. {advice}")
