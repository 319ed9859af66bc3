"""Case files: one frame's beamforming problem as JSON, in watts and linear ratios.

`_KEYS` maps each argument of `Case` to its key in the file, for reading and for writing. This file
checks the keys, and that values are numbers. `Case` checks their sizes and ranges. The checks do
not use pydantic, since importing it takes about as long as all the rest of reading a case.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from cran_opt.files.atomic import write_text
from cran_opt.files.folder import Format
from cran_opt.files.ownership import require_replaceable
from cran_opt.files.text import PathLike, parse_json, read_bytes, require_size
from formulations.arrays import Complexes, Floats, numbers, one_each
from formulations.errors import InputError, suggest
from formulations.problem.case import (
    MAX_ANTENNAS,
    MAX_CONSTRAINTS,
    MAX_FLOWS,
    Case,
    Constraint,
    Flow,
)

FORMAT = Format("case")
MAX_BYTES = 64 * 2**20

# Each argument of `Case`, and its key in a file.
_KEYS = {
    "antennas": "antennas",
    "channel": "information.channel",
    "noise_w": "information.noise_w",
    "sinr": "information.sinr",
    "error_variance": "information.error_variance",
    "miss_probability": "information.miss_probability",
    "energy_channel": "energy.channel",
    "min_harvest_w": "energy.min_harvest_w",
    "harvest_efficiency": "energy.efficiency",
    "circuit_w": "rrh.circuit_w",
    "sleep_w": "rrh.sleep_w",
    "max_transmit_w": "rrh.max_transmit_w",
    "renewable_w": "rrh.renewable_w",
    "ahead_w": "rrh.ahead_w",
    "amplifier_efficiency": "rrh.amplifier_efficiency",
    "fronthaul_bps_hz": "rrh.fronthaul_bps_hz",
    "price_renewable": "prices.renewable",
    "price_ahead": "prices.ahead",
    "price_spot": "prices.spot",
    "price_sell": "prices.sell",
    "grid_cap_w": "grid_cap_w",
    "allowed_links": "allowed_links",
    "constraints": "constraints",
    "flows": "flows",
}
# The keys that may be left out, or be null.
_OPTIONAL = {
    "energy",
    "information.error_variance",
    "information.miss_probability",
    "rrh.sleep_w",
    "rrh.amplifier_efficiency",
    "rrh.fronthaul_bps_hz",
    "grid_cap_w",
    "allowed_links",
    "constraints",
    "constraints.name",
    "flows",
    *(f"flows.{name}" for name in ("source", "sink", "min_w", "efficiency", "price")),
}


def read_case(path: PathLike) -> Case:
    """Read a case from a JSON file. `write_case` is the exact inverse."""
    data = read_bytes(path, MAX_BYTES, "case file")
    try:
        return _read_document(parse_json(data))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_case(case: Case, path: PathLike) -> None:
    """Write a case as JSON. An existing file is replaced only if it is a case file."""
    if not isinstance(case, Case):
        raise InputError(f"write_case takes a Case and then a path, not {case!r:.60}.")
    file = Path(os.path.expanduser(path))
    require_replaceable(file, _is_case_file, "exists and is not a case file", "choose another name")
    text = _layout(_document(case)) + "\n"
    require_size(len(text), MAX_BYTES, path, "case file")
    write_text(file, text)


def _is_case_file(file: Path) -> bool:
    if file.stat().st_size == 0:  # as `tempfile` makes them: there is nothing to lose
        return True
    try:
        _upgraded(parse_json(read_bytes(file, MAX_BYTES, "case file")))
    except InputError:
        return False
    return True


def _read_document(document: Any) -> Case:
    given = _by_dotted_key(_upgraded(document))
    arguments = {name: _argument(key, given[key]) for name, key in _KEYS.items() if key in given}
    try:
        return Case(**arguments)
    except InputError as error:
        # A message of `Case` starts with its argument's name, or with two joined by "and".
        # The user needs the keys of the file in their place.
        leading_names = r"^\w+|(?<=^channel and )\w+"
        message = re.sub(leading_names, lambda name: _KEYS.get(name[0], name[0]), str(error))
        raise InputError(message) from None


def _by_dotted_key(document: Any) -> dict[str, Any]:
    """The file's values under keys such as "rrh.circuit_w", once the keys are checked."""
    inner_keys: dict[str, list[str]] = {}
    for key in _KEYS.values():
        outer, _, inner = key.partition(".")
        inner_keys.setdefault(outer, [])
        if inner:
            inner_keys[outer].append(inner)
    given = _entries(document, "", ["format", *inner_keys])
    for outer, names in inner_keys.items():
        if names and outer in given:
            for name, value in _entries(given[outer], outer, names).items():
                given[f"{outer}.{name}"] = value
    return given


def _upgraded(document: Any) -> Any:
    """The document in the current version of the format, which it must state."""
    if isinstance(document, dict):
        for key, stated in document.items():
            if key.strip().lower() == "format" and stated is not None:
                return FORMAT.upgraded(document, stated)
    raise InputError(f'A case file is a JSON object with the key "format": "{FORMAT}".')


def _entries(table: Any, place: str, names: Iterable[str]) -> dict[str, Any]:
    """The entries of the JSON object at the dotted key `place`, without those that are null.

    `names` are the keys that it may have, in any letter case. An unknown key is refused, and so is
    a missing one that is not optional.
    """
    keys = {name: f"{place}.{name}" if place else name for name in names}
    if not isinstance(table, dict):
        raise InputError(f"{place} must be an object with the keys {', '.join(keys)}.")
    entries: dict[str, Any] = {}
    for typed, value in table.items():
        name = re.sub(r"[- ]", "_", typed.strip().lower())
        if name not in keys:
            raise InputError(_unknown_key(typed[:60], place, keys))
        if name in entries:
            raise InputError(f"The key {keys[name]} is given twice. Keep one.")
        entries[name] = value
    for name, key in keys.items():
        if key == "flows.max_w" and entries.get(name, 0) is None:
            entries[name] = math.inf  # the key is required, and null means an infinite limit
        if entries.get(name) is None and key not in _OPTIONAL:
            raise InputError(f"The key {key} is missing, or null. Give it a value.")
    return {name: value for name, value in entries.items() if value is not None}


def _unknown_key(typed: str, place: str, names: Iterable[str]) -> str:
    homes = [key for key in _KEYS.values() if key.rpartition(".")[2] == typed.lower()]
    advice = f"It belongs at {' or '.join(homes)}." if homes else suggest(typed, names)
    if typed.lower().endswith(("_db", "_dbm")):
        advice += " Convert the value too: a case file is in watts and linear ratios."
    where = f" in {place}" if place else ""
    return f"Unknown key {typed!r}{where}. {advice}"


def _argument(key: str, value: Any) -> Any:
    """The value of a key, as `Case` takes it."""
    if key.endswith("channel"):
        return _complex_matrix(key, value)
    if key == "constraints":
        return _objects(key, value, _constraint, MAX_CONSTRAINTS)
    if key == "flows":
        return _objects(key, value, _flow, MAX_FLOWS)
    return _numbers(key, value)


def _objects(key: str, value: Any, read: Callable[[Any], Any], limit: int) -> list[Any]:
    """Read each of a list of JSON objects. A single object stands for a list of one."""
    tables = value if isinstance(value, list) else [value]
    if len(tables) > limit:
        raise InputError(f"{key} has {len(tables)} entries. The limit is {limit}.")
    objects = []
    for position, table in enumerate(tables, 1):
        try:
            objects.append(read(table))
        except InputError as error:
            raise InputError(f"In {key.removesuffix('s')} {position}: {error}") from None
    return objects


def _constraint(table: Any) -> Constraint:
    entries = _entries(table, "constraints", ["matrix", "bound", "name"])
    entries["matrix"] = _complex_matrix("constraints.matrix", entries["matrix"])
    entries["bound"] = _numbers("constraints.bound", entries["bound"])
    return Constraint(**entries)


def _flow(table: Any) -> Flow:
    entries = _entries(table, "flows", [field.name for field in fields(Flow)])
    for name, value in entries.items():
        number = one_each(name, _numbers(name, value), 1, "flow", name == "max_w").item()
        entries[name] = number
        if name in ("source", "sink") and number.is_integer():
            entries[name] = int(number)
    return Flow(**entries)


def _complex_matrix(key: str, table: Any) -> Complexes:
    """A matrix from its parts `re` and `im`, either of which may be one number for all."""
    parts = _entries(table, key, ["re", "im"])
    real, imaginary = (_numbers(f"{key}.{part}", parts[part]) for part in ("re", "im"))
    if real.shape != imaginary.shape and real.ndim and imaginary.ndim:
        raise InputError(
            f"{key}.re has shape {real.shape} and {key}.im has {imaginary.shape}. Make them equal."
        )
    matrix = np.empty(real.shape or imaginary.shape, complex)
    matrix.real, matrix.imag = real, imaginary
    return np.atleast_2d(matrix) if matrix.size else matrix


def _numbers(key: str, value: Any) -> Floats:
    """Read a number, a list or a matrix. A number may be in quotes, and a limit may be null."""
    is_limit = key in ("rrh.fronthaul_bps_hz", "grid_cap_w", "max_w")

    def floats(item: Any, depth: int) -> Any:
        if isinstance(item, list):
            if depth == 2:
                raise InputError(f"{key} is nested too deeply. The limit is a list of lists.")
            if len(item) > MAX_ANTENNAS:
                raise InputError(f"{key} has a list of {len(item)}. The limit is {MAX_ANTENNAS}.")
            return [entry if type(entry) is float else floats(entry, depth + 1) for entry in item]
        if item is None and is_limit:
            return math.inf
        if type(item) in (float, str) or (type(item) is bool and key == "allowed_links"):
            try:
                return float(item)
            except ValueError:
                pass
        raise InputError(
            f"{key} holds {json.dumps(item, ensure_ascii=False):.60}, which is not a number. "
            "Write numbers like 0.5 or 1e-9, with no unit."
        )

    return numbers(key, floats(value, 0), infinite=is_limit)


def _document(case: Case) -> dict[str, Any]:
    """The JSON object for a case, without the optional parts that it does not use."""
    document: dict[str, Any] = {"format": str(FORMAT)}
    for name, key in _KEYS.items():
        section, _, last = key.rpartition(".")
        table = document.setdefault(section, {}) if section else document
        value = getattr(case, name)
        if value is not None:
            table[last] = _as_json(value)
    unused = {
        "energy": len(case.energy_channel) == 0,
        "grid_cap_w": math.isinf(case.grid_cap_w),
        "allowed_links": case.allowed_links.all(),
        "constraints": not case.constraints,
        "flows": not case.flows,
    }
    return {key: value for key, value in document.items() if not unused.get(key)}


def _as_json(value: Any) -> Any:
    """A field of a case as JSON's own types. An infinite limit is written as null."""
    if isinstance(value, tuple):
        return list(map(_as_json, value))
    if isinstance(value, Constraint):
        return {"name": value.name, "matrix": _as_json(value.matrix), "bound": value.bound}
    if isinstance(value, Flow):
        return vars(value) | {"max_w": _as_json(value.max_w)}
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return {"re": array.real.tolist(), "im": array.imag.tolist()}
    if array.dtype.kind == "b":
        return array.astype(int).tolist()
    return np.where(np.isinf(array), np.array(None), array).tolist()


def _layout(value: Any, indent: str = "") -> str:
    """JSON with a line for each key and for each row of a matrix."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f'{inner}"{key}": {_layout(item, inner)}' for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)
