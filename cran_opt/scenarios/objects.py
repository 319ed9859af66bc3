"""Overrides from Python, turned into what a TOML file could hold."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from cran_opt.scenarios.fields import spelt
from cran_opt.scenarios.inputs import Inputs
from cran_opt.scenarios.limits import MAX_NESTING, MAX_VALUES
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
        size = len(value) if isinstance(value, list | tuple | range) else 1
        if (value.size if isinstance(value, np.ndarray) else size) > MAX_VALUES:
            raise InputError(f"{name} has too many values. The limit is {MAX_VALUES:,}.")
        if isinstance(value, np.ndarray | np.generic):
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
