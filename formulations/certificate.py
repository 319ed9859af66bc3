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


def gains(case: Case, linked: Bools, dual: DualPoint) -> Floats:
    """By how much each `λ_i` of a feasible point could rise, were `linked` terminal i's RRHs.

    gain_i = γ_i / (h_iᴴ A_S⁻¹ h_i) − λ_i (1 + γ_i)
    """
    matrix, channels, antennas = _dual_matrix(case, dual)
    used = linked.repeat(antennas)
    h = channels[: len(case.sinr), used].T
    reach = (h.conj() * np.linalg.solve(matrix[np.ix_(used, used)], h)).real.sum(axis=0)
    with np.errstate(divide="ignore"):
        return case.sinr / reach - dual.sinr * (1 + case.sinr)


def _dual_matrix(case: Case, dual: DualPoint) -> tuple[Complexes, Complexes, Ints]:
    """`A`, with the channels and the antenna counts of the space that it is written in.

    A = Q + Σ λ_j h_j h_jᴴ − Σ μ_k g_k g_kᴴ + Σ κ_e M_e
    """
    channels, antennas = np.concatenate(scaled_channels(case)), case.antennas
    if not case.constraints and antennas.max() > len(channels) > 0:
        channels, antennas = _reduced(case, channels)
    watt_price: Floats = dual.energy / case.amplifier_efficiency + dual.power
    matrix = (channels.T * np.concatenate([dual.sinr, -dual.harvest])) @ channels.conj()
    matrix.flat[:: len(matrix) + 1] += watt_price.repeat(antennas)
    for multiplier, constraint in zip(dual.constraints, case.constraints, strict=True):
        matrix += multiplier * constraint.matrix
    return matrix, channels, antennas


def _semidefinite(case: Case, links: Bools, dual: DualPoint) -> bool:
    """`A ≻ 0`, and `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ≻ 0` on each terminal's linked antennas."""
    matrix, channels, antennas = _dual_matrix(case, dual)
    own = channels[: len(case.sinr)] * np.sqrt(dual.sinr * (1 + 1 / case.sinr))[:, None]
    if links.all():
        return _definite_less_each(matrix, own)
    blocks = [(np.ones(len(matrix), bool), own[:0])]
    for pattern in np.unique(links.T, axis=0):
        blocks.append((pattern.repeat(antennas), own[(links.T == pattern).all(axis=1)]))
    return all(_definite_less_each(matrix[used][:, used], rows[:, used]) for used, rows in blocks)


def _definite_less_each(matrix: Complexes, rows: Complexes) -> bool:
    """Whether `matrix ≻ 0` and, for each row v, `matrix − v vᴴ ≻ 0`, which is `vᴴ matrix⁻¹ v < 1`.

    One Cholesky factorisation `L Lᴴ` serves all: with the rows as a border, it gives each `L⁻¹v`.
    """
    size = len(matrix)
    bordered = np.zeros((size + len(rows),) * 2, complex)
    bordered[:size, :size], bordered[size:, :size] = matrix, rows.conj()
    np.fill_diagonal(bordered[size:, size:], len(rows) + 1)
    try:
        factor = np.linalg.cholesky(bordered)  # reads the lower triangle alone
    except np.linalg.LinAlgError:
        return False
    reach = (np.abs(factor[size:, :size]) ** 2).sum(axis=1)
    return bool((reach < 1).all() and np.isfinite(factor.diagonal()).all())


def _reduced(case: Case, channels: Complexes) -> tuple[Complexes, Ints]:
    """The channels in a basis of their own span at each RRH. Outside it, `A = Q ⪰ 0`."""
    blocks = np.split(channels, case.first_antenna[1:], axis=1)
    blocks = [np.linalg.qr(b.T, mode="r").T if b.shape[1] > len(b) else b for b in blocks]
    return np.concatenate(blocks, axis=1), np.array([block.shape[1] for block in blocks])
