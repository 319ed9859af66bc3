"""The perspective relaxation of links: one that is a share `z` on takes `z` of its rate.

It sees what the gains in `bounds.py` cannot: that many RRHs with room for few links must each
leave most terminals out. It knows only the SINR targets and the power limits.
"""

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem.case import Case
from formulations.search.cuts import OFF, ON, OPEN, Costs, States
from formulations.search.cuts_relaxation import Relaxation
from formulations.search.links_frontier import fronthaul_of

_LEAST_SHARE = 1e-3
_OVERSHOOT = 1.5  # reweighting creeps, so each price moves further than it asks to


class LinkRelaxation(Relaxation):
    def __init__(self, case: Case, costs: Costs) -> None:
        super().__init__(case, costs)
        self._rates, capacity = fronthaul_of(case)
        self._capacity = np.minimum(capacity, self._rates.sum() * (1 + 1e-9))

    def propagated(self, state: np.ndarray) -> States:
        """Open links are off where they no longer fit, and on where all of an RRH's do."""
        room = self._room(state)
        state = np.where((state == OPEN) & (self._rates > room), OFF, state)
        all_fit = ((state == OPEN) @ self._rates)[..., None] <= room
        return np.where((state == OPEN) & all_fit, ON, state).astype(np.int8)

    def bound(self, state: States, squares: Floats, leak: Floats, level: Floats) -> Floats:
        """Each RRH takes the links that add most to its slope: a knapsack, filled in fractions."""
        room, rates = self._room(state), self._rates
        worth = np.where((state == OPEN) & (rates <= room), squares / rates, 0)
        order = np.argsort(-worth, axis=2)
        taken = np.diff(np.minimum(rates[order].cumsum(axis=2), room), axis=2, prepend=0)
        most = (np.take_along_axis(worth, order, 2) * taken + (state == ON) * squares).sum(axis=2)
        return self.costs.bound(np.full(most.shape, ON, np.int8), most, leak, level)

    def repriced(self, state: States, price: Floats, amplitude: Floats) -> Floats:
        share, power = self._shares(state, amplitude), amplitude**2
        counted = (power / share).sum(axis=2, keepdims=True) + 1e-300
        watt = (price * power).sum(axis=2, keepdims=True) / counted
        wanted = self.watt_price(watt, counted) / share
        return np.maximum(price * (wanted / price) ** _OVERSHOOT, self.least_price)

    def doubt(self, state: States, amplitude: Floats) -> Floats:
        return self.least_price * amplitude**2 * (1 / self._shares(state, amplitude) - 1)

    def rounded(self, state: States, amplitude: Floats) -> Bools:
        """One node's links with the largest shares, as far as they fit."""
        order = np.argsort(-self._shares(state[None], amplitude[None])[0] - 2 * state, axis=1)
        links = np.zeros(state.shape, bool)
        fit = self._rates[order].cumsum(axis=1) <= self._capacity[:, None]
        np.put_along_axis(links, order, fit, 1)
        return links & (state != OFF)

    def _room(self, state: States) -> Floats:
        return (self._capacity - (state == ON) @ self._rates)[..., None]

    def _shares(self, state: States, amplitude: Floats) -> Floats:
        """The `z ≤ 1` that fit with the least `Σ P_ni / z_ni`, by water-filling."""
        rates, room, is_open = self._rates, self._room(state), state == OPEN
        size, full = is_open * amplitude / np.sqrt(rates) + 1e-150, np.zeros(state.shape, bool)
        for _ in range(3):
            share = size * (room - (full @ rates)[..., None]) / ((size * ~full) @ rates)[..., None]
            full |= is_open & (share >= 1)
        return np.where(is_open & ~full, share.clip(_LEAST_SHARE, 1), 1)
