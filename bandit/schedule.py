"""The planner's linear program. For each RRH, over slots t, with K equally likely needs:

    minimise  Σ_t  π_ahead·B + π_sell·(c − d − B) + (π_spot − π_sell)·mean_k(short_k) + wear·d
              − the value of what is left
    with      short_k ≥ need_k + c − d − B,    s_t = retention·s_(t−1) + η_c·c − d / η_d

Energy is in watts held for a slot, as prices are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit.battery import Battery, power_for, retention
from formulations.arrays import Floats

_TIE = (
    1e-4  # of the mean price, on each watt through a battery or bought, so that none is for nothing
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Prospect:
    """What is expected of the horizon. Arrays are slots × N."""

    needs_w: Floats
    """K × slots × N."""
    ahead: Floats
    spot: Floats
    sell: Floats
    least_w: Floats
    most_w: Floats
    """The limits on the purchase, which are equal where it is booked."""
    stored_wh: Floats
    final_value: Floats


@dataclass(frozen=True, eq=False)
class Schedule:
    ahead_w: Floats
    """For each slot."""
    power_w: Floats
    value: Floats
    """For the first slot: the batteries' power, and what the energy left at its end is worth."""


class Scheduler:
    """It keeps the matrices, which depend only on the battery and the horizon's shape."""

    def __init__(self, battery: Battery) -> None:
        self._battery = battery
        self._matrices: dict[tuple[int, ...], Any] = {}

    def __call__(self, given: Prospect) -> Schedule:
        from scipy.optimize import linprog

        battery, (count, slots, rrhs) = self._battery, given.needs_w.shape
        money = np.abs(given.ahead).mean() + np.abs(given.spot).mean() or 1.0
        watt = np.abs(given.needs_w).max(initial=0) + battery.charge_w.mean() or 1.0
        # A block for each of c, d, s and B, and then for each shortfall.
        prices, low, high = np.zeros((3, 4 + count, slots, rrhs))
        prices[:2] = given.sell + _TIE * money, battery.wear_price - given.sell + _TIE * money
        prices[2, -1], prices[3] = -given.final_value, given.ahead - given.sell + _TIE * money / 10
        prices[4:] = (given.spot - given.sell) / max(count, 1)
        high[0], high[1], high[4:] = battery.charge_w, battery.discharge_w, np.inf
        high[2], low[3], high[3] = (
            battery.capacity_wh / battery.slot_hours,
            given.least_w,
            given.most_w,
        )
        kept = np.zeros((slots, rrhs))
        kept[0] = given.stored_wh * retention(battery) / battery.slot_hours
        shortfalls, storage = self._rows(count, slots)
        found = linprog(
            prices.ravel() / money,
            shortfalls,
            -given.needs_w.ravel() / watt,
            storage,
            kept.ravel() / watt,
            bounds=np.c_[low.ravel(), high.ravel()] / watt,
            options={"presolve": False},
        )
        if not found.success:
            raise RuntimeError(f"The planner's linear program failed: {found.message}")
        charge_w, discharge_w, _, ahead_w, *_ = found.x.reshape(-1, slots, rrhs) * watt
        worth = -found.eqlin.marginals.reshape(slots, rrhs) * money * retention(battery)
        return Schedule(
            ahead_w.clip(given.least_w, given.most_w),
            power_for(battery, charge_w[0], discharge_w[0]),
            worth[1] if slots > 1 else given.final_value,
        )

    def _rows(self, count: int, slots: int) -> Any:
        from scipy import sparse

        if (count, slots) not in self._matrices:
            battery, eye = self._battery, sparse.eye_array(slots)

            def each(values: Floats, steps: Any = eye) -> Any:
                return sparse.kron(steps, sparse.diags_array(values))

            one = each(np.ones_like(battery.charge_w))
            net = sparse.kron(np.ones((count, 1)), sparse.hstack([one, -one, 0 * one, -one]))
            stores = [
                each(-battery.charge_efficiency),
                each(1 / battery.discharge_efficiency),
                one - each(retention(battery), sparse.eye_array(slots, k=-1)),
                *[0 * one] * (1 + count),
            ]
            short = sparse.hstack([net, -sparse.eye_array(net.shape[0])])
            rows = [matrix.tocsr() for matrix in (short, sparse.hstack(stores))]
            for matrix in rows:
                matrix.eliminate_zeros()
            self._matrices = {**dict([*self._matrices.items()][-8:]), (count, slots): rows}
        return self._matrices[count, slots]
