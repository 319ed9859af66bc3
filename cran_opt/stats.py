"""Paired costs, and means and ratios over seeds with their 95% intervals."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from formulations.arrays import Floats
from formulations.errors import InputError

COLUMNS = ["slot", "frame", "trial", "rrh", "total_cost"]
"""All that `common_costs` reads of a `trials` table."""
ROLES = "policies"
"""The key in a comparison's `attrs` under which it says what policy each label stands for."""
ESTIMATE = ["mean", "low", "high"]
Estimate = tuple[float, float, float]


def common_costs(trials: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
    """Each run's cost in each slot, on the frames that all served, and how many those are.

    The runs must share their draws. Both results are indexed by slot, and the first has a column
    for each run, from 0. A slot with no such frame costs NaN, so an outage never looks cheap.
    """
    paid = (table[(table["trial"] == 1) & (table["rrh"] == 1)] for table in trials)
    bills = pd.concat(
        [table.set_index(["slot", "frame"])["total_cost"] for table in paid],
        axis=1,
        ignore_index=True,
    )
    served = bills.notna().all(axis=1)
    return bills.where(served, axis=0).groupby("slot").mean(), served.groupby("slot").sum()


def mean_interval(samples: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean over the first axis, and its 95% Student's t interval: NaN for one sample."""
    from scipy.special import stdtrit

    count, unknown = len(samples), np.full(samples.shape[1:], np.nan)
    mean = samples.mean(axis=0) if count else unknown
    if count < 2:
        return mean, unknown, unknown
    half = stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count)
    return mean, mean - half, mean + half


def mean_of(samples: pd.Series) -> Estimate:
    """Of the samples that are not NaN."""
    mean, low, high = mean_interval(samples.dropna().to_numpy(float))
    return float(mean), float(low), float(high)


def percent_of(part: pd.Series, whole: pd.Series) -> Estimate:
    """`100 · mean(part) / |mean(whole)|` for paired samples, with the delta method's interval.

    A mean of each seed's own ratio would be ruled by the seeds whose `whole` is near 0.
    """
    known = part.notna() & whole.notna()
    part, whole = part[known], whole[known]
    if not known.any() or whole.mean() == 0:
        return np.nan, np.nan, np.nan
    residual = part - part.mean() / whole.mean() * whole
    return mean_of(100 * (part.mean() + residual) / abs(whole.mean()))


def estimated(
    rows: pd.DataFrame, keys: Sequence[str], estimate: Callable[..., Estimate], *columns: str
) -> pd.DataFrame:
    """A row for each value of `keys`: the estimate from `columns`, which hold a row a sample."""
    found = [
        (*key, *estimate(*(group[column] for column in columns)))
        for key, group in rows.groupby(list(keys), sort=False)
    ]
    return pd.DataFrame(found, columns=[*keys, *ESTIMATE])


def roles(table: pd.DataFrame) -> pd.Series:
    """Each row's policy by its own name, whatever its label."""
    known = table.attrs.get(ROLES, {})
    return table["policy"].map(lambda label: known.get(label, label))


def summary_of(table: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """A table's summary, which knows as well what its labels stand for."""
    summary.attrs = dict(table.attrs)
    return summary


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
        raise InputError(
            f"The table has several rows for one {', '.join(keys)}. "
            "Keep one value of each other column that tells runs apart."
        )
