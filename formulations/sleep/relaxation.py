"""Find strong cuts, for many nodes at once. Nothing here needs to be right for a bound to hold.

The best cut is that of the perspective relaxation, in which an open RRH pays a price for each unit
of `√P_n`. Reweighting finds it: each round takes a Newton step on the uplink powers `λ` for given
prices of a watt, and moves those prices to suit the downlink powers.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Floats
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.sleep.bounds import Costs, cut
from formulations.sleep.states import ASLEEP, OPEN, States

Nodes = NDArray[Any]

_ITERATE = ("price", "sinr", "amplitude")
_LONGEST = 3.0  # of a step in a logarithm


def fresh(case: Case, costs: Costs, state: States) -> Nodes:
    """A node for each state. It holds its best cut, that one's bound, and where reweighting is."""
    rrhs, terminals = (case.rrhs,), case.sinr.shape
    fields = [("state", "i1", rrhs), ("settled", "?"), ("bound", "f8"), ("level", "f8")]
    fields += [(name, "f8", rrhs) for name in ("slope", "price", "amplitude")]
    nodes = np.zeros(len(state), np.dtype([*fields, ("sinr", "f8", terminals)], align=True))
    nodes["state"], nodes["bound"] = state, -np.inf
    price = _least_price(case, costs) + (state == OPEN) * costs.waking / case.max_transmit_w
    gains = np.abs(stack_of(case).rows.columns[: len(case.sinr)]) ** 2
    reach = ((state != ASLEEP) / price).repeat(case.antennas, axis=1) @ gains.T
    nodes["price"], nodes["sinr"] = price, case.sinr / reach.clip(1e-100)
    return nodes


def tighten(case: Case, costs: Costs, nodes: Nodes, cutoff: float, rounds: int) -> None:
    """Raise each node's bound, in place, for so many rounds or until it is above the cutoff."""
    going = np.arange(len(nodes))
    best = costs.bound(nodes["state"], nodes["slope"], nodes["level"])
    state = nodes["state"].copy()
    iterate = [nodes[name].copy() for name in _ITERATE]
    with suppress(np.linalg.LinAlgError):  # rounding: the cuts so far still hold
        for _ in range(rounds):
            slope, level, iterate = _round(case, costs, state, *iterate)
            bound = costs.bound(state, slope, level)
            raised = going[higher := bound > best[going]]
            nodes["slope"][raised], nodes["level"][raised] = slope[higher], level[higher]
            best[raised] = bound[higher]
            if not (kept := (best[going] <= cutoff) & (bound > -np.inf)).all():
                going, state, iterate = going[kept], state[kept], [each[kept] for each in iterate]
            if not len(going):
                break
    for name, values in zip(_ITERATE, iterate, strict=True):
        nodes[name][going] = values
    nodes["bound"] = np.fmax(nodes["bound"], best)


def _round(
    case: Case, costs: Costs, state: States, price: Floats, sinr: Floats, amplitude: Floats
) -> tuple[Floats, Floats, list[Floats]]:
    """The cut of the uplink powers `sinr` at these prices, and the next iterate."""
    rows = stack_of(case).rows
    h, leaks = rows.columns[: len(case.sinr)], rows.per_watt[: len(case.sinr)]
    leaked = sinr @ leaks
    ease = (state != ASLEEP) / (price + leaked)
    # The diagonal of (I + Λ^½ Hᴴ Q⁻¹ H Λ^½)⁻¹ is 1 / (1 + SINR) in the uplink.
    scaled = np.sqrt(sinr[:, :, None] * sinr[:, None, :])
    gram = (h.conj() * ease.repeat(case.antennas, axis=1)[:, None, :]) @ h.T
    inverse = np.linalg.inv(np.eye(len(h)) + gram * scaled)
    coupling, mse = -(inverse.real**2 + inverse.imag**2), np.einsum("bjj->bj", inverse).real
    diagonal = np.einsum("bjj->bj", coupling)

    diagonal[:] = case.sinr * mse**2
    power = np.abs(_solved(coupling, sinr * (1 + amplitude**2 @ leaks.T)))
    mixing = inverse * np.sqrt(sinr[:, :, None] * power[:, None, :])
    slope, parts = cut(case, sinr, mixing, sinr[:, :, None] * np.sqrt(leaks) * amplitude[:, None])
    amplitude = (slope + amplitude * leaked) * ease
    moved = _repriced(costs, _least_price(case, costs), state, price, amplitude)

    # Newton's step in log λ on log SINR, which also makes up for the new prices.
    diagonal[:] = mse * (1 - mse) + 1e-12
    short = diagonal * np.log(case.sinr * mse / np.maximum(1 - mse, 1e-12))
    dearer = ((ease * np.log((moved + leaked) / (price + leaked)))[:, None] @ parts)[:, 0] / power
    step = _solved(coupling, short + dearer)
    step *= _LONGEST / np.abs(step).max(axis=1, keepdims=True, initial=_LONGEST)
    return slope, sinr.sum(axis=1), [moved, sinr * np.exp(step), amplitude]


def share_awake(costs: Costs, amplitude: Floats) -> Floats:
    """How far each RRH is awake in the relaxation, from 0 to 1."""
    return np.fmin(amplitude / _worthwhile(costs, costs.watt), 1)


def _least_price(case: Case, costs: Costs) -> Floats:
    return np.maximum(costs.watt, 1e-4 * case.price_spot / case.amplifier_efficiency)


def _worthwhile(costs: Costs, watt: Floats) -> Floats:
    """The `√P` at which an RRH costs least for each unit of it."""
    return np.sqrt(np.fmin(costs.waking / watt, costs.max_transmit_w))


def _solved(matrices: Floats, vectors: Floats) -> np.ndarray:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def _repriced(
    costs: Costs, least: Floats, state: States, price: Floats, amplitude: Floats
) -> Floats:
    """The slope of each RRH's relaxed cost in `P_n`, and higher where it is over its limit."""
    enough = _worthwhile(costs, least)
    thrifty = (costs.waking / enough + least * enough) / (2 * amplitude + 1e-4 * enough)
    wanted = np.where((state == OPEN) & (amplitude < enough), thrifty, least)
    factor = np.maximum(wanted / price, amplitude**2 / costs.max_transmit_w)
    return np.maximum(price * factor.clip(0.25, 4), least)
