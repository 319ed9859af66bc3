"""Find the tables in a JSON document: records, rows, columns, or values keyed by time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from cran_opt.files.text import parse_json
from cran_opt.series.table import MAX_COLUMNS, Table, column_of, kind_of, require_rows
from formulations.errors import InputError

MAX_DEPTH = 8

Columns = dict[str, list[Any]]


def read_json(text: str) -> dict[str, Table]:
    """Each table in JSON or JSON Lines, by its dotted path."""
    lines = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text)
    if lines:
        text = "[" + re.sub(r"\}[ \t]*\n(?=\s*\{)", "},\n", text) + "]"
    if "\\ud" in text or "\\uD" in text:  # half of a surrogate pair is not text
        text = re.sub(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", "?", text)
    document = parse_json(text)
    notes = list(_legend(document, MAX_DEPTH))
    tables = {path: replace(table, notes=notes) for path, table in _tables(document, (), {})}
    if not tables:
        raise InputError(
            f"No table was found in the first {MAX_DEPTH} levels of this JSON. "
            'Give records such as [{"time": "2024-01-01T00:00Z", "price": 1.5}, ...].'
        )
    return tables


def _legend(node: Any, depth: int) -> Iterator[str]:
    """Each unit that is stated apart from its column, as in `"P": {"units": "W"}`."""
    for name, child in islice(node.items(), MAX_COLUMNS) if isinstance(node, dict) else ():
        if depth and isinstance(child, dict):
            yield from (f"{name}: {child[key]}" for key in ("unit", "units") if key in child)
            yield from _legend(child, depth - 1)


def _tables(node: Any, path: tuple[str, ...], units: dict[str, Any]) -> Iterator[tuple[str, Table]]:
    if len(path) > MAX_DEPTH or not isinstance(node, dict | list) or not node:
        return
    if columns := _columns(node):
        yield ".".join(path) or "top", _table(columns, units)
        if isinstance(node, dict):
            return
    children = node.items() if isinstance(node, dict) else enumerate(node[:50], 1)
    for key, child in children:
        # A table's units often lie beside it: "hourly_units" for "hourly".
        beside = node.get(f"{key}_units", node.get("units")) if isinstance(node, dict) else None
        yield from _tables(child, (*path, str(key)), beside if isinstance(beside, dict) else {})


def _columns(node: dict[str, Any] | list[Any]) -> Columns | None:
    if isinstance(node, list):
        if len(node) > 1 and all(isinstance(item, dict) for item in node):
            return _from_records(node)
        return _from_rows(node, None)
    if isinstance(node.get("columns"), list) and (rows := _from_rows(node.get("data"), node)):
        return rows
    if _is_keyed_by_time(node):
        records = [item if isinstance(item, dict) else {"value": item} for item in node.values()]
        return _from_records(records) | {"time": list(node)}
    if all(isinstance(item, dict) and _is_keyed_by_row(item) for item in node.values()):
        require_rows(sum(map(len, node.values())) // len(node), len(node))
        keys = list(dict.fromkeys(key for item in node.values() for key in item))
        require_rows(len(keys), len(node))
        index = {"time": keys} if _is_keyed_by_time(dict.fromkeys(keys)) else {}
        return index | {name: [item.get(key) for key in keys] for name, item in node.items()}
    lists = {name: item for name, item in node.items() if _is_flat(item) and len(item) > 1}
    longest = max(map(len, lists.values()), default=0)
    columns = {name: item for name, item in lists.items() if len(item) == longest}
    return columns if len(columns) > 1 else None


def _is_flat(item: Any) -> bool:
    return isinstance(item, list) and not any(isinstance(cell, dict | list) for cell in item)


def _is_keyed_by_time(node: dict[str, Any]) -> bool:
    return all(
        kind_of(key) == "date" or (key.isdigit() and len(key) >= 8) for key in islice(node, 20)
    )


def _is_keyed_by_row(node: dict[str, Any]) -> bool:
    return len(node) > 1 and (_is_keyed_by_time(node) or all(map(str.isdigit, node)))


def _from_rows(rows: Any, split: dict[str, Any] | None) -> Columns | None:
    """Rows as lists. `split` is the object around them, as pandas writes it, with their names."""
    if not isinstance(rows, list) or len(rows) < 2 or not all(map(_is_flat, rows)):
        return None
    names = split["columns"] if split else []
    if not names and all(isinstance(cell, str) and kind_of(cell) == "text" for cell in rows[0]):
        names, rows = rows[0], rows[1:]
    names = [str(name) for name in names] or [f"column {k + 1}" for k in range(len(rows[0]))]
    if len(set(names)) < len(names) or any(len(row) != len(names) for row in rows):
        return None
    index = split.get("index") if split else None
    columns = {"index": index} if index and _is_flat(index) and len(index) == len(rows) else {}
    return columns | dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _from_records(records: list[dict[str, Any]]) -> Columns:
    flat = [dict(_flattened(record, "", 0)) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    require_rows(len(flat), len(names))
    return {name: [record.get(name) for record in flat] for name in names}


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, list) and len(value) == 1 and _is_flat(value):
            yield prefix + key, value[0]
        elif isinstance(value, dict | list):
            yield prefix + key, "[a list]"
        else:
            yield prefix + key, value


def _table(columns: Columns, units: dict[str, Any]) -> Table:
    count = len(next(iter(columns.values())))
    require_rows(count, len(columns))
    built = [
        column_of(name, cells, (str(units[name]),) if name in units else ())
        for name, cells in columns.items()
    ]
    return Table(built, np.arange(1, count + 1), "record")
