"""Whether what was computed today agrees with what was stored.

Another processor rounds differently, and a solver may return any answer within its gap. So each
comparison allows for those two, and for no more. Each function names what differs, or gives "".
"""

from typing import Any

import numpy as np
import pandas as pd

from cran_opt.engine.records import FLOW, INFEASIBLE, OPTIMAL, PRICES, Rows, SlotRecord
from cran_opt.world.world import SlotInputs
from formulations.arrays import Floats
from formulations.options import FIXED_GAP

ROUNDING = 1e-6
"""The share by which a policy's or a reward's numbers may differ. They may be single precision."""
SOLVED = 1e-3
"""The same for a solver's watts. At an optimum the cost is flat, so it is the root of the gap."""
EXACT = 1e-9
"""The same for what is drawn, or is plain arithmetic."""

_BATTERY_FLOWS, _LINE_FLOWS = ("charge_w", "discharge_w"), ("sent_w", "received_w")


def close(today: Any, stored: Any, share: float, unit: float = 0.0) -> bool:
    """Equal to within a share of the largest stored value, or of `unit`. NaN equals only NaN."""
    today, stored = np.asarray(today, float), np.asarray(stored, float)
    if today.shape != stored.shape:
        return False
    if today.tobytes() == stored.tobytes():
        return True
    size = max(np.abs(stored[np.isfinite(stored)]).max(initial=0), unit)
    return bool(np.isclose(today, stored, rtol=0, atol=share * size, equal_nan=True).all())


def other_draws(inputs: SlotInputs, checksum: str, stored: SlotRecord) -> str:
    is_paid = stored.trials["trial"][:, 0] == 1
    paid = stored.trials[is_paid]
    if not close([each.case.renewable_w for each in inputs.frames], paid["renewable_w"], EXACT):
        return "another supply"
    for name in PRICES:
        prices = [getattr(each.prices, name.removeprefix("price_")) for each in inputs.frames]
        if not close(prices, paid[name], EXACT):
            return "other prices"
    if inputs.frames[0].carbon_g is not None:  # no table has it, so the emissions must tell
        flows = stored.flows[is_paid]
        drawn_w = flows["charge_w"] - flows["discharge_w"] + flows["sent_w"] - flows["received_w"]
        carbon_g = np.array([each.carbon_g for each in inputs.frames])
        from_grid_w = np.maximum(paid["need_w"] + drawn_w, 0)
        unit_g = np.abs(carbon_g).max() * np.abs(drawn_w).max()
        if not close(from_grid_w * carbon_g, flows["emissions_g"], EXACT, unit_g):
            return "other emissions"
    return "" if checksum == stored.checksum else "other channels, terminals or targets"


def other_solutions(
    today: SlotRecord, stored: SlotRecord, inputs: SlotInputs, same_powers: bool
) -> str:
    """Compare the trials that bought the same.

    Two optimal answers may radiate differently. Their costs at the dispatch prices then agree to
    within their gaps, and all else by what the watts that moved are worth. `same_powers` refuses
    such answers, since they are how an edit to a user's solver shows.
    """
    for now, then in _same_purchases(today, stored):
        new, old = today.trials[now], stored.trials[then]
        if new["status"][0] != old["status"][0]:
            return "a solve with another status"
        if old["status"][0] >= INFEASIBLE:
            continue
        frame = inputs.frames[old["frame"][0] - 1]
        new_flows, old_flows = _flows(today, now), _flows(stored, then)
        consumption_w = old["need_w"] + old["renewable_w"]
        need_w = _moved(new, old, "need_w") + _moved(new_flows, old_flows, *_LINE_FLOWS)
        battery_w = _moved(new_flows, old_flows, *_BATTERY_FLOWS)
        if battery_w > need_w + SOLVED * consumption_w.sum():
            return "another use of the batteries"
        if same_powers and not close(new["transmit_w"], old["transmit_w"], SOLVED):
            return "other transmit powers"

        gaps = 2 * FIXED_GAP
        if old["status"][0] == OPTIMAL:
            gaps += 2 * (abs(new["gap"][0]) + abs(old["gap"][0]))
        top_price = max(np.abs(old[name]).max() for name in PRICES) + frame.case.price_spot.max()
        rounding_w = EXACT * (
            consumption_w.sum() + old["ahead_w"].sum() + np.abs(old["need_w"]).sum()
        )
        allowed = gaps * frame.case.price_spot @ consumption_w
        allowed += 2 * top_price * (battery_w + rounding_w)
        if abs(new["dispatch_cost"].sum() - old["dispatch_cost"].sum()) > allowed:
            return "a solve with another cost"

        moved_w = need_w + battery_w + rounding_w
        if _moved(new, old, "cost") > allowed + 2 * top_price * moved_w:
            return "another bill"
        if frame.carbon_g is not None:
            allowed_g = 2 * np.abs(frame.carbon_g).max() * moved_w
            if _moved(new_flows, old_flows, "emissions_g") > allowed_g:
                return "other emissions"
    return ""


def other_charge(today: SlotRecord, stored: SlotRecord, wh_per_w: Floats) -> str:
    """The batteries may end a slot as far apart as their flows were, and no further."""
    pairs = _same_purchases(today, stored)
    moved_w = max(
        _moved(today.flows[now], stored.flows[then], *_BATTERY_FLOWS) for now, then in pairs
    )
    new_wh, old_wh = today.batteries["stored_wh"], stored.batteries["stored_wh"]
    size_w = np.abs(stored.trials["renewable_w"]).max() + np.abs(stored.flows["discharge_w"]).max()
    allowed_wh = (moved_w + EXACT * size_w) * wh_per_w + EXACT * old_wh
    return "another charge in the batteries" if (np.abs(new_wh - old_wh) > allowed_wh).any() else ""


def has_same_solutions(today: SlotRecord, stored: SlotRecord) -> bool:
    """Whether the slot had the same trials, each with the same powers."""
    return close(today.trials["transmit_w"], stored.trials["transmit_w"], ROUNDING)


def other_column(today: pd.DataFrame, stored: pd.DataFrame, share: float) -> tuple[int, str] | None:
    """The first slot in which two tables differ, and the column. One may have more columns."""
    if len(today) != len(stored):
        counts = today["slot"].value_counts().sub(stored["slot"].value_counts(), fill_value=0)
        return int(counts.index[counts != 0].min()), "rows"
    found = []
    for name in today.columns.intersection(stored.columns):
        if pd.api.types.is_numeric_dtype(stored[name]):
            new, old = (each[name].to_numpy(float, na_value=np.nan) for each in (today, stored))
            size = np.abs(old[np.isfinite(old)]).max(initial=0)
            allowed = share * size if pd.api.types.is_float_dtype(stored[name]) else 0
            same = np.isclose(new, old, rtol=0, atol=allowed, equal_nan=True)
        else:
            same = today[name].to_numpy() == stored[name].to_numpy()
        if not same.all():
            found.append((int(stored["slot"].to_numpy()[~same][0]), name))
    return min(found, default=None)


def _same_purchases(today: SlotRecord, stored: SlotRecord) -> list[tuple[int, int]]:
    """Rows of each. Two answers within the gap can lead an explorer to other trials."""

    def rows(record: SlotRecord) -> dict[tuple[int, int, bytes], int]:
        return {
            (row["frame"][0], row["trial"][0], row["ahead_w"].tobytes()): place
            for place, row in enumerate(record.trials)
        }

    then = rows(stored)
    return [(place, then[key]) for key, place in rows(today).items() if key in then]


def _flows(record: SlotRecord, place: int) -> Rows:
    return record.flows[place] if record.flows.size else np.zeros(1, FLOW)


def _moved(new: Rows, old: Rows, *names: str) -> float:
    return sum(float(np.abs(new[name] - old[name]).sum()) for name in names)
