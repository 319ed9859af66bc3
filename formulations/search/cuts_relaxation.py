"""Find strong cuts, for many nodes at once. Nothing here needs to be right for a bound to hold.

The best cut is that of the perspective relaxation, in which what is only a share `z` on pays
`1 / z` times the price of a watt. Reweighting finds it: each round takes a Newton step on the
uplink powers `λ` for given prices, and moves those prices to suit the downlink powers.

A node's choices are N × M: one for each RRH, or one for each link.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Bools, Floats
from formulations.interrupts import stop_if_asked
from formulations.problem import fronthaul
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.search.cuts import OFF, ON, OPEN, Costs, States, cut

Nodes = NDArray[Any]

_CUT = ("squares", "leak", "level")
_ITERATE = ("price", "sinr", "amplitude")
_LONGEST = 3.0  # of a step in a logarithm
_LEAST_SHARE = 1e-3
_OVERSHOOT = 1.5  # reweighting creeps, so each price moves further than it asks to


class Relaxation(ABC):
    """What the relaxations of the links and of sleep share."""

    def __init__(self, case: Case, costs: Costs) -> None:
        self.case, self.costs = case, costs
        rows, terminals = stack_of(case).rows, len(case.sinr)
        self._h, self._leaks = rows.columns[:terminals], rows.per_watt[:terminals]
        least = np.maximum(costs.watt, 1e-4 * case.price_spot / case.amplifier_efficiency)
        self.least_price = least[:, None]

    @abstractmethod
    def bound(self, state: States, squares: Floats, leak: Floats, level: Floats) -> Floats:
        """What each node's cut proves."""

    @abstractmethod
    def repriced(self, state: States, price: Floats, amplitude: Floats) -> Floats:
        """The prices of a watt that suit these `√P`."""

    @abstractmethod
    def branching_score(self, state: States, amplitude: Floats) -> Floats:
        """For each choice, 0 or more: how much deciding it may raise the bound."""

    def watt_price(self, now: Floats, transmit_w: Floats) -> Floats:
        """An RRH's price of a watt rises while it is past its kink, or over its limit."""
        costs = self.costs
        at_kink = np.fmin(now * transmit_w / costs.kink_w[:, None], costs.watt_past_kink[:, None])
        at_limit = now * np.minimum(transmit_w / costs.max_transmit_w[:, None], 4)
        return np.maximum(np.maximum(at_kink, at_limit), self.least_price)

    def fresh(self, state: States) -> Nodes:
        """A node for each state. It holds its best cut, that one's bound, and an iterate."""
        case, shape = self.case, state.shape[1:]
        fields = [("state", "i1", shape), ("settled", "?"), ("bound", "f8"), ("level", "f8")]
        fields += [(name, "f8", shape) for name in ("squares", "price", "amplitude")]
        fields += [("leak", "f8", (case.rrhs,)), ("sinr", "f8", case.sinr.shape)]
        nodes = np.zeros(len(state), np.dtype(fields, align=True))
        nodes["state"], nodes["bound"] = state, -np.inf
        waking = (self.costs.waking / case.max_transmit_w)[:, None]
        nodes["price"] = price = self.least_price + np.where(state == OPEN, waking, 0)
        ease = np.where(state == OFF, 0, 1 / price).repeat(case.antennas, axis=1)
        nodes["sinr"] = case.sinr / (ease * np.abs(self._h.T) ** 2).sum(axis=1).clip(1e-100)
        return nodes

    def rebound(self, nodes: Nodes) -> Floats:
        """The bounds of the cuts that the nodes hold."""
        return self.bound(nodes["state"], *(nodes[name] for name in _CUT))

    def tighten(self, nodes: Nodes, cutoff: float, rounds: int) -> None:
        """Raise each node's bound, in place, for so many rounds or until it passes the cutoff."""
        going = np.arange(len(nodes))  # the nodes that are still being tightened
        best = self.rebound(nodes)
        state = nodes["state"].copy()
        iterate = [nodes[name].copy() for name in _ITERATE]
        with suppress(np.linalg.LinAlgError):  # rounding: the cuts so far still hold
            for _ in range(rounds):
                stop_if_asked()
                found, iterate = self._round(state, *iterate)
                bound = self.bound(state, *found)
                higher = bound > best[going]
                raised = going[higher]
                best[raised] = bound[higher]
                for name, values in zip(_CUT, found, strict=True):
                    nodes[name][raised] = values[higher]
                kept = (best[going] <= cutoff) & (bound > -np.inf)
                if not kept.all():
                    going, state, iterate = going[kept], state[kept], [x[kept] for x in iterate]
                if not len(going):
                    break
        for name, values in zip(_ITERATE, iterate, strict=True):
            nodes[name][going] = values
        nodes["bound"] = np.fmax(nodes["bound"], best)

    def _round(
        self, state: States, price: Floats, sinr: Floats, amplitude: Floats
    ) -> tuple[list[Floats], list[Floats]]:
        """The cut of the uplink powers `sinr` at these prices, and the next iterate."""
        case, leaks = self.case, self._leaks
        leaked, transmit_w = (sinr @ leaks)[..., None], (amplitude**2).sum(axis=2)
        ease = np.where(state == OFF, 0, 1 / (price + leaked))
        filters = self._filters(ease, sinr)
        coupling, mse = -(filters.real**2 + filters.imag**2), np.einsum("bjj->bj", filters).real
        diagonal = np.einsum("bjj->bj", coupling)

        diagonal[:] = case.sinr * mse**2
        power = np.abs(_solved(coupling, sinr * (1 + transmit_w @ leaks.T)))
        mixing = filters * np.sqrt(sinr[:, :, None] * power[:, None, :])
        leaking = sinr[:, :, None] * np.sqrt(leaks * transmit_w[:, None])
        parts, leak = cut(case, sinr, mixing, leaking)
        squares = parts if state.shape[2] > 1 else parts.sum(axis=2, keepdims=True)
        amplitude = np.sqrt(squares) * ease
        moved = self.repriced(state, price, amplitude)

        # Newton's step in log λ on log SINR, which also makes up for the new prices.
        diagonal[:] = mse * (1 - mse) + 1e-12
        short = diagonal * np.log(case.sinr * mse / np.maximum(1 - mse, 1e-12))
        log_ratio = np.log((moved + leaked) / (price + leaked))
        price_change = (ease * log_ratio * parts).sum(axis=1) / power
        step = _solved(coupling.swapaxes(1, 2), short + price_change)
        step *= _LONGEST / np.abs(step).max(axis=1, keepdims=True, initial=_LONGEST)
        return [squares, leak, sinr.sum(axis=1)], [moved, sinr * np.exp(step), amplitude]

    def _filters(self, ease: Floats, sinr: Floats) -> np.ndarray:
        """Column i of `(I + Λ^½ Hᴴ Q_i⁻¹ H Λ^½)⁻¹`. Its own entry is `1 / (1 + uplink SINR)`."""
        h, eye = self._h * np.sqrt(sinr)[:, None, :, None], np.eye(len(self._h))
        by_antenna = ease.repeat(self.case.antennas, axis=1).swapaxes(1, 2)[:, :, None]
        matrices = (h.conj() * by_antenna) @ h.swapaxes(2, 3) + eye
        if ease.shape[2] == 1:
            return np.linalg.inv(matrices[:, 0])
        return _solved(matrices, eye[None]).swapaxes(1, 2).copy()


def _solved(matrices: np.ndarray, vectors: Floats) -> np.ndarray:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


class LinkRelaxation(Relaxation):
    def __init__(self, case: Case, costs: Costs, rates: Floats, capacity: Floats) -> None:
        super().__init__(case, costs)
        self._rates = rates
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
        already_on = np.where(state == ON, squares, 0)
        most = (np.take_along_axis(worth, order, 2) * taken + already_on).sum(axis=2)
        return self.costs.bound(np.full(most.shape, ON, np.int8), most, leak, level)

    def repriced(self, state: States, price: Floats, amplitude: Floats) -> Floats:
        share, power = self._shares(state, amplitude), amplitude**2
        counted = (power / share).sum(axis=2, keepdims=True) + 1e-300
        watt = (price * power).sum(axis=2, keepdims=True) / counted
        wanted = self.watt_price(watt, counted) / share
        return np.maximum(price * (wanted / price) ** _OVERSHOOT, self.least_price)

    def branching_score(self, state: States, amplitude: Floats) -> Floats:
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
        size = np.where(is_open, amplitude, 0) / np.sqrt(rates) + 1e-150
        full = np.zeros(state.shape, bool)
        for _ in range(3):
            wanted = np.where(full, 0, size) @ rates
            share = size * (room - (full @ rates)[..., None]) / wanted[..., None]
            full |= is_open & (share >= 1)
        return np.where(is_open & ~full, share.clip(_LEAST_SHARE, 1), 1)


class SleepRelaxation(Relaxation):
    def bound(self, state: States, squares: Floats, leak: Floats, level: Floats) -> Floats:
        return self.costs.bound(state[..., 0], squares[..., 0], leak, level)

    def repriced(self, state: States, price: Floats, amplitude: Floats) -> Floats:
        """The slope of each RRH's relaxed cost in `P_n`."""
        least, enough = self.least_price, self._worthwhile()
        envelope_slope = self.costs.waking[:, None] / enough + least * enough
        envelope_slope = envelope_slope / (2 * amplitude + 1e-4 * enough)
        wanted = self.watt_price(price, amplitude**2)
        wanted = np.where((state == OPEN) & (amplitude < enough), envelope_slope, wanted)
        return np.maximum(wanted.clip(price / 4, price * 4), least)

    def branching_score(self, state: States, amplitude: Floats) -> Floats:
        share = np.fmin(amplitude / self._worthwhile(), 1)
        return share * (1.1 - share) * self.costs.waking[:, None]

    def _worthwhile(self) -> Floats:
        """The `√P` at which an RRH costs least for each unit of it."""
        costs = self.costs
        power_w = np.fmin(costs.waking / self.least_price[:, 0], costs.max_transmit_w)
        return np.sqrt(power_w)[:, None]


def fewest_awake(case: Case, fronthaul_counts: bool) -> int:
    """The targets need more than `Σ γ / (1 + γ)` antennas, and each terminal needs a link."""
    fewest = _enough(case.antennas, (case.sinr / (1 + case.sinr)).sum() * (1 - 1e-12))
    if fronthaul_counts and len(rates := case.rates):
        room = fronthaul.capacity(case)
        links = np.floor(room / rates.min())
        fewest = max(fewest, _enough(room, rates.sum()), _enough(links, len(rates)))
    return min(fewest, case.rrhs)


def _enough(sizes: np.ndarray, needed: float) -> int:
    """The fewest of `sizes` that add up to `needed`."""
    return int(np.append(0, np.sort(sizes)[::-1].cumsum()).searchsorted(needed))
