"""Case files: one subproblem as JSON, in watts and linear ratios."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from cran_opt.files.atomic import write_text
from cran_opt.files.folder import Format
from cran_opt.files.ownership import require_replaceable
from cran_opt.files.text import PathLike, parse_json, read_text, require_size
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
_OPTIONAL = {
    "energy",
    "information.error_variance",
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
    text = read_text(path, MAX_BYTES, "case file")
    try:
        return _case(parse_json(text))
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
        _upgraded(parse_json(read_text(file, MAX_BYTES, "case file")))
    except InputError:
        return False
    return True


def _case(document: Any) -> Case:
    sections = dict.fromkeys(key.partition(".")[0] for key in _KEYS.values())
    given = _entries(_upgraded(document), "", ["format", *sections])
    for section in sections:
        names = [key.partition(".")[2] for key in _KEYS.values() if key.startswith(f"{section}.")]
        if names and section in given:
            entries = _entries(given[section], section, names)
            given.update({f"{section}.{name}": value for name, value in entries.items()})
    arguments = {name: _argument(key, given[key]) for name, key in _KEYS.items() if key in given}
    try:
        return Case(**arguments)
    except InputError as error:
        # A message of `Case` starts with its argument's name, or with two joined by "and".
        names_first = r"^\w+|(?<=^channel and )\w+"
        message = re.sub(names_first, lambda word: _KEYS.get(word[0], word[0]), str(error))
        raise InputError(message) from None


def _upgraded(document: Any) -> Any:
    entries = document.items() if isinstance(document, dict) else ()
    stated = next((value for key, value in entries if key.strip().lower() == "format"), None)
    if stated is None:
        raise InputError(f'A case file is a JSON object with the key "format": "{FORMAT}".')
    return FORMAT.upgraded(document, stated)


def _entries(table: Any, place: str, names: Iterable[str]) -> dict[str, Any]:
    """An object's entries by their proper names, less the nulls. None is unknown or missing."""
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
            entries[name] = math.inf  # it must be stated, but null is no limit
        if entries.get(name) is None and key not in _OPTIONAL:
            raise InputError(f"The key {key} is missing, or null. Give it a value.")
    return {name: value for name, value in entries.items() if value is not None}


def _unknown_key(typed: str, place: str, names: Iterable[str]) -> str:
    homes = [key for key in _KEYS.values() if key.rpartition(".")[2] == typed.lower()]
    advice = f"It belongs at {' or '.join(homes)}." if homes else suggest(typed, names)
    if typed.lower().endswith(("_db", "_dbm")):
        advice += " Convert the value too: a case file is in watts and linear ratios."
    return f"Unknown key {typed!r}{f' in {place}' if place else ''}. {advice}"


def _argument(key: str, value: Any) -> Any:
    if key.endswith("channel"):
        return _complex_matrix(key, value)
    if key not in ("constraints", "flows"):
        return _numbers(key, value)
    make, most = (_flow, MAX_FLOWS) if key == "flows" else (_constraint, MAX_CONSTRAINTS)
    listed, made = value if isinstance(value, list) else [value], []
    if len(listed) > most:
        raise InputError(f"{key} has {len(listed)} entries. The limit is {most}.")
    for place, table in enumerate(listed, 1):
        try:
            made.append(make(table))
        except InputError as error:
            raise InputError(f"In {key.removesuffix('s')} {place}: {error}") from None
    return made


def _constraint(table: Any) -> Any:
    entries = _entries(table, "constraints", ["matrix", "bound", "name"])
    entries["matrix"] = _complex_matrix("constraints.matrix", entries["matrix"])
    entries["bound"] = _numbers("constraints.bound", entries["bound"])
    return Constraint(**entries)


def _flow(table: Any) -> Any:
    entries = _entries(table, "flows", [field.name for field in fields(Flow)])
    for name, value in entries.items():
        number = one_each(name, _numbers(name, value), 1, "flow", name == "max_w").item()
        entries[name] = number
        if name in ("source", "sink") and number.is_integer():
            entries[name] = int(number)
    return Flow(**entries)


def _complex_matrix(key: str, table: Any) -> Complexes:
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
    """A number, a list or a matrix. A number may be in quotes."""
    is_limit = key in ("rrh.fronthaul_bps_hz", "grid_cap_w", "max_w")

    def plain(item: Any, depth: int) -> Any:
        if isinstance(item, list):
            if depth == 2:
                raise InputError(f"{key} is nested too deeply. The limit is a list of lists.")
            if len(item) > MAX_ANTENNAS:
                raise InputError(f"{key} has a list of {len(item)}. The limit is {MAX_ANTENNAS}.")
            return [entry if type(entry) is float else plain(entry, depth + 1) for entry in item]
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

    return numbers(key, plain(value, 0), infinite=is_limit)


def _document(case: Case) -> dict[str, Any]:
    document: dict[str, Any] = {"format": str(FORMAT)}
    for name, key in _KEYS.items():
        section, _, last = key.rpartition(".")
        table = document.setdefault(section, {}) if section else document
        if (value := getattr(case, name)) is not None:
            table[last] = _plain(value)
    unused = {
        "energy": len(case.energy_channel) == 0,
        "grid_cap_w": math.isinf(case.grid_cap_w),
        "allowed_links": case.allowed_links.all(),
        "constraints": not case.constraints,
        "flows": not case.flows,
    }
    return {key: value for key, value in document.items() if not unused.get(key)}


def _plain(value: Any) -> Any:
    """A field of a case as JSON's own types. JSON has no infinity, so no limit is null."""
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, Constraint):
        return {"name": value.name, "matrix": _plain(value.matrix), "bound": value.bound}
    if isinstance(value, Flow):
        return vars(value) | {"max_w": _plain(value.max_w)}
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
