"""Array types, and the checks that turn users' numbers into read-only arrays."""

from numbers import Integral
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.errors import InputError

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def is_integer(value: Any, least: float = -np.inf, most: float = np.inf) -> bool:
    """Whether it is an integer of Python's or NumPy's, not a boolean, from `least` to `most`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        return False
    return bool(least <= int(value) <= most)


def numbers(name: str, value: Any, dtype: type = float, infinite: bool = False) -> NDArray[Any]:
    """A read-only copy of `value`, which must be numbers: no NaN, and +inf only if allowed."""
    try:
        given = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths. Make them equal.") from None
    if given.dtype.kind not in ("biufc" if dtype is complex else "biuf"):
        kind = "numbers" if dtype is complex else "real numbers"
        raise InputError(f"{name} must hold {kind}, not {value!r:.60}.")
    array: NDArray[Any] = np.array(given, dtype=dtype, order="C")
    good = np.isfinite(array)
    if infinite:
        good |= array == np.inf
    require(name, array, good, "a finite number")
    array.flags.writeable = False
    return array


def one_each(name: str, value: Any, count: int, owner: str, infinite: bool = False) -> Floats:
    """A value for each of `count` owners. One number stands for all."""
    array = numbers(name, value, infinite=infinite)
    if array.shape == (count,):
        return array
    if array.size != 1:
        raise InputError(
            f"{name} has {' × '.join(map(str, array.shape))} values. "
            f"Give one number, or one for each {owner} ({count})."
        )
    array = np.full(count, array.item())
    array.flags.writeable = False
    return array


def require(name: str, array: NDArray[Any], good: Any, rule: str) -> None:
    """Refuse the first entry that is not `good`, by its place, counted from 1."""
    if not good.all():
        place = tuple(np.argwhere(~np.atleast_1d(good))[0])
        entry = f" (entry {', '.join(str(k + 1) for k in place)})" if array.size > 1 else ""
        raise InputError(f"{name}{entry} is {np.atleast_1d(array)[place]}, but must be {rule}.")


def dot(one: Floats, other: Floats) -> float:
    """Of short vectors. NumPy's would let go of the GIL, and wait far longer to get it back."""
    return sum(map(mul, one.tolist(), other.tolist()))
