"""Turn a run's records into its tables, once, a column at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bandit.policy import Arms
from cran_opt.engine.records import (
    BASELINE,
    BATTERY,
    FAILED,
    FLOW,
    INFEASIBLE,
    NO_PACKAGE,
    PRICES,
    STATUSES,
    TERMINAL,
    TERMINAL_EXTRA,
    TRIAL,
    Rows,
    SlotRecord,
    join,
)

TABLES = ("trials", "arms", "slots", "terminals", "baseline", "batteries")
"""Every result has the first three."""
TIME_TYPE = "datetime64[us, UTC]"


def trials_table(
    records: Sequence[SlotRecord], rrhs: int, flow_columns: Sequence[str] = (), sleeps: bool = False
) -> pd.DataFrame:
    """A row for each slot, frame, trial and RRH."""
    grid = join([np.zeros((0, rrhs), TRIAL), *(record.trials for record in records)])
    rows = grid.ravel()
    package, short_w = rows["package"].astype(np.int64), rows["need_w"] - rows["ahead_w"]
    flows = join([np.zeros(0, FLOW), *(record.flows.ravel() for record in records)])
    if flow_columns:
        short_w += flows["charge_w"] - flows["discharge_w"] + flows["sent_w"] - flows["received_w"]
    return _table(
        slot=_slot_numbers(records, [record.trials.size for record in records]),
        **_fields(rows, "frame", "trial"),
        rrh=np.tile(np.arange(1, rrhs + 1), len(grid)),
        package=pd.arrays.IntegerArray(package, package == NO_PACKAGE),
        paid=rows["trial"] == 1,
        **_fields(rows, "ahead_w", "transmit_w", "renewable_w", "need_w"),
        spot_w=np.maximum(short_w, 0),
        sold_w=np.maximum(-short_w, 0) + 0.0,  # never −0
        **_fields(rows, *PRICES, "cost", "dispatch_cost", "reward"),
        super_reward=grid["reward"].sum(axis=1).repeat(rrhs),  # equation (18)
        total_cost=grid["cost"].sum(axis=1).repeat(rrhs),  # β, line 13 of Algorithm 1
        **_fields(rows, "slope", "link_count"),
        status=_words([status.value for status in STATUSES], rows["status"]),
        **_fields(rows, "gap"),
        **_fields(flows, *flow_columns),
        **({"awake": rows["transmit_w"] > 0} if sleeps else {}),
    )


def batteries_table(records: Sequence[SlotRecord], rrhs: int) -> pd.DataFrame:
    """A row for each slot and RRH."""
    rows = join([np.zeros(0, BATTERY), *(record.batteries for record in records)])
    return _table(
        slot=_slot_numbers(records, rrhs),
        rrh=np.tile(np.arange(1, rrhs + 1), len(records)),
        **_fields(rows, "stored_wh", "value", "power_w", "charge_w", "discharge_w"),
    )


def arms_table(arms: Mapping[int, Arms], rrhs: int, top: int) -> pd.DataFrame:
    """A row for each slot, RRH and package."""
    place, rrh, package = np.indices((len(arms), rrhs, top + 1)).reshape(3, -1)

    def column(name: str, dtype: type = float) -> Any:
        return np.array([getattr(each, name) for each in arms.values()], dtype).ravel()

    return _table(
        slot=np.array(list(arms), np.int64)[place],
        rrh=rrh + 1,
        package=package,
        plays=column("plays", np.int64),
        mean_reward=column("mean_reward"),
        slot_index=column("slot_index"),
        running_index=column("running_index"),
        chosen=column("chosen", np.int64).repeat(top + 1) == package,
    )


def slots_table(
    records: Sequence[SlotRecord], has_clock: bool, skips: bool = False, errors: bool = False
) -> pd.DataFrame:
    """A row for each slot. Only trial 1 is paid for, and the means are of the frames served."""
    paid = [_paid(record) for record in records]
    times = pd.Series([record.time for record in records], dtype=TIME_TYPE)

    def frames(status: int) -> Any:
        return np.array([(rows["status"][:, 0] == status).sum() for rows in paid], np.int64)

    misses = {}
    if errors:
        misses["missed"] = np.array([record.missed for record in records], float)
        misses["served_terminals"] = np.array([each.served_terminals for each in records], np.int64)
    return _table(
        slot=_slot_numbers(records, 1),
        **({"time": times} if has_clock else {}),
        cost=np.array([_mean(rows["cost"].sum(axis=1)) for rows in paid]),
        trial_cost=np.array([_mean(record.trials["cost"].sum(axis=1)) for record in records]),
        outages=frames(INFEASIBLE),
        **({"failures": frames(FAILED)} if skips else {}),
        **misses,
        solves=np.array([record.solves for record in records], np.int64),
        price_floored=np.array([record.price_floored for record in records], bool),
    )


def baseline_table(records: Sequence[SlotRecord], frames: int) -> pd.DataFrame:
    """A row for each slot: the policy beside buying nothing ahead, on the frames both served."""
    rows = join([np.zeros(0, BASELINE), *(each.baseline for each in records)]).reshape(-1, frames)
    both = ~np.isnan(rows["cost"])  # an outage has no baseline
    cost = np.reshape([_paid(record)["cost"].sum(axis=1) for record in records], both.shape)
    return _table(
        slot=_slot_numbers(records, 1),
        frames=both.sum(axis=1),
        cost=np.array([_mean(each) for each in np.where(both, cost, np.nan)]),
        none_cost=np.array([_mean(each) for each in rows["cost"]]),
        solves=rows["solves"].sum(axis=1, dtype=np.int64),
        failures=rows["failures"].sum(axis=1, dtype=np.int64),
    )


def terminals_table(records: Sequence[SlotRecord], rrhs: int, errors: bool = False) -> pd.DataFrame:
    """A row for each slot, frame, trial and active terminal."""
    rows = join([np.zeros(0, TERMINAL), *(record.terminals for record in records)])
    extras = join([np.zeros(0, TERMINAL_EXTRA), *(record.terminal_extras for record in records)])
    words = [rows["links"], extras["links"]][: 1 + (rrhs > 64)]
    links = {f"link_{n + 1}": (words[n // 64] >> np.uint64(n % 64)) % 2 == 1 for n in range(rrhs)}
    return _table(
        slot=_slot_numbers(records, [len(record.terminals) for record in records]),
        **_fields(rows, "frame", "trial"),
        kind=_words(["information", "energy"], rows["is_energy"]),
        **_fields(rows, "terminal"),
        paid=rows["trial"] == 1,
        **_fields(rows, "sinr", "min_sinr", "harvest_w", "min_harvest_w"),
        **(_fields(extras, "true_sinr") if errors else {}),
        link_count=np.bitwise_count(words).sum(axis=0, dtype=np.int64),
        **links,
    )


def _table(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame(columns, copy=False)


def _fields(rows: Rows, *names: str) -> dict[str, Any]:
    return {name: rows[name].astype(f"{rows.dtype[name].kind}8") for name in names}


def _slot_numbers(records: Sequence[SlotRecord], repeats: int | list[int]) -> Any:
    return np.array([record.slot for record in records], np.int64).repeat(repeats)


def _words(words: list[str], codes: Any) -> Any:
    """A text column, of the type that this version of pandas gives to text."""
    return pd.Series(words).take(codes).reset_index(drop=True)


def _paid(record: SlotRecord) -> Rows:
    return record.trials[record.trials["trial"][:, 0] == 1]


def _mean(values: Any) -> float:
    """Of the values that are not NaN."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
