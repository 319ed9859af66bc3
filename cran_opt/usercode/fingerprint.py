"""The fingerprint of a user's object: a digest of its values and of the code that it can reach.

A new fingerprint shows that code may act differently, and never that it does. So no stored run is
accepted or refused by one. It only sets how much of a run is solved again to find out, and tells
one scenario's functions from another's.

A scenario's fingerprint is stored, and includes those of its functions. So a change to what is
digested here, or to its order, gives the stored scenarios that have functions other fingerprints.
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
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from cran_opt.usercode.origin import is_users_file, is_users_module

_SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


def fingerprint(value: object) -> str:
    """A digest of an object's values and code, with all that it reaches in the user's files.

    Libraries count by name. Comments and docstrings do not count. A pickle's bytes would not do,
    since they differ from process to process. An object whose state cannot be seen may have
    changed, so it gives another digest every time.

    The object is taken apart, depth first, until only scalars and arrays of numbers are left.
    """
    texts = []
    stack = [value]
    seen: dict[int, Any] = {}  # it keeps each object alive, so that no id is used twice
    while stack:
        value = stack.pop()
        if isinstance(value, _SCALARS):
            texts.append(repr(value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            texts.append(f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}")
        # An object is opened only once, since it may contain itself. But Python shares equal tuples
        # and frozen sets as it likes, so those are opened every time.
        elif isinstance(value, tuple | frozenset) or id(value) not in seen:
            seen[id(value)] = value
            parts = _parts(value)
            texts.append(f"{type(value).__name__} of {len(parts)}")
            stack += parts
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def _parts(value: Any) -> list[Any]:
    """The objects that decide how this one behaves."""
    # Containers.
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple | deque):
        return list(value)

    # Code. A library's function counts by its name, and by the user's function that it may wrap.
    if isinstance(value, types.FunctionType | type) and not is_users_module(value.__module__):
        return [value.__qualname__, getattr(value, "__wrapped__", None)]
    if isinstance(value, types.CodeType):
        return _instructions(value)
    if isinstance(value, types.FunctionType):
        defaults = [value.__defaults__, value.__kwdefaults__]
        return [value.__code__, defaults, _closure(value), _globals_read(value)]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, type):
        return [value.__name__, value.__bases__, _class_attributes(value)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, types.ModuleType):
        return [value.__name__]

    return _parts_of_instance(value)


def _parts_of_instance(value: Any) -> list[Any]:
    """An instance's class and state, without the parts of that which change by themselves."""
    if isinstance(value, logging.Logger):  # it leads to every other logger in the process
        return [value.name]
    if value is np.random.mtrand._rand:  # the global generator, which SciPy's distributions hold
        return []
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if hasattr(type(value), "__array__"):  # such as a pandas table, whose insides hold caches
        return _array_values(value)
    if type(value).__module__.partition(".")[0] in ("cran_opt", "formulations"):
        # A scenario or a case is its values, whatever it has cached.
        if hasattr(value, "fingerprint"):
            return [value.fingerprint()]
        fields = getattr(value, "__dict__", {})
        return [{name: field for name, field in fields.items() if not name.startswith("_")}]
    if isinstance(value, weakref.ref):
        return [value()]
    if isinstance(value, _LOCKS):  # they cannot be pickled, but hold no values
        return []
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return [value.py_func]  # the rest is the compiler
    attributes = {}
    if isinstance(getattr(value, "__dict__", None), dict):  # its pickle may leave some out
        attributes = {name: each for name, each in vars(value).items() if name != "__doc__"}
    return [type(value), attributes, _pickled_state(value)]


def _array_values(value: Any) -> list[Any]:
    """The entries of anything that NumPy can read as an array."""
    if hasattr(type(value), "detach"):  # a PyTorch tensor, which may have gradients or be on a GPU
        value = value.detach().cpu()
    array = np.asarray(value)
    if array.dtype.hasobject:
        return [repr(entry) for entry in array.ravel()]
    return [array]


def _pickled_state(value: Any) -> Any:
    """What pickle would store. Nothing else shows the inside of an extension type."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        state = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:  # each library refuses with an error of its own
        return uuid.uuid4().hex  # a new text every time, so that the object counts as changed
    if isinstance(state, str):  # the name of a global
        return state
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _instructions(code: types.CodeType) -> list[Any]:
    """Each bytecode instruction, with its constant or name. None of them loads a docstring."""
    instructions = []
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasconst:
            instructions.append((step.opname, code.co_consts[step.arg or 0]))
        else:
            instructions.append((step.opname, step.argval))
    return instructions


def _class_attributes(cls: type) -> dict[str, Any]:
    """A class's methods and values.

    Python's own entries are left out, since pickling and reading annotations change them.
    """
    attributes = {}
    for name, value in vars(cls).items():
        is_method = isinstance(value, types.FunctionType) and name != "__annotate_func__"
        if is_method or not name.startswith(("__", "_abc_")):
            attributes[name] = value
    return attributes


def _closure(function: types.FunctionType) -> list[Any]:
    """The values that a function takes from the functions around it."""
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not yet assigned
            values.append(cell.cell_contents)
    return values


def _globals_read(function: types.FunctionType) -> list[Any]:
    """The value of each name in a function's code, in its globals and in the user's modules."""
    names = [name for code in _with_nested_code(function.__code__) for name in code.co_names]
    modules = [*_imported_in_body(function), *_closure(function)]
    namespaces = [vars(module) for module in modules if _is_a_users_module(module)]
    namespaces.append(function.__globals__)
    values = []
    # The list grows during the loop, so that `package.module.name` is followed to its end.
    for namespace in namespaces:
        for name in names:
            if name not in namespace or name.startswith("__"):
                continue
            value = namespace[name]
            values.append(value)
            if _is_a_users_module(value) and not any(vars(value) is each for each in namespaces):
                namespaces.append(vars(value))
    return values


def _is_a_users_module(value: Any) -> bool:
    return isinstance(value, types.ModuleType) and is_users_module(value.__name__)


def _imported_in_body(function: types.FunctionType) -> Iterator[types.ModuleType]:
    """The user's modules that a function imports in its body. No library is imported for this."""
    for code in _with_nested_code(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                with suppress(Exception):  # the function meets that error too, when it runs
                    spec: Any = find_spec(step.argval.partition(".")[0])
                    if is_users_file(spec.origin or spec.submodule_search_locations[0]):
                        yield import_module(step.argval)


def _with_nested_code(code: types.CodeType) -> list[types.CodeType]:
    """A function's code, and that of every function, class and comprehension inside it."""
    found = [code]
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            found += _with_nested_code(constant)
    return found
