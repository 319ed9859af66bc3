"""The planner's linear program. For each RRH, over slots t, with K equally likely needs:

    minimise  Σ_t  π_ahead·B + π_sell·(c − d − B) + (π_spot − π_sell)·mean_k(short_k) + wear·d
              − the value of what is left
    with      short_k ≥ need_k + c − d − B,    s_t = retention·s_(t−1) + η_c·c − d / η_d

Energy is in watts held for a slot, as prices are.

At a negative price that program may charge and discharge at once, to be paid for the losses. No
battery can, so each slot's direction is then chosen first, by `battery_directions`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit.battery import Battery, equivalent_power, retention
from cran_opt.policies.battery_directions import best_powers
from cran_opt.policies.need_forecast import share
from formulations.arrays import Floats, Ints

_TIE = 1e-4
"""Of the mean price, on each watt through a battery or bought, so that none is for nothing."""
_INWARD = 1e-6
"""The first slot's charge is moved this share of the way to half full. A full or empty battery has
a range of marginal values, and this picks the one for the only way in which it can go."""
_REACH_SLOTS = 100
"""For that move, a battery counts as full after this many slots of charging, if not before."""
_WASTE = 2e-3
"""Directions are chosen where wasting energy gives more than this share of a battery's earnings."""
_SAME = 0.01
"""If the first slot's power is then the same, to this share of its limit, the plan stands."""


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


@dataclass(frozen=True, kw_only=True, eq=False)
class Margins:
    """The first slot's marginal values."""

    value: Floats
    """Of the energy that is stored at its end."""
    price: Floats
    """Of one more watt."""
    short_share: Floats
    """How far that price lies from the sell price towards the spot price."""


@dataclass(frozen=True, eq=False)
class Schedule:
    ahead_w: Floats
    """For each slot."""
    power_w: Floats
    """For the first slot."""
    margins: Margins | None


@dataclass(frozen=True, kw_only=True, eq=False)
class _Program:
    """Minimise `cost · x`, with `shortfalls · x ≤ spare`, `storage · x = kept`, `low ≤ x ≤ high`.

    `x` has a block for each of c, d, s and B, and then for each shortfall. A block is slots × N.
    """

    cost: Floats
    shortfalls: Any
    spare: Floats
    storage: Any
    kept: Floats
    low: Floats
    high: Floats

    def solve(self, multipliers: bool) -> Any:
        from scipy.optimize import linprog, milp

        cost, kept, options = self.cost.ravel(), self.kept.ravel(), {"presolve": False}
        low, high = self.low.ravel(), self.high.ravel()
        if multipliers or len(self.spare):
            rows = self.shortfalls, self.spare.ravel(), self.storage, kept
            found = linprog(cost, *rows, bounds=np.c_[low, high], options=options)
        else:  # the same solver, called in a quarter less time
            storage = self.storage, kept, kept
            found = milp(cost, bounds=(low, high), constraints=storage, options=options)
        if not found.success:
            raise RuntimeError(f"The planner's linear program failed: {found.message}")
        return found


class Scheduler:
    """It keeps the matrices, which depend only on the battery and the horizon's shape."""

    def __init__(self, battery: Battery) -> None:
        self._battery = battery
        self._matrices: dict[tuple[int, ...], Any] = {}

    def __call__(self, given: Prospect, margins: bool) -> Schedule:
        battery, (count, slots, rrhs) = self._battery, given.needs_w.shape
        money = np.abs(given.ahead).mean() + np.abs(given.spot).mean() or 1.0
        watt = np.abs(given.needs_w).max(initial=0) + battery.charge_w.mean() or 1.0
        program = self._program(given, money, watt)
        found = program.solve(margins)
        charge_w, discharge_w, held = found.x.reshape(-1, slots, rrhs)[:3] * watt
        first_w, is_misled = equivalent_power(battery, charge_w[0], discharge_w[0]), False
        for n in self._wasteful(given, charge_w, discharge_w, held):
            best_w, is_negative = self._best_powers(given, n), given.sell[:, n] < 0
            program.high[0, is_negative & (best_w < 0), n] = 0
            program.high[1, is_negative & (best_w >= 0), n] = 0
            is_misled |= abs(best_w[0] - first_w[n]) > _SAME * battery.charge_w[n]
            is_misled |= not margins  # then more of the plan may be used than its first slot
        if is_misled:
            found = program.solve(margins)
        charge_w, discharge_w, _, ahead_w, *_ = found.x.reshape(-1, slots, rrhs) * watt
        power_w = equivalent_power(battery, charge_w[0], discharge_w[0])
        ahead_w = ahead_w.clip(given.least_w, given.most_w)
        if not margins:
            return Schedule(ahead_w, power_w, None)
        worth = -found.eqlin.marginals.reshape(slots, rrhs) * money * retention(battery)
        premium = -found.ineqlin.marginals.reshape(count, slots, rrhs)[:, 0].sum(axis=0) * money
        spread = given.spot[0] - given.sell[0]
        is_short = given.needs_w[:, 0] + power_w > ahead_w[0]
        first = Margins(
            value=worth[1] if slots > 1 else given.final_value,
            price=given.sell[0] + premium,
            short_share=np.where(
                spread > _TIE * money, share(premium, spread), is_short.sum(axis=0) / max(count, 1)
            ),
        )
        return Schedule(ahead_w, power_w, first)

    def _program(self, given: Prospect, money: float, watt: float) -> _Program:
        """In these units of money and power."""
        battery, (count, slots, rrhs) = self._battery, given.needs_w.shape
        prices, low, high = np.zeros((3, 4 + count, slots, rrhs))
        prices[:2] = given.sell + _TIE * money, battery.wear_price - given.sell + _TIE * money
        prices[2, -1], prices[3] = -given.final_value, given.ahead - given.sell + _TIE * money / 10
        prices[4:] = (given.spot - given.sell) / max(count, 1)
        full = battery.capacity_wh / battery.slot_hours
        high[0], high[1], high[2], high[4:] = battery.charge_w, battery.discharge_w, full, np.inf
        low[3], high[3] = given.least_w, given.most_w
        kept = np.zeros((slots, rrhs))
        kept[0] = given.stored_wh * retention(battery) / battery.slot_hours
        # A share of a capacity that is never reached would be a gift of energy.
        within_reach = np.minimum(full, kept[0] + _REACH_SLOTS * battery.charge_w)
        kept[1:2] = _INWARD * within_reach / 2 * retention(battery)
        shortfalls, storage = self._rows(count, slots)
        return _Program(
            cost=(prices / money).round(10),  # or the currency's rounding would pick among ties
            shortfalls=shortfalls,
            spare=-given.needs_w / watt,
            storage=storage,
            kept=kept / watt,
            low=low / watt,
            high=high / watt,
        )

    def _wasteful(
        self, given: Prospect, charge_w: Floats, discharge_w: Floats, held: Floats
    ) -> Ints:
        """The RRHs whose first slot may be misled by charging and discharging at once.

        What comes after a battery has been both full and empty does not bear on that slot.
        """
        battery = self._battery
        power_w = equivalent_power(battery, charge_w, discharge_w)
        gained = np.maximum(-given.sell, 0) * (charge_w - discharge_w - power_w)
        filled = share(held * battery.slot_hours, battery.capacity_wh)
        was_both = (np.maximum.accumulate(filled) > 0.999) & (np.minimum.accumulate(filled) < 0.001)
        gained[1:][was_both[:-1]] = 0
        earned = np.abs((given.sell * power_w).sum(axis=0))
        return np.flatnonzero(gained.sum(axis=0) > _WASTE * earned)

    def _best_powers(self, given: Prospect, n: int) -> Floats:
        sell, least_w = given.sell[:, n], given.least_w[:, n]
        can_buy = given.most_w[:, n] > least_w
        spot = np.where(can_buy, given.ahead[:, n].clip(sell, given.spot[:, n]), given.spot[:, n])
        short_w = given.needs_w[:, :, n] - least_w

        def cost(t: int, power_w: Floats) -> Floats:
            total = sell[t] * power_w
            for each_w in short_w[:, t]:
                total += (spot[t] - sell[t]) * np.maximum(each_w + power_w, 0) / len(short_w)
            return total

        each_wh = given.final_value[n] / self._battery.slot_hours
        return best_powers(
            self._battery, n, cost, len(sell), given.stored_wh[n], lambda wh: -each_wh * wh, steps=8
        )

    def _rows(self, count: int, slots: int) -> Any:
        from scipy import sparse

        if (count, slots) not in self._matrices:
            battery, eye = self._battery, sparse.eye_array(slots)

            def each(values: Floats, steps: Any = eye) -> Any:
                return sparse.kron(steps, sparse.diags_array(values))

            one = each(np.ones_like(battery.charge_w))
            from_before = sparse.eye_array(slots, k=-1, format="csr")
            from_before.data[:1] = 1 - _INWARD
            net = sparse.kron(np.ones((count, 1)), sparse.hstack([one, -one, 0 * one, -one]))
            stores = [
                each(-battery.charge_efficiency),
                each(1 / battery.discharge_efficiency),
                one - each(retention(battery), from_before),
                *[0 * one] * (1 + count),
            ]
            short = sparse.hstack([net, -sparse.eye_array(net.shape[0])])
            rows = [matrix.tocsc() for matrix in (short, sparse.hstack(stores))]
            for matrix in rows:
                matrix.eliminate_zeros()
            self._matrices = {**dict([*self._matrices.items()][-8:]), (count, slots): rows}
        return self._matrices[count, slots]
