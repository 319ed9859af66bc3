"""The tables that figures take: runs to be paired, or a figure's own summary."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.pairing import ROLES, on_common_frames
from cran_opt.stats import ESTIMATE
from formulations.errors import InputError

CAPACITY_WH = "battery.capacity_wh"


def paired_slots(comparison: pd.DataFrame, *varied: str) -> tuple[pd.DataFrame, float]:
    """A table of `compare_policies` on its common slots, and the share of the frames left out.

    It is paired again, since a user may have joined it from several. It gains `net_cost` where
    that is just the bill, and beside `saving` it gains `none`, the net cost of that policy.
    """
    net_cost = comparison.get("net_cost", comparison["cost"]).fillna(comparison["cost"])
    table = comparison.assign(net_cost=net_cost)
    if "saving" in table:
        table["none"] = table["net_cost"] + table["saving"]
    columns = table.filter(["cost", "net_cost", "saving", "none"])
    return on_common_frames(table, [*varied, "policy"], *columns)


def require_numbers(table: pd.DataFrame, key: str) -> None:
    """Refuse a varied key whose values are lists or labels."""
    if not pd.api.types.is_numeric_dtype(table[key]):
        raise InputError(f"The values of {key} must be numbers, to stand on an axis.")


def against_one_battery(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    """`paired_slots` of a sweep over a battery's `key`, with one `none` for all its values.

    Against `none` with the same battery, a better battery could seem worse. So this is `none` with
    no battery. A sweep that lacks it has the least value instead, which `reference_value` gives.
    """
    none = rows[(roles(rows) == "none") & rows["net_cost"].notna()]
    has_battery = none.get("stored_wh", pd.Series(np.nan, none.index)).notna()
    if key == CAPACITY_WH:
        has_battery &= none[key] != 0
    candidates = none if has_battery.all() else none[~has_battery]
    least = candidates[key].min()
    reference = candidates[candidates[key] == least].groupby(["seed", "slot"])["net_cost"].first()
    rows = rows.drop(columns="none").join(reference.rename("none"), on=["seed", "slot"])
    rows["saving"] = rows["none"] - rows["net_cost"]
    return rows.assign(reference_value=least if has_battery.all() else np.nan)


def roles(table: pd.DataFrame) -> pd.Series:
    """Each row's policy by its own name, whatever its label."""
    known = table.attrs.get(ROLES, {})
    return table["policy"].map(lambda label: known.get(label, label))


def summary_of(table: pd.DataFrame, summary: pd.DataFrame, left_out: float) -> pd.DataFrame:
    """A table's summary, with the share of frames left out and what its labels stand for."""
    summary = with_served_share(summary.assign(left_out=left_out), table)
    summary.attrs = dict(table.attrs)
    return summary


def with_served_share(summary: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Add the share of the rate that was served behind each row, if the table has that."""
    if "served_share" not in table:
        return summary
    if "paid" in table:
        table = table[table["paid"]]
    # A row's keys come before its estimate. One for the entire run has no slot, so skip those.
    keys = [key for key in summary.loc[:, :"mean"] if key in table and key != "slot"]
    shares = table.groupby(keys)["served_share"].mean()
    return summary.join(shares, on=keys)


def varied_keys(table: pd.DataFrame) -> list[str]:
    """The columns of a sweep's table that are varied keys. No other has a dot in its name."""
    return [key for key in table if key in ("solver", "links") or "." in str(key)]


def is_summary(table: Any, *keys: str) -> bool:
    """Whether a table is a figure's summary already."""
    return isinstance(table, pd.DataFrame) and {*keys, *ESTIMATE} <= set(table.columns)


def require(table: Any, columns: Iterable[str], source: str, keys: Sequence[str] = ()) -> None:
    """Refuse a table that lacks a column, is empty, or mixes runs that share their `keys`."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"This figure needs {source}, not a {type(table).__name__}.")
    if missing := [column for column in (*keys, *columns) if column not in table]:
        raise InputError(f"The table has no column {missing[0]!r}. This figure needs {source}.")
    if table.empty:
        raise InputError(f"The table has no rows. This figure needs {source}.")
    if keys and table.duplicated(list(keys)).any():
        others = [key for key in varied_keys(table) if key not in keys and table[key].nunique() > 1]
        columns = " and ".join(others) or "each other column that tells runs apart"
        raise InputError(
            f"The table has several rows for one {', '.join(keys)}. This figure needs {source}. "
            f"Keep the rows of one value of {columns}."
        )
