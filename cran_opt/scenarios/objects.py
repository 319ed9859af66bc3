"""Overrides from Python, turned into what a TOML file could hold."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from cran_opt.scenarios.fields import spelt
from cran_opt.scenarios.inputs import Inputs
from cran_opt.scenarios.limits import MAX_NESTING, MAX_SLOTS
from formulations.arrays import numbers
from formulations.case import Constraint
from formulations.errors import InputError


def as_layer(overrides: Mapping[str, Any], inputs: Inputs) -> dict[str, Any]:
    """Overrides with their data moved to `inputs`. Functions stay as they are."""
    series: dict[str, Any] = {}

    def convert(value: Any, key: tuple[str, ...]) -> Any:
        name = ".".join(key)
        if len(key) > MAX_NESTING:
            raise InputError(f"{name:.60} is nested more than {MAX_NESTING} deep.")
        if _is_pandas_series(value):
            entry = {"file": inputs.refer(value, *_pandas_contents(value))}
            if key[0] == "series":
                return entry["file"] if key[-1] == "file" else entry
            series[f"series.{'_'.join(key)}"] = entry
            return "_".join(key)
        if isinstance(value, Constraint):
            matrix = inputs.refer(value.matrix, value.matrix)
            table = {"name": value.name, "matrix": matrix, "bound_w": value.bound}
            return [table] if key == ("constraints",) else table
        is_array = key == ("channel", "file") and isinstance(value, np.ndarray | list)
        if is_array or (key[-1] == "matrix" and isinstance(value, np.ndarray)):
            array = numbers(name, value, complex)
            return inputs.refer(array, array)
        if isinstance(value, np.ndarray | np.generic):
            if value.size > MAX_SLOTS:
                raise InputError(f"{name} has {value.size:,} values. The limit is {MAX_SLOTS:,}.")
            return value.tolist()
        if isinstance(value, Mapping):
            return {part: convert(entry, (*key, *_parts(part))) for part, entry in value.items()}
        if isinstance(value, list | tuple | range):
            return [convert(entry, (*key, str(place))) for place, entry in enumerate(value, 1)]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {**{key: convert(value, _parts(key)) for key, value in overrides.items()}, **series}


def _parts(key: Any) -> tuple[str, ...]:
    return tuple(map(spelt, str(key).split(".")))


def _is_pandas_series(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series)


def _pandas_contents(series: Any) -> list[Any]:
    rows = sys.modules["pandas"].util.hash_pandas_object(series).to_numpy()
    return [rows, np.array([str(series.name), str(series.index.dtype), repr(series.attrs)])]


def function_note(function: Callable[..., Any]) -> dict[str, str]:
    """A function's name, and a digest that changes with its code and the values that it reads."""
    digest = hashlib.sha256()
    for part in _contents(function, seen=[]):
        digest.update(part)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return {"function": name, "digest": digest.hexdigest()[:16]}


def _contents(value: Any, seen: list[Any]) -> Iterator[bytes]:
    """A value as bytes. A pickle would hold a function's path, or no more than its name."""
    parts: list[Any]
    if isinstance(value, FunctionType):
        if value in seen:
            return
        seen.append(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        read = [value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__]
        # Helpers beside the function are followed. Libraries are not.
        own = [v for v in read if not callable(v) or _module(v) == value.__module__]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, cells, own]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    elif isinstance(value, functools.partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, MethodType):
        parts = [value.__func__, getattr(value.__self__, "__dict__", None)]
    elif isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, list | tuple):
        parts = list(value)
    elif isinstance(value, set | frozenset):
        parts = sorted(map(repr, value))
    elif callable(value) and isinstance(value.__call__, MethodType):
        parts = [value.__call__]
    else:
        yield _bytes(value)
        return
    for part in parts:
        yield from _contents(part, seen)


def _module(value: Any) -> str | None:
    return getattr(value, "__module__", None)


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]


def _bytes(value: Any) -> bytes:
    if isinstance(value, ModuleType | type):
        return value.__name__.encode()
    try:
        return cloudpickle.dumps(value, protocol=4)
    except Exception:  # an open file or a lock has no contents to compare
        return type(value).__name__.encode()
