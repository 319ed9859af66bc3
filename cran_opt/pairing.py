"""The paired comparison: which frames are compared, and what a run costs on them.

A *series* is one policy at one value of each varied key, with a run for each seed. Every table and
figure that shows series side by side follows these rules:

1. A series that served no frame with any seed has no cost, and takes no part.
2. A seed is compared only if every other series has a finished run of it.
3. A frame of that seed is left out for all if one of those runs did not serve it. Otherwise a cost
   would fall as the hardest frames drop out. A shorter run has no say in the frames that it lacks.
4. A slot costs the mean of its frames, a run the mean of its slots, and the seeds are the samples.
5. A saving is a difference of *net* costs: the bill, less the worth of what the batteries gained.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bandit.battery import Battery, stored_after
from formulations.arrays import Bools, Ints

COLUMNS = ["slot", "frame", "trial", "rrh", "total_cost"]
"""All that is read of a run's `trials`, unless it has batteries."""
BATTERY_COLUMNS = ["charge_w", "discharge_w", "price_ahead", "price_spot"]
GAIN = "battery_gain"
"""A column with the `battery_gains` of each row's slot."""
ROLES = "policies"
"""The key in a comparison's `attrs` under which it says what policy each label stands for."""


def taking_part(rows: pd.DataFrame, keys: Sequence[str], column: str) -> Bools:
    """Rules 1 and 2, for rows of finished runs. `keys` name a series, and NaN is no cost."""
    series = rows.groupby(list(keys), dropna=False).ngroup().to_numpy()
    with_a_cost = np.unique(series[rows[column].notna().to_numpy()])
    has_cost, seeds = np.isin(series, with_a_cost), rows["seed"].to_numpy()
    counts = pd.Series(series[has_cost]).groupby(seeds[has_cost]).nunique()
    return has_cost & np.isin(seeds, counts.index[counts == len(with_a_cost)])


def on_common_frames(
    rows: pd.DataFrame, keys: Sequence[str], *columns: str
) -> tuple[pd.DataFrame, float]:
    """Rules 1 to 3, for runs in one table whose rows are frames or slots.

    It gives the table with NaN in `columns` where a row is not compared, and the share of the
    frames that are left out. The first of `columns` is NaN where a run has no cost.
    """
    rows = rows.reset_index(drop=True)
    places = [rows[name] for name in ("seed", "slot", "frame") if name in rows]
    takes_part = taking_part(rows, keys, columns[0])
    is_unserved = rows[columns[0]].isna() & takes_part
    is_compared = takes_part & ~is_unserved.groupby(places).transform("any")
    # A slot of `compare_policies` may have lost some of its frames already.
    before = rows["left_out"] if "left_out" in rows else pd.Series(0.0, rows.index)
    left_out = before.where(is_compared, 1.0).groupby(places).min().mean()
    return rows.assign(**{name: rows[name].where(is_compared) for name in columns}), left_out


class Pairing:
    """Rules 1 to 3, for runs that are read one at a time, so that memory stays flat.

    `runs` has a row for each finished run: the `keys`, its `seed`, its own `cost`, `outages` and
    any `failures`, and the name `run` for which `trials_of` gives its trials.
    """

    def __init__(
        self, runs: pd.DataFrame, keys: Sequence[str], trials_of: Callable[[Any], pd.DataFrame]
    ) -> None:
        runs = runs[taking_part(runs, keys, "cost")]
        self._seeds = dict(zip(runs["run"], runs["seed"], strict=True))
        self._left_out = {seed: np.zeros(0, np.int64) for seed in runs["seed"]}
        has_gaps = runs.filter(["outages", "failures"]).sum(axis=1) > 0
        for run in runs["run"][has_gaps]:
            unserved = trials_of(run).query("trial == 1").loc[lambda t: t["total_cost"].isna()]
            seed = self._seeds[run]
            self._left_out[seed] = np.union1d(self._left_out[seed], _frame_numbers(unserved))

    @property
    def seeds(self) -> list[int]:
        """Those that are compared."""
        return list(self._left_out)

    def compared(self, run: Any, trials: pd.DataFrame) -> pd.DataFrame:
        """The rows of a run's paid trials on the frames that are compared."""
        if run not in self._seeds:
            return trials[:0]
        is_left_out = np.isin(_frame_numbers(trials), self._left_out[self._seeds[run]])
        return trials[(trials["trial"] == 1) & ~is_left_out]


def slot_costs(
    paid: pd.DataFrame, battery: Battery | None, batteries: pd.DataFrame | None
) -> pd.DataFrame:
    """Rules 4 and 5: `frames`, `cost` and `net_cost` for each slot of one run's compared rows."""
    bills = paid[paid["rrh"] == 1].groupby("slot")["total_cost"]
    costs = pd.DataFrame({"frames": bills.size(), "cost": bills.mean()})
    return costs.assign(net_cost=costs["cost"] - battery_gains(paid, battery, batteries))


def battery_gains(
    paid: pd.DataFrame, battery: Battery | None, batteries: pd.DataFrame | None
) -> pd.Series:
    """What the change in stored energy is worth in each slot of `paid`, one run's served rows.

    Let S be the energy that a battery has gained so far in those frames. Its worth is

        S · lower price / charge_efficiency        if S > 0: what storing it would cost
        S · higher price · discharge_efficiency    if S < 0: what it delivered would cost

    The two prices are the mean ahead price and the mean spot price, so that neither filling nor
    emptying a battery passes for a saving. The means are over the same frames for all runs
    compared. At a flat price, emptying a battery saves nothing and filling one loses nothing.
    """
    if battery is None or batteries is None or paid.empty:
        return pd.Series(0.0, pd.Index(paid["slot"].unique(), name="slot"))
    means = paid.groupby(["slot", "rrh"])[BATTERY_COLUMNS].mean().unstack()
    charge_w, discharge_w, ahead, spot = (means[name].to_numpy() for name in BATTERY_COLUMNS)
    start_wh = batteries.pivot(index="slot", columns="rrh", values="stored_wh").shift()
    start_wh.iloc[0] = battery.initial_wh
    before_wh = start_wh.loc[means.index].to_numpy()
    gained_wh = (stored_after(battery, before_wh, charge_w, discharge_w) - before_wh).cumsum(axis=0)

    lower, higher = np.sort([ahead.mean(axis=0), spot.mean(axis=0)], axis=0)
    price = np.where(
        gained_wh > 0, lower / battery.charge_efficiency, higher * battery.discharge_efficiency
    )
    worth = (price * gained_wh / battery.slot_hours).sum(axis=1)  # a price is for a watt and slot
    return pd.Series(np.diff(worth, prepend=0), means.index)


def gain_column(
    trials: pd.DataFrame, battery: Battery | None, batteries: pd.DataFrame | None
) -> pd.Series:
    """`GAIN` for one run's trials, on the frames that it served."""
    served = trials[(trials["trial"] == 1) & trials["total_cost"].notna()]
    return trials["slot"].map(battery_gains(served, battery, batteries))


def _frame_numbers(trials: pd.DataFrame) -> Ints:
    """One number for each slot and frame."""
    return trials["slot"].to_numpy(np.int64) * 2**32 + trials["frame"].to_numpy(np.int64)
