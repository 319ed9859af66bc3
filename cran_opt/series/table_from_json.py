"""Find the tables in a JSON document: records, rows, columns, or values keyed by time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from cran_opt.files.text import parse_json
from cran_opt.series.table import MAX_COLUMNS, Table, column_of, kind_of, require_rows
from cran_opt.series.table_header import HEAD_ROWS
from cran_opt.series.time_columns import has_times
from cran_opt.series.unit_formats import SCALE_KEY
from formulations.errors import InputError

MAX_DEPTH = 8
_LISTED = 50  # how many entries of a list are searched

Columns = dict[str, list[Any]]
Path = tuple[str, ...]  # the keys that lead to a table


def read_json(text: str) -> dict[str, Table]:
    """Each table in JSON or JSON Lines, by its dotted path."""
    lines = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text)
    if lines:
        text = "[" + re.sub(r"\}[ \t]*\n(?=\s*\{)", "},\n", text) + "]"
    if "\\ud" in text or "\\uD" in text:  # half of a surrogate pair is not text
        text = re.sub(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}", "?", text)
    document = parse_json(text)
    tables = dict(_tables(document, ()))
    if not tables:
        raise InputError(
            f"No table was found in the first {MAX_DEPTH} levels of this JSON. "
            'Give records such as [{"time": "2024-01-01T00:00Z", "price": 1.5}, ...].'
        )
    timed = {path for path, table in tables.items() if has_times(table)}
    holders = {path[:depth] for path in timed for depth in range(len(path) + 1)}
    notes = {path: _notes(document, path, timed, holders) for path in holders}
    return {
        ".".join(path) or "top": replace(table, notes=_around(path, notes, holders))
        for path, table in tables.items()
    }


def _tables(node: Any, path: Path) -> Iterator[tuple[Path, Table]]:
    if len(path) > MAX_DEPTH or not isinstance(node, dict | list) or not node:
        return
    if columns := _columns(node):
        yield path, _table(columns, node, path)
        if isinstance(node, dict):
            return
    children = node.items() if isinstance(node, dict) else enumerate(node[:_LISTED], 1)
    for key, child in children:
        yield from _tables(child, (*path, str(key)))


def _notes(document: Any, path: Path, timed: set[Path], holders: set[Path]) -> list[str]:
    """The text in the object at this path, apart from the tables and the objects around them."""
    node = document
    for key in path:
        node = node[key] if isinstance(node, dict) else node[int(key) - 1]
    if not isinstance(node, dict) or (path in timed and _is_keyed_by_time(node)):
        return []
    return [
        note
        for key, child in islice(node.items(), MAX_COLUMNS)
        if (*path, key) not in holders and not (path in timed and _holds_cells(key, child))
        for note in islice(metadata_notes(child, key), HEAD_ROWS)
    ]


def _holds_cells(key: str, child: Any) -> bool:
    if isinstance(child, dict):
        return _is_keyed_by_row(child)
    return isinstance(child, list) and "unit" not in key.lower()


def _around(path: Path, notes: dict[Path, list[str]], holders: set[Path]) -> list[str]:
    """The notes on the way to a table. "hourly_units" is for "hourly", and not for "daily"."""
    found = []
    for depth in range(len(path) + 1):
        for note in notes.get(path[:depth], ()):
            keys = re.split("[._]", note.partition(":")[0])
            about = {(*path[:depth], key) for key in (*keys, *note.partition(":")[0].split("."))}
            if path[: depth + 1] in about or not about & holders:
                found.append(note)
    return found


def metadata_notes(node: Any, label: str, depth: int = 0) -> Iterator[str]:
    """Each text or scale in nested objects, after the keys that lead to it: "meta.units: kW"."""
    if isinstance(node, str) or (isinstance(node, int | float) and SCALE_KEY.search(label)):
        yield f"{label}: {node}"
    elif depth < MAX_DEPTH and isinstance(node, dict):
        for key, child in islice(node.items(), MAX_COLUMNS):
            yield from metadata_notes(child, f"{label}.{key}".lstrip("."), depth + 1)
    elif depth < MAX_DEPTH and isinstance(node, list):
        for child in node[:_LISTED]:
            # A list of columns names each: {"name": "price", "unit": "EUR/MWh"}.
            name = child.get("name", child.get("id")) if isinstance(child, dict) else None
            yield from metadata_notes(child, name if isinstance(name, str) else label, depth + 1)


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


def _table(columns: Columns, node: Any, path: Path) -> Table:
    count = len(next(iter(columns.values())))
    require_rows(count, len(columns))
    units = {}
    if isinstance(node, dict) and _is_flat(node.get("columns")) and _is_flat(node.get("units")):
        units = dict(zip(node["columns"], node["units"], strict=False))
    built = [
        column_of(name, cells, (str(units[name]),) if name in units else ())
        for name, cells in columns.items()
    ]
    return Table(built, np.arange(1, count + 1), "record", name=".".join(path))
