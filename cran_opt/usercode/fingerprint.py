"""Tell whether a user's object or function is the one that an earlier process was given.

A pickle's bytes differ from process to process, so this reads the values and the code instead.
"""

import hashlib
import logging
import re
import types
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)


def fingerprint(value: object) -> str:
    """A hash of an object's attributes and its class's methods, or of a function's code."""
    return hashlib.sha256("\0".join(_parts(value)).encode()).hexdigest()[:16]


def _parts(value: Any) -> Iterator[str]:
    seen: dict[int, Any] = {}  # it keeps each object alive, so that no id is used twice
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        elif isinstance(value, tuple | frozenset) or id(value) not in seen:
            seen[id(value)] = value
            children = _children(value)
            yield f"{type(value).__name__} of {len(children)}"
            stack += children


def _children(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type):
        return [value.__name__, *map(_own_attributes, value.__mro__[:-1])]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, logging.Logger):  # it leads to every other logger in the process
        return [value.name]
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if hasattr(value, "__array__"):  # such as a pandas table, whose insides hold caches
        array = np.asarray(value)
        return [*map(repr, array.ravel())] if array.dtype.hasobject else [array]
    if hasattr(value, "__dict__"):
        return [type(value), vars(value)]
    return [re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))]


def _own_attributes(cls: type) -> dict[str, Any]:
    """Python's own entries are left out: pickling, for one, adds to them."""
    return {
        name: value
        for name, value in vars(cls).items()
        if isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))
    }


def _function_parts(function: types.FunctionType) -> list[Any]:
    """Its code and the values that it reads. Helpers beside it are followed; libraries are not."""
    code, scope = function.__code__, function.__globals__
    read = [scope[name] for name in _names(code) if name in scope]
    own = [
        value
        for value in read
        if not callable(value) or getattr(value, "__module__", None) == function.__module__
    ]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return [code, function.__defaults__, function.__kwdefaults__, closure, own]


def _names(code: types.CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]
