"""Users' functions as sources of supply, prices, targets or traffic."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cran_opt.environment.streams import Moment, stream
from formulations.arrays import Floats, one_each
from formulations.errors import InputError

ARGUMENTS = ("slot", "frame", "time", "rng")


@dataclass(frozen=True, eq=False)
class Function:
    """A function that is given the arguments it names. With `frame`, it is called each frame."""

    key: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    owners: int
    owner: str

    @classmethod
    def of(cls, key: str, function: Callable[..., Any], owners: int, owner: str) -> "Function":
        advice = f"It may take any of {', '.join(ARGUMENTS)}, by those names."
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise InputError(f"The function for {key} has no signature. {advice}") from None
        arguments: list[str] = []
        for parameter in parameters:
            if parameter.name in ARGUMENTS and parameter.kind is not parameter.POSITIONAL_ONLY:
                arguments.append(parameter.name)
            elif (
                parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
            ):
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
    """Where a saved scenario had a function. Only its name was stored, never its code."""

    key: str
    name: str
    each_frame: bool = False

    def values(self, moment: Moment) -> Floats:
        raise LostFunctionError(
            f"{self.key} came from the Python function {self.name}, and functions are not saved. "
            f"Give it again: cran_opt.scenario(saved, {{{self.key.split('[')[0]!r}: ...}})."
        )

    def bounds(self, slots: int) -> None:
        return None
