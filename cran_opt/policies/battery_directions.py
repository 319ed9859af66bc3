"""Choose whether a battery charges or discharges in each slot, by dynamic programming.

At a negative price a linear program charges and discharges at once, to be paid for the losses. No
battery can do that, and the best that one can do may be to alternate. The planner and the
clairvoyant take the direction of each slot from here, and then let their linear programs find the
exact powers.
"""

from collections.abc import Callable

import numpy as np

from bandit.battery import Battery, retention
from formulations.arrays import Floats

MIN_INTERVALS, MAX_INTERVALS = 32, 256
"""The grid of stored energy divides the capacity into a number of intervals in this range."""


def best_powers(
    battery: Battery,
    rrh: int,
    slot_cost: Callable[[int, Floats], Floats],
    *,
    slots: int,
    start_wh: float,
    final_cost: Callable[[Floats], Floats],
    steps: int,
) -> Floats:
    """Nearly the best power of one RRH's battery in each slot. It is positive for charging.

    Let V_t(s) be the least cost from slot t on, for a battery that holds s watt hours. If the power
    p takes it from s to s', Bellman's equation is

        V_t(s) = min over p of [slot_cost(t, p) + wear(p) + V_(t+1)(s')],    V_slots = final_cost.

    The power takes `steps` values in each direction. V is kept on a grid with about `steps` levels
    to one slot of full charging, and is interpolated between them.
    """
    capacity_wh = battery.capacity_wh[rrh]
    retained_share = retention(battery)[rrh]
    wh_gained_per_w = battery.charge_efficiency[rrh] * battery.slot_hours
    wh_lost_per_w = battery.slot_hours / battery.discharge_efficiency[rrh]
    fractions = np.linspace(0, 1, steps + 1)
    gains_wh = fractions * battery.charge_w[rrh] * wh_gained_per_w
    losses_wh = fractions[1:] * battery.discharge_w[rrh] * wh_lost_per_w
    changes_wh = np.concatenate([gains_wh, -losses_wh])
    intervals = np.clip(steps * capacity_wh / gains_wh[-1], MIN_INTERVALS, MAX_INTERVALS)
    levels_wh = np.linspace(0, capacity_wh, round(intervals) + 1)

    def moves(stored_wh: Floats) -> tuple[Floats, Floats, Floats]:
        """The energy s', the power and the wear, with a row for each s and a column for a move."""
        retained_wh = retained_share * stored_wh[:, None]
        after_wh = (retained_wh + changes_wh).clip(0, capacity_wh)
        wh_per_w = np.where(after_wh > retained_wh, wh_gained_per_w, wh_lost_per_w)
        power_w = (after_wh - retained_wh) / wh_per_w
        return after_wh, power_w, battery.wear_price[rrh] * np.maximum(-power_w, 0)

    # Work out V on the grid, backwards from the last slot.
    cost_to_go = np.zeros((slots + 1, len(levels_wh)))
    cost_to_go[slots] = final_cost(levels_wh)
    after_wh, power_w, wear = moves(levels_wh)
    for t in range(slots - 1, 0, -1):
        later_cost = np.interp(after_wh, levels_wh, cost_to_go[t + 1])
        cost_to_go[t] = (slot_cost(t, power_w) + wear + later_cost).min(axis=1)

    # Take the best move in each slot, forwards from the energy that the battery really holds.
    best_w = np.zeros(slots)
    stored_wh = np.array([start_wh])
    for t in range(slots):
        after_wh, power_w, wear = moves(stored_wh)
        later_cost = np.interp(after_wh, levels_wh, cost_to_go[t + 1])
        best = (slot_cost(t, power_w) + wear + later_cost).argmin()
        best_w[t] = power_w[0, best]
        stored_wh = after_wh[:, best]
    return best_w
