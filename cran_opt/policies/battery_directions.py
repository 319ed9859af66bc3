"""Which way a battery goes in each slot, by dynamic programming on a grid of its charge.

At a negative price a linear program charges and discharges at once, to be paid for the losses. No
battery can, and the best that one can do may be to take turns. With the directions fixed as this
finds them, the linear program gives the exact powers.
"""

from collections.abc import Callable

import numpy as np

from bandit.battery import Battery, retention
from formulations.arrays import Floats

_FEWEST_LEVELS, _MOST_LEVELS = 32, 256


def best_powers(
    battery: Battery,
    n: int,
    cost: Callable[[int, Floats], Floats],
    slots: int,
    start_wh: float,
    final_cost: Callable[[Floats], Floats],
    steps: int,
) -> Floats:
    """Nearly the best power of RRH n's battery in each slot. Positive charges.

        V_t(s) = min over the power p of  cost(t, p) + wear + V_(t+1)(what p leaves of s)

    `final_cost` is `V` after the last slot, for a charge in watt-hours. The power takes `steps`
    values each way, and the grid has as many levels in one slot's charging.
    """
    capacity_wh, hours, kept = battery.capacity_wh[n], battery.slot_hours, retention(battery)[n]
    gain, loss = battery.charge_efficiency[n] * hours, hours / battery.discharge_efficiency[n]
    shares = np.linspace(0, 1, steps + 1)
    changes_wh = np.r_[
        shares * battery.charge_w[n] * gain, -shares[1:] * battery.discharge_w[n] * loss
    ]
    count = np.clip(steps * capacity_wh / changes_wh[steps], _FEWEST_LEVELS, _MOST_LEVELS)
    levels_wh = np.linspace(0, capacity_wh, round(count) + 1)

    def moves(stored_wh: Floats) -> tuple[Floats, Floats, Floats]:
        """From each charge: the charges that it can reach, their powers, and their wear."""
        left_wh = kept * stored_wh[:, None]
        after_wh = (left_wh + changes_wh).clip(0, capacity_wh)
        power_w = (after_wh - left_wh) / np.where(after_wh > left_wh, gain, loss)
        return after_wh, power_w, battery.wear_price[n] * np.maximum(-power_w, 0)

    to_go = np.zeros((slots + 1, len(levels_wh)))
    to_go[slots] = final_cost(levels_wh)
    after_wh, power_w, wear = moves(levels_wh)
    for t in range(slots - 1, 0, -1):
        later = np.interp(after_wh, levels_wh, to_go[t + 1])
        to_go[t] = (cost(t, power_w) + wear + later).min(axis=1)

    best_w, stored_wh = np.zeros(slots), np.array([start_wh])
    for t in range(slots):
        after_wh, power_w, wear = moves(stored_wh)
        best = (cost(t, power_w) + wear + np.interp(after_wh, levels_wh, to_go[t + 1])).argmin()
        best_w[t], stored_wh = power_w[0, best], after_wh[:, best]
    return best_w
