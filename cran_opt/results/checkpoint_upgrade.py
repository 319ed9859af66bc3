"""Read the lines of a checkpoint that do not state their types, as release 0.1 wrote them.

An array there is a shape and raw bytes in base64. The types below are what those bytes mean, so
they must never change.
"""

import base64
from typing import Any

import numpy as np

from cran_opt.engine.records import BASELINE, TERMINAL, RowArray, row_type

_TYPES = {
    "trials": row_type(
        integers=["frame", "trial", "package", "link_count", "status"],
        reals=[
            *["ahead_w", "transmit_w", "renewable_w", "need_w"],
            *["price_ahead", "price_spot", "price_sell", "price_renewable"],
            *["cost", "dispatch_cost", "reward", "slope", "gap"],
        ],
    ),
    "flows": row_type(
        reals=["charge_w", "discharge_w", "sent_w", "received_w", "stored_value", "emissions_g"]
    ),
    "batteries": row_type(reals=["stored_wh", "value", "power_w", "charge_w", "discharge_w"]),
    "baseline": row_type(integers=["solves", "failures"], reals=["cost"]),
    # The links to the first 64 RRHs are in `terminals`, and those to the others beside them.
    "terminals": row_type(
        integers=["frame", "trial", "terminal", "is_energy"],
        reals=["sinr", "min_sinr", "harvest_w", "min_harvest_w"],
        others=[("links", "u1", 8)],
    ),
    "terminal_extras": row_type(reals=["true_sinr"], others=[("links", "u1", 8)]),
}


def is_untyped(entry: dict[str, Any]) -> bool:
    return isinstance(entry["trials"], list)


def with_arrays(entry: dict[str, Any]) -> dict[str, Any]:
    """An untyped line's JSON object, with the fields of a `SlotRecord` and its arrays decoded."""
    entry = dict(entry)
    for name, stored_type in _TYPES.items():
        shape, text = entry.get(name, (0, ""))  # the earliest lines lack some arrays
        entry[name] = np.frombuffer(base64.b64decode(text), stored_type).reshape(shape)
    entry["terminals"] = _terminals(entry["terminals"], entry.pop("terminal_extras"))
    entry["baseline"] = _baseline(entry["baseline"], entry.pop("baseline_proven", True))
    return entry


def _terminals(stored: RowArray, extras: RowArray) -> RowArray:
    rows = np.zeros(stored.shape, TERMINAL)
    for name in stored.dtype.names or ():
        if name != "links":
            rows[name] = stored[name]
    rows["links"][:, :8] = stored["links"]
    if extras.size:
        rows["links"][:, 8:16] = extras["links"]
        rows["true_sinr"] = extras["true_sinr"]
    return rows


def _baseline(stored: RowArray, is_proven: bool) -> RowArray:
    """The line says only whether all of the slot's baselines were proven."""
    rows = np.zeros(stored.shape, BASELINE)
    for name in stored.dtype.names or ():
        rows[name] = stored[name]
    rows["unproven"] = not is_proven
    return rows
