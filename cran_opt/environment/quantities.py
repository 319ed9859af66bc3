"""Values that may vary from slot to slot or frame to frame: supply, prices, targets, traffic."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cran_opt.environment.streams import Moment, stream
from formulations.arrays import Floats
from formulations.errors import InputError

# The least and the most that a value can be: one number, or one for each slot.
Bounds = tuple[Floats, Floats]


class Source(Protocol):
    """A series, a seeded draw or a user's function."""

    @property
    def each_frame(self) -> bool:
        """Whether the frames of one slot can differ."""

    def values(self, moment: Moment) -> Floats:
        """The slot's values, which broadcast to frames × owners."""

    def bounds(self, slots: int) -> Bounds | None:
        """The range in each of the first slots, or None where it cannot be known beforehand."""


@dataclass(frozen=True, eq=False)
class Steps:
    """A series, with one value for each slot."""

    by_slot: Floats
    each_frame: bool = False

    def values(self, moment: Moment) -> Floats:
        return self.by_slot[moment.slot - 1]

    def bounds(self, slots: int) -> Bounds:
        return self.by_slot[:slots], self.by_slot[:slots]


@dataclass(frozen=True, eq=False)
class Draw:
    """A seeded draw from `low` to `high`, times a series if there is one."""

    purpose: str
    sample: Callable[[np.random.Generator, int], Floats]
    low: float
    high: float
    each_frame: bool
    profile: Steps | None = None

    def values(self, moment: Moment) -> Floats:
        rng = stream(moment.seed, self.purpose, moment.slot)
        drawn = self.sample(rng, moment.frames if self.each_frame else 1)[:, None]
        return drawn if self.profile is None else drawn * self.profile.values(moment)

    def bounds(self, slots: int) -> Bounds:
        factor = np.ones(1) if self.profile is None else self.profile.by_slot[:slots]
        return _scaled((np.array([self.low]), np.array([self.high])), factor)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A value for each owner (RRH or terminal): `constant + Σ weight · source`.

    `key` names it in messages, and it must stay from `least` to `most`.
    """

    key: str
    constant: Floats
    weights: Mapping[Source, Floats]
    least: float = -np.inf
    most: float = np.inf

    @property
    def each_frame(self) -> bool:
        return any(source.each_frame for source in self.weights)

    def lasts(self, slots: int) -> int:
        """How many of the first slots its series all cover."""
        steps = [s.profile if isinstance(s, Draw) else s for s in self.weights]
        return min([slots, *(len(s.by_slot) for s in steps if isinstance(s, Steps))])

    def values(self, moment: Moment) -> Floats:
        """The slot's values, frames × owners."""
        total = np.empty((moment.frames, len(self.constant)))
        total[:] = self.constant
        if self.weights:
            for source, weight in self.weights.items():
                total += weight * source.values(moment)
            # Series and draws were checked on loading. A function can only be checked here.
            wrong = total[(total < self.least) | (total > self.most)]
            if wrong.size:
                raise InputError(f"{self.key} is {wrong[0]:g} in {moment}, {self.rule}.")
        return total

    @property
    def rule(self) -> str:
        if self.most == np.inf:
            return f"but must be {self.least:g} or more"
        return f"but must be from {self.least:g} to {self.most:g}"

    def bounds(self, slots: int) -> Iterator[Bounds]:
        """Each owner's range in each slot. It is NaN where a function decides."""
        for owner, constant in enumerate(self.constant):
            low = high = np.array([constant])
            for source, weight in self.weights.items():
                if weight[owner]:
                    known = source.bounds(slots) or (np.array([np.nan]), np.array([np.nan]))
                    least, most = _scaled(known, weight[owner])
                    low, high = low + least, high + most
            yield low, high

    def __sub__(self, other: "Quantity") -> "Quantity":
        """The difference, in which a source that both share cancels."""
        weights = dict(self.weights)
        for source, weight in other.weights.items():
            weights[source] = weights.get(source, 0.0) - weight
        return Quantity(f"{self.key} − {other.key}", self.constant - other.constant, weights)


def _scaled(bounds: Bounds, factor: Floats) -> Bounds:
    one, other = bounds[0] * factor, bounds[1] * factor
    return np.minimum(one, other), np.maximum(one, other)
