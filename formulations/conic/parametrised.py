"""A cvxpy problem whose numbers are all parameters, and the cache of compiled ones."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import cvxpy as cp
import numpy as np

from formulations.arrays import Floats

Values = dict[str, Floats]
"""The numbers that fill a program's parameters, by name."""
Parameters = dict[str, cp.Parameter]
Shapes = tuple[tuple[str, tuple[int, ...]], ...]

CACHED_PROGRAMS = 16


class _Stopwatch:
    seconds = 0.0

    @contextmanager
    def running(self, counts: bool = True) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += counts * (time.perf_counter() - start)


COMPILING = _Stopwatch()


def seconds_compiling() -> float:
    """This process's time in building and compiling programs, which a comparison shows apart."""
    return COMPILING.seconds


class ParametrisedProgram:
    """A subclass builds `problem` from `data`, and names its constraints in `families`."""

    problem: cp.Problem
    families: dict[str, cp.Constraint]

    def __init__(self, shapes: Shapes, sizes: tuple[int, ...]) -> None:
        self.data: Parameters = {name: cp.Parameter(shape, name) for name, shape in shapes}
        self.sizes = sizes

    def fill(self, values: Values) -> None:
        """Set the parameters named in `values`."""
        for name in values.keys() & self.data.keys():
            self.data[name].value = values[name]

    def multipliers(self) -> Values:
        """Each family's multipliers at the last solve."""
        return {name: np.ravel(each.dual_value) for name, each in self.families.items()}


P = TypeVar("P", bound=ParametrisedProgram)


def shapes_of(values: Values) -> Shapes:
    """The parameters that `values` needs. A family with no members gets none."""
    return tuple((name, value.shape) for name, value in values.items() if value.size)


def compiled(form: type[P], solver: str, values: Values, sizes: tuple[int, ...]) -> P:
    """The program of this shape, filled with `values`. Each thread has its own."""
    program: P = _built(form, solver, threading.get_ident(), shapes_of(values), sizes)  # type: ignore[arg-type]
    program.fill(values)
    return program


@lru_cache(maxsize=CACHED_PROGRAMS)
def _built(form: Any, solver: str, thread: int, shapes: Shapes, sizes: tuple[int, ...]) -> Any:
    with COMPILING.running():
        return form(shapes, sizes)
