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

from formulations.arrays import Floats
from formulations.interrupts import stop_if_asked
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.search.cuts import OFF, OPEN, Costs, States, cut

Nodes = NDArray[Any]

_CUT = ("squares", "leak", "level")
_ITERATE = ("price", "sinr", "amplitude")
_LONGEST = 3.0  # of a step in a logarithm


class Relaxation(ABC):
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
    def doubt(self, state: States, amplitude: Floats) -> Floats:
        """For each choice, 0 or more: how much deciding it may raise the bound."""

    def watt_price(self, now: Floats, transmit_w: Floats) -> Floats:
        """An RRH's price of a watt rises while it is past its kink, or over its limit."""
        costs = self.costs
        at_kink = np.fmin(now * transmit_w / costs.kink_w[:, None], costs.dear_watt[:, None])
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
        nodes["price"] = price = self.least_price + (state == OPEN) * waking
        ease = ((state != OFF) / price).repeat(case.antennas, axis=1)
        nodes["sinr"] = case.sinr / (ease * np.abs(self._h.T) ** 2).sum(axis=1).clip(1e-100)
        return nodes

    def rebound(self, nodes: Nodes) -> Floats:
        """The bounds of the cuts that the nodes hold."""
        return self.bound(nodes["state"], *(nodes[name] for name in _CUT))

    def tighten(self, nodes: Nodes, cutoff: float, rounds: int) -> None:
        """Raise each node's bound, in place, for so many rounds or until it passes the cutoff."""
        going, best, state = np.arange(len(nodes)), self.rebound(nodes), nodes["state"].copy()
        iterate = [nodes[name].copy() for name in _ITERATE]
        with suppress(np.linalg.LinAlgError):  # rounding: the cuts so far still hold
            for _ in range(rounds):
                stop_if_asked()
                found, iterate = self._round(state, *iterate)
                bound = self.bound(state, *found)
                raised = going[higher := bound > best[going]]
                best[raised] = bound[higher]
                for name, values in zip(_CUT, found, strict=True):
                    nodes[name][raised] = values[higher]
                if not (kept := (best[going] <= cutoff) & (bound > -np.inf)).all():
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
        ease = (state != OFF) / (price + leaked)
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
        dearer = (ease * np.log((moved + leaked) / (price + leaked)) * parts).sum(axis=1) / power
        step = _solved(coupling.swapaxes(1, 2), short + dearer)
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
