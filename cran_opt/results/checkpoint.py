"""Finished slots on disk, so that a run that was killed goes on where it stopped.

Each slot is one line, appended: a CRC-32, a space, and a JSON object whose arrays are the
records' little-endian bytes in base64. A line that a crash cut short fails its CRC.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cran_opt.engine.records import (
    BASELINE,
    BATTERY,
    FLOW,
    TERMINAL,
    TERMINAL_EXTRA,
    TRIAL,
    SlotRecord,
)
from cran_opt.files.atomic import WriteError

_ARRAYS = {"trials": TRIAL, "terminals": TERMINAL, "baseline": BASELINE}
# Older lines lack these.
_ARRAYS |= {"flows": FLOW, "batteries": BATTERY, "terminal_extras": TERMINAL_EXTRA}


def append(path: Path, record: SlotRecord) -> None:
    entry: dict[str, Any] = dict(vars(record), time=record.time and record.time.isoformat())
    for name in _ARRAYS:
        rows = getattr(record, name)
        entry[name] = [rows.shape, base64.b64encode(rows.tobytes()).decode()]
    text = json.dumps(entry).encode()
    try:
        with path.open("ab") as file:
            file.write(b"%08x %b\n" % (zlib.crc32(text), text))
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Free some space."
        ) from None


def read(path: Path) -> Iterator[SlotRecord]:
    """The slots that were stored whole, from slot 1."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for slot, line in enumerate(file, 1):
            record = _parsed(line)
            if record is None or record.slot != slot:
                return
            yield record


def cut(path: Path, slots: int) -> None:
    """Keep only the first slots, so that the next can be appended."""
    if path.exists():
        with path.open("rb+") as file:
            file.truncate(sum(map(len, islice(file, slots))))


def _parsed(line: bytes) -> SlotRecord | None:
    check, _, text = line.removesuffix(b"\n").partition(b" ")
    if not line.endswith(b"\n") or check != b"%08x" % zlib.crc32(text):
        return None
    entry = json.loads(text)
    for name, dtype in _ARRAYS.items():
        shape, data = entry.get(name, (0, ""))
        entry[name] = np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
    entry["time"] = entry["time"] and datetime.fromisoformat(entry["time"])
    return SlotRecord(**entry)
