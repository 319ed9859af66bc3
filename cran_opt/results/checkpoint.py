"""Finished slots on disk, so that a run that was killed goes on where it stopped.

Each slot is one line, which is appended: a CRC-32, a space, and the slot's record as a JSON object.
An array in it is an NPY file in base64, so it states its own fields and their types. A line that a
crash cut short fails its CRC.
"""

import base64
import io
import json
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cran_opt.engine.records import ROW_TYPES, RowArray, SlotRecord
from cran_opt.files.atomic import WriteError
from cran_opt.results import checkpoint_upgrade


def append(path: Path, record: SlotRecord) -> None:
    """Add a slot's line to the end of the file."""
    entry: dict[str, Any] = dict(vars(record))
    if record.time is not None:
        entry["time"] = record.time.isoformat()
    for name in ROW_TYPES:
        rows = entry.pop(name)
        if rows.size:
            entry[name] = _as_text(rows)
    text = json.dumps(entry).encode()
    try:
        with path.open("ab") as file:
            file.write(_checksum(text) + b" " + text + b"\n")
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Free some space."
        ) from None


def read(path: Path) -> Iterator[SlotRecord]:
    """The records from slot 1 on, up to the first line that is not intact."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for slot, line in enumerate(file, 1):
            checksum, _, text = line.removesuffix(b"\n").partition(b" ")
            if not line.endswith(b"\n") or checksum != _checksum(text):
                return
            record = _record_of(json.loads(text))
            if record.slot != slot:
                return
            yield record


def cut(path: Path, slots: int) -> None:
    """Keep only the first slots, so that the next can be appended."""
    if path.exists():
        with path.open("rb+") as file:
            file.truncate(sum(len(line) for line in islice(file, slots)))


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


def _record_of(entry: dict[str, Any]) -> SlotRecord:
    if checkpoint_upgrade.is_untyped(entry):
        entry = checkpoint_upgrade.with_arrays(entry)
    else:
        for name in ROW_TYPES.keys() & entry.keys():
            entry[name] = _from_text(entry[name])
    for name in ROW_TYPES.keys() & entry.keys():
        entry[name] = _converted(entry[name], ROW_TYPES[name])
    if entry["time"] is not None:
        entry["time"] = datetime.fromisoformat(entry["time"])
    return SlotRecord(**entry)


def _as_text(rows: RowArray) -> str:
    file = io.BytesIO()
    np.save(file, rows, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _from_text(text: str) -> RowArray:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


def _converted(stored: RowArray, row_type: np.dtype[Any]) -> RowArray:
    """Stored rows in today's type, matched by name. A field that they lack is zero."""
    rows = np.zeros(stored.shape, row_type)
    for name in set(row_type.names or ()) & set(stored.dtype.names or ()):
        rows[name] = stored[name]
    return rows
