"""Values that may vary from slot to slot or frame to frame: supply, prices, targets, traffic.

A `Quantity` is one key of a scenario, such as `supply.renewable_w`. It has a value for each of
its *owners*, which are the RRHs or the terminals. That value is a constant plus a weighted sum of
*sources*, and a source is a series, a seeded draw or a user's function.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cran_opt.world.streams import Moment, stream
from formulations.arrays import Floats, one_each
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
class SlotSeries:
    """A series, with one value for each slot."""

    by_slot: Floats
    each_frame: bool = False

    def values(self, moment: Moment) -> Floats:
        return self.by_slot[moment.slot - 1]

    def bounds(self, slots: int) -> Bounds:
        return self.by_slot[:slots], self.by_slot[:slots]


@dataclass(frozen=True, eq=False)
class Draw:
    """A seeded draw from `low` to `high`, times the series `profile` if there is one.

    `purpose` is the key of its random stream, and `sample(rng, count)` makes `count` draws.
    """

    purpose: str
    sample: Callable[[np.random.Generator, int], Floats]
    low: float
    high: float
    each_frame: bool
    profile: SlotSeries | None = None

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
        """Whether the frames of one slot can differ."""
        return any(source.each_frame for source in self.weights)

    def values(self, moment: Moment) -> Floats:
        """The slot's values, frames × owners."""
        total = np.empty((moment.frames, len(self.constant)))
        total[:] = self.constant
        for source, weight in self.weights.items():
            total += weight * source.values(moment)
        # Series and draws were checked on loading. A function can only be checked here.
        if any(isinstance(source, UserFunction) for source in self.weights):
            wrong = total[(total < self.least) | (total > self.most)]
            if wrong.size:
                raise InputError(f"{self.key} is {wrong[0]:g} in {moment}, {self.rule}.")
        return total

    @property
    def rule(self) -> str:
        """The end of a message about a value that is out of range."""
        if self.most == np.inf:
            return f"but must be {self.least:g} or more"
        return f"but must be from {self.least:g} to {self.most:g}"

    def bounds(self, slots: int) -> Iterator[Bounds]:
        """Each owner's range in each slot. It is NaN where a function decides."""
        unknown = np.array([np.nan]), np.array([np.nan])
        for owner, constant in enumerate(self.constant):
            low = high = np.array([constant])
            for source, weight in self.weights.items():
                if weight[owner] != 0:
                    least, most = _scaled(source.bounds(slots) or unknown, weight[owner])
                    low, high = low + least, high + most
            yield low, high

    def __sub__(self, other: "Quantity") -> "Quantity":
        """The difference, in which a source that both share cancels."""
        weights = dict(self.weights)
        for source, weight in other.weights.items():
            weights[source] = weights.get(source, 0.0) - weight
        return Quantity(f"{self.key} − {other.key}", self.constant - other.constant, weights)


def _scaled(bounds: Bounds, factor: Floats) -> Bounds:
    """The bounds times a factor. A negative factor swaps them."""
    one, other = bounds[0] * factor, bounds[1] * factor
    return np.minimum(one, other), np.maximum(one, other)


ARGUMENTS = ("slot", "frame", "time", "rng")
"""What a user's function may ask for, by naming it as a parameter."""


@dataclass(frozen=True, eq=False)
class UserFunction:
    """A user's function, which is given those of `ARGUMENTS` that it names.

    It is called for each frame if it takes `frame`, and otherwise once for the slot.
    """

    key: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    owners: int  # how many values it may return
    owner: str  # what each is for, such as "RRH"

    @classmethod
    def of(cls, key: str, function: Callable[..., Any], owners: int, owner: str) -> "UserFunction":
        """Read which arguments a function takes, and refuse one that needs any other."""
        advice = f"It may take any of {', '.join(ARGUMENTS)}, by those names."
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise InputError(f"The function for {key} has no signature. {advice}") from None
        arguments: list[str] = []
        for parameter in parameters:
            has_default = parameter.default is not parameter.empty
            if parameter.name in ARGUMENTS and parameter.kind is not parameter.POSITIONAL_ONLY:
                arguments.append(parameter.name)
            elif not has_default and parameter.kind is not parameter.VAR_KEYWORD:
                raise InputError(f"The function for {key} takes {parameter.name!r}. {advice}")
        return cls(key, function, tuple(arguments), owners, owner)

    @property
    def each_frame(self) -> bool:
        return "frame" in self.arguments

    def values(self, moment: Moment) -> Floats:
        frames = moment.frames if self.each_frame else 1
        return np.array([self._call(moment, frame) for frame in range(1, frames + 1)])

    def bounds(self, slots: int) -> None:
        return None

    def _call(self, moment: Moment, frame: int) -> Floats:
        if "time" in self.arguments and moment.time is None:
            raise InputError(f"The function for {self.key} takes `time`, so set clock.start.")
        rng = stream(moment.seed, self.key, moment.slot, frame)
        given = {"slot": moment.slot, "frame": frame, "time": moment.time, "rng": rng}
        name = f"The function for {self.key}, in {moment},"
        try:
            value = self.function(**{argument: given[argument] for argument in self.arguments})
        except Exception as error:
            raise InputError(f"{name} raised {type(error).__name__}: {error}") from error
        return one_each(f"{name} gave a result that", value, self.owners, self.owner)


class LostFunctionError(InputError):
    """A saved scenario was asked for a value that came from a function."""


@dataclass(frozen=True, eq=False)
class LostFunction:
    """Stands where a saved scenario had a function, of which only the name was stored."""

    key: str
    name: str
    each_frame: bool = False

    def values(self, moment: Moment) -> Floats:
        key_to_set = self.key.partition("[")[0]  # without the number of an RRH or terminal
        raise LostFunctionError(
            f"{self.key} came from the Python function {self.name}, and functions are not saved. "
            f"Give it again: cran_opt.scenario(saved, {{{key_to_set!r}: ...}})."
        )

    def bounds(self, slots: int) -> None:
        return None
