"""The distributions that a scenario can draw from. Each has finite bounds, checked on loading."""

from abc import abstractmethod
from statistics import NormalDist
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from cran_opt.files.value_types import Choice, Text, formatted, text
from cran_opt.scenarios.fields import NotNegative, Number, Positive, ScenarioTable
from formulations.arrays import Floats

STANDARD = NormalDist()


class Distribution(ScenarioTable):
    """Drawn `each` slot or frame, then multiplied by the series `profile` over its rating."""

    distribution: Text
    each: Choice[Literal["slot", "frame"]] = "slot"
    profile: Annotated[str, PlainValidator(lambda name: formatted(text(name)))] | None = None

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and the most that can be drawn."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """`count` draws. The first ones do not depend on `count`."""


class Uniform(Distribution):
    """Uniform from `low` to `high`."""

    low: Number
    high: Number

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"has low = {self.low:g} above high = {self.high:g}. Swap them.")
        return self

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.uniform(self.low, self.high, count)

    def sample_counts(self, rng: np.random.Generator, count: int) -> Floats:
        """Integers, all as likely. Rounding would halve the chance of the two ends."""
        low, high = round(self.low), round(self.high)
        return np.floor(rng.uniform(low, high + 1, count))


class Normal(Distribution):
    """Normal with `mean` and `sd`, truncated to `low` and `high`."""

    mean: Number
    sd: Positive
    low: Number
    high: Number

    @model_validator(mode="after")
    def _has_mass(self) -> Self:
        below, within = self._shares()
        if within - below < 1e-9:
            raise ValueError("has almost no chance between low and high. Widen them.")
        return self

    def _shares(self) -> tuple[float, float]:
        normal = NormalDist(self.mean, self.sd)
        return normal.cdf(self.low), normal.cdf(self.high)

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        shares = rng.uniform(*self._shares(), count).clip(1e-300, 1 - 1e-16)
        scores = np.array([STANDARD.inv_cdf(share) for share in shares])
        return (self.mean + self.sd * scores).clip(self.low, self.high)


class Beta(Distribution):
    """`peak · Beta(a, b)`, the usual model of sunshine through cloud."""

    a: Positive
    b: Positive
    peak: NotNegative = 1.0

    def bounds(self) -> tuple[float, float]:
        return 0.0, self.peak

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.peak * rng.beta(self.a, self.b, count)


class Weibull(Distribution):
    """A wind speed v from Weibull(`shape`, `scale`), through a turbine's power curve.

    The power is `peak · (v³ − cut_in³) / (rated³ − cut_in³)` from `cut_in` to `rated`, `peak`
    from there to `cut_out`, and 0 elsewhere. Speeds are in m/s.
    """

    shape: Positive
    scale: Positive
    cut_in: NotNegative = 3.0
    rated: Positive = 12.0
    cut_out: Positive = 25.0
    peak: NotNegative = 1.0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.cut_in < self.rated <= self.cut_out:
            raise ValueError("needs wind speeds with cut_in < rated ≤ cut_out.")
        return self

    def bounds(self) -> tuple[float, float]:
        return 0.0, self.peak

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        speed = self.scale * rng.weibull(self.shape, count)
        start = (self.cut_in / self.rated) ** 3
        share = (np.minimum(speed / self.rated, 1) ** 3 - start) / (1 - start)
        return self.peak * np.where(speed <= self.cut_out, share.clip(0, 1), 0.0)


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "uniform": Uniform,
    "normal": Normal,
    "beta": Beta,
    "weibull": Weibull,
}
