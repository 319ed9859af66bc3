"""Check a dual point, and read off the lower bound that it proves."""

import numpy as np

from formulations import cost
from formulations.arrays import Bools, Complexes, Floats, Ints
from formulations.case import Case
from formulations.protocol import DualPoint


def scaled_channels(case: Case) -> tuple[Complexes, Complexes]:
    """`h_i / √noise_i` and `g_k / √(min_harvest_k / efficiency_k)`.

    An energy terminal that asks for nothing gets a row of zeros.
    """
    asked_w = np.where(case.min_harvest_w > 0, case.min_harvest_w, np.inf)
    return (
        case.channel / np.sqrt(case.noise_w)[:, None],
        case.energy_channel * np.sqrt(case.harvest_efficiency / asked_w)[:, None],
    )


def lower_bound(case: Case, links: Bools, dual: DualPoint) -> float:
    """The bound that `dual` proves for every link set within `links`; −∞ if it proves none."""
    if _in_range(case, dual) and _semidefinite(case, links, dual):
        return dual_value(case, dual)
    return -np.inf


def dual_value(case: Case, dual: DualPoint) -> float:
    """The dual objective, which is a bound only at a feasible point.

    Σλ + Σμ + Σ ν_n (circuit_n − E_n − B_n) − Σ ρ_n max_transmit_n − τ (cap − ΣB) − Σ κ_e b_e
    + Σ (π_ahead B_n + π_renewable E_n)
    """
    value = (
        dual.sinr.sum()
        + dual.harvest @ (case.min_harvest_w > 0)
        + dual.energy @ (case.circuit_w - case.renewable_w - case.ahead_w)
        - dual.power @ case.max_transmit_w
        + case.price_ahead @ case.ahead_w
        + case.price_renewable @ case.renewable_w
    )
    if dual.cap > 0:
        value -= dual.cap * (case.grid_cap_w - case.ahead_w.sum())
    for multiplier, constraint in zip(dual.constraints, case.constraints, strict=True):
        value -= multiplier * constraint.bound
    return float(value)


def infeasibility_threshold(case: Case) -> float:
    """A bound above this proves the case infeasible: the cost at full power, and a margin."""
    return cost.cost_ceiling(case) + 1e-3 * cost.scale(case, case.max_transmit_w)


def _in_range(case: Case, dual: DualPoint) -> bool:
    """`λ, μ, ρ, τ, κ ≥ 0` and `π_sell ≤ ν ≤ π_spot + τ`."""
    parts = (dual.sinr, dual.harvest, dual.power, dual.energy, dual.constraints)
    sizes = (len(case.sinr), len(case.min_harvest_w), case.rrhs, case.rrhs, len(case.constraints))
    if any(np.shape(part) != (size,) for part, size in zip(parts, sizes, strict=True)):
        return False
    room = (dual.energy - case.price_sell, case.price_spot + dual.cap - dual.energy)
    values = np.concatenate([*parts, *room, [dual.cap]])
    return bool(values.min() >= 0 and values.max() < np.inf)


def _semidefinite(case: Case, links: Bools, dual: DualPoint) -> bool:
    """`A ≻ 0`, and `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ≻ 0` on each terminal's linked antennas.

    A = Q + Σ λ_j h_j h_jᴴ − Σ μ_k g_k g_kᴴ + Σ κ_e M_e
    """
    channels, antennas = np.concatenate(scaled_channels(case)), case.antennas
    if not case.constraints:
        channels, antennas = _reduced(case, channels)
    watt_price: Floats = dual.energy / case.amplifier_efficiency + dual.power
    matrix = (channels.T * np.concatenate([dual.sinr, -dual.harvest])) @ channels.conj()
    matrix += np.diag(watt_price.repeat(antennas))
    for multiplier, constraint in zip(dual.constraints, case.constraints, strict=True):
        matrix += multiplier * constraint.matrix
    own_weights = dual.sinr * (1 + 1 / case.sinr)
    try:
        factors = [np.linalg.cholesky(matrix).diagonal()]
        for h, weight, linked in zip(channels, own_weights, links.T, strict=False):
            used = linked.repeat(antennas)
            block = matrix[np.ix_(used, used)] - weight * np.outer(h[used], h[used].conj())
            factors.append(np.linalg.cholesky(block).diagonal())
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(np.concatenate(factors)).all())


def _reduced(case: Case, channels: Complexes) -> tuple[Complexes, Ints]:
    """The channels in a basis of their own span at each RRH. Outside it, `A = Q ⪰ 0`."""
    blocks = np.split(channels, case.first_antenna[1:], axis=1)
    blocks = [np.linalg.qr(b.T, mode="r").T if b.shape[1] > len(b) > 0 else b for b in blocks]
    return np.concatenate(blocks, axis=1), np.array([block.shape[1] for block in blocks])
