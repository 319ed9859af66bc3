"""Digests of code. One that changes shows that code may act otherwise, and never that it does.

So no stored run is accepted or refused by a digest. It only sets how much of a run is solved
again to find out, and tells one scenario's functions from another's.
"""

import copyreg
import dis
import hashlib
import logging
import threading
import types
import uuid
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cran_opt.usercode.origin import is_users_file, is_users_module

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_BEHIND_A_RUN = (
    "formulations/**/*.py",
    "bandit/[!_]*.py",  # the linter of that name may add an __init__.py
    *(f"cran_opt/{unit}/*.py" for unit in ("policies", "scenarios", "series", "engine")),
    *(f"cran_opt/{unit}/*.py" for unit in ("hindsight", "runs", "world")),
    "cran_opt/catalogue.py",
    "cran_opt/policy_lookup.py",
    "cran_opt/files/array_files.py",
    "cran_opt/files/channel_files.py",
    "cran_opt/results/tables.py",
)


@cache
def source_digest() -> str:
    """Of our own files that decide a run's tables. People edit them in their clones."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for pattern in _BEHIND_A_RUN:
        for file in sorted(root.glob(pattern), key=Path.as_posix):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def fingerprint(value: object) -> str:
    """Of an object's values and code, with all that it reaches in the user's files.

    Libraries count by name. Comments and docstrings do not count. A pickle's bytes would not do,
    since they differ from process to process. An object whose state cannot be seen may have
    changed, so it gives another digest every time.
    """
    parts, stack = [], [value]
    seen: dict[int, Any] = {}  # it keeps each object alive, so that no id is used twice
    while stack:
        value = stack.pop()
        if isinstance(value, _PLAIN):
            parts.append(repr(value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            parts.append(f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}")
        elif isinstance(value, tuple | frozenset) or id(value) not in seen:
            seen[id(value)] = value
            children = _children(value)
            parts.append(f"{type(value).__name__} of {len(children)}")
            stack += children
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def _children(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, types.FunctionType | type) and not is_users_module(value.__module__):
        return [value.__qualname__, getattr(value, "__wrapped__", None)]
    if isinstance(value, types.CodeType):
        return _instructions(value)
    if isinstance(value, types.FunctionType):
        defaults = [value.__defaults__, value.__kwdefaults__]
        return [value.__code__, defaults, _closure(value), list(_reached(value))]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type):
        return [value.__name__, value.__bases__, _own_attributes(value)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, logging.Logger):  # it leads to every other logger in the process
        return [value.name]
    if value is np.random.mtrand._rand:  # the global generator, which SciPy's distributions hold
        return []
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if hasattr(type(value), "__array__"):  # such as a pandas table, whose insides hold caches
        array = np.asarray(value.detach().cpu() if hasattr(type(value), "detach") else value)
        return [*map(repr, array.ravel())] if array.dtype.hasobject else [array]
    if type(value).__module__.partition(".")[0] in ("cran_opt", "formulations"):
        # A scenario or a case is its values, whatever it has cached.
        fields = getattr(value, "__dict__", {})
        fields = {key: each for key, each in fields.items() if not key.startswith("_")}
        return [value.fingerprint() if hasattr(value, "fingerprint") else fields]
    if isinstance(value, weakref.ref):
        return [value()]
    if isinstance(value, _LOCKS):  # they cannot be pickled, but hold no values
        return []
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return [value.py_func]  # the rest is the compiler
    attributes = {}
    if isinstance(getattr(value, "__dict__", None), dict):  # its pickle may leave some out
        attributes = {key: each for key, each in vars(value).items() if key != "__doc__"}
    return [type(value), attributes, _pickled_state(value)]


def _pickled_state(value: Any) -> Any:
    """What pickle would store. Nothing else shows the inside of an extension type."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        state = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # each library refuses with an error of its own
        return uuid.uuid4().hex
    if isinstance(state, str):  # the name of a global
        return state
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _instructions(code: types.CodeType) -> list[Any]:
    """Each with its constant or its name. No instruction loads a function's docstring."""
    return [
        (step.opname, code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval)
        for step in dis.get_instructions(code)
    ]


def _own_attributes(cls: type) -> dict[str, Any]:
    """Python's own entries are left out: pickling, and reading annotations, change them."""
    return {
        name: value
        for name, value in vars(cls).items()
        if (isinstance(value, types.FunctionType) and name != "__annotate_func__")
        or not name.startswith(("__", "_abc_"))
    }


def _closure(function: types.FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not yet assigned
            values.append(cell.cell_contents)
    return values


def _reached(function: types.FunctionType) -> Iterator[Any]:
    """Every global that a function reads, and what it may take from the user's modules."""
    names = _names(function.__code__)
    modules = [*_imported(function), *_closure(function)]
    scopes = [vars(each) for each in modules if _is_users(each)] + [function.__globals__]
    for scope in scopes:  # it grows, for package.module.name
        for value in (scope[name] for name in names if name in scope and name[:2] != "__"):
            if _is_users(value) and not any(vars(value) is each for each in scopes):
                scopes.append(vars(value))
            yield value


def _is_users(module: Any) -> bool:
    return isinstance(module, types.ModuleType) and is_users_module(module.__name__)


def _imported(function: types.FunctionType) -> Iterator[types.ModuleType]:
    """The user's modules that a function imports in its body. No library is imported for this."""
    for code in _nested(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                with suppress(Exception):  # the function meets that error too, when it runs
                    spec: Any = find_spec(step.argval.partition(".")[0])
                    if is_users_file(spec.origin or spec.submodule_search_locations[0]):
                        yield import_module(step.argval)


def _names(code: types.CodeType) -> list[str]:
    return [name for each in _nested(code) for name in each.co_names]


def _nested(code: types.CodeType) -> list[types.CodeType]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [code, *(each for nested in inner for each in _nested(nested))]
