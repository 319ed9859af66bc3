"""Find strong cuts, for many nodes at once. Nothing here needs to be right for a bound to hold.

The best cut is that of the perspective relaxation, in which an open RRH pays a price for each unit
of `√P_n`. Reweighting finds it: each round takes a Newton step on the uplink powers `λ` for given
prices of a watt, and moves those prices to suit the downlink powers.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Complexes, Floats
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.sleep.bounds import Costs, cut
from formulations.sleep.states import ASLEEP, OPEN, States, undecided

Nodes = NDArray[Any]


def root(case: Case, costs: Costs) -> Nodes:
    """One node: its state, its best cut and that one's bound, and where reweighting stands."""
    rrhs, terminals = (case.rrhs,), case.sinr.shape
    fields = [("state", "i1", rrhs), ("settled", "?"), ("bound", "f8"), ("level", "f8")]
    fields += [(name, "f8", rrhs) for name in ("slope", "price", "amplitude")]
    node = np.zeros(1, np.dtype([*fields, ("sinr", "f8", terminals)], align=True))
    node["state"], node["bound"] = undecided(case), -np.inf
    node["price"] = price = _least_price(case, costs) + costs.waking / case.max_transmit_w
    gains = np.abs(stack_of(case).rows.columns[: len(case.sinr)]) ** 2
    node["sinr"] = case.sinr / (gains @ (1 / price).repeat(case.antennas)).clip(1e-100)
    return node


def tighten(case: Case, costs: Costs, nodes: Nodes, cutoff: float, rounds: int) -> None:
    """Raise each node's bound, in place, for so many rounds or until it is above the cutoff."""
    rows = stack_of(case).rows
    h, leaks = rows.columns[: len(case.sinr)], rows.per_watt[: len(case.sinr)]
    least, going = _least_price(case, costs), np.arange(len(nodes))
    names = ("state", "price", "sinr", "amplitude")
    state, price, sinr, amplitude = (nodes[name].copy() for name in names)
    best = costs.bound(state, nodes["slope"], nodes["level"])
    with suppress(np.linalg.LinAlgError):  # rounding: the cuts so far still hold
        for _ in range(rounds):
            ease = (state != ASLEEP) / (price + sinr @ leaks)
            inverse = _uplink(case, h, ease, sinr)
            coupling = -(inverse.real**2 + inverse.imag**2)
            mse = np.einsum("bjj->bj", inverse).real
            np.einsum("bjj->bj", coupling)[:] = case.sinr * mse**2
            power = np.abs(_solved(coupling, sinr * (1 + amplitude**2 @ leaks.T)))
            mixing = inverse * np.sqrt(sinr[:, :, None] * power[:, None, :])
            leaking = sinr[:, :, None] * np.sqrt(leaks) * amplitude[:, None, :]
            slope, level = cut(case, sinr, mixing, leaking), sinr.sum(axis=1)
            bound = costs.bound(state, slope, level)
            higher = bound > best[going]
            raised = going[higher]
            nodes["slope"][raised], nodes["level"][raised] = slope[higher], level[higher]
            best[raised] = bound[higher]

            amplitude = (slope + amplitude * (sinr @ leaks)) * ease
            moved = _repriced(costs, least, state, price, amplitude)
            # Newton's step on log SINR, with all λ following the prices as their sum does.
            spread = mse * (1 - mse)
            np.einsum("bjj->bj", coupling)[:] = spread + 1e-12
            short = np.log(case.sinr * mse / (1 - mse).clip(1e-12))
            step = _solved(coupling, spread * short + 1e-12 * short).clip(-2, 2)
            dearer = (amplitude**2 * price * np.log(moved / price)).sum(axis=1) / level
            price, sinr = moved, sinr * np.exp(step + dearer.clip(-2, 2)[:, None])

            kept = (best[going] <= cutoff) & np.isfinite(sinr).all(axis=1)
            if not kept.all():
                going, state, price = going[kept], state[kept], price[kept]
                sinr, amplitude = sinr[kept], amplitude[kept]
            if not len(going):
                break
    nodes["price"][going], nodes["sinr"][going], nodes["amplitude"][going] = price, sinr, amplitude
    nodes["bound"] = np.fmax(nodes["bound"], best)


def share_awake(costs: Costs, amplitude: Floats) -> Floats:
    """How far each RRH is awake in the relaxation, from 0 to 1."""
    return np.fmin(amplitude / _worthwhile(costs, costs.watt), 1)


def _least_price(case: Case, costs: Costs) -> Floats:
    return np.maximum(costs.watt, 1e-4 * case.price_spot / case.amplifier_efficiency)


def _worthwhile(costs: Costs, watt: Floats) -> Floats:
    """The `√P` at which an RRH costs least for each unit of it."""
    return np.sqrt(np.fmin(costs.waking / watt, costs.max_transmit_w))


def _uplink(case: Case, h: Complexes, ease: Floats, sinr: Floats) -> np.ndarray:
    """`(I + Λ^½ Hᴴ Q⁻¹ H Λ^½)⁻¹`, whose diagonal is `1 / (1 + SINR)` in the dual uplink."""
    gram = (h.conj() * ease.repeat(case.antennas, axis=1)[:, None, :]) @ h.T
    return np.linalg.inv(np.eye(len(h)) + gram * np.sqrt(sinr[:, :, None] * sinr[:, None, :]))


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
