"""Compare policies fairly: on the frames that all of them served, and seed by seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from formulations.arrays import Floats

COLUMNS = ["slot", "frame", "trial", "rrh", "total_cost"]
"""All that `common_costs` reads of a `trials` table."""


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
