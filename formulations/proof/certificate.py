"""Check a dual point, and read off the lower bound that it proves."""

from contextlib import suppress

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.interface import DualPoint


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
    with suppress(np.linalg.LinAlgError):
        if _in_range(case, dual) and _definite(case, links, dual):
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
    return supply.cost_ceiling(case) + 1e-3 * supply.scale(case, case.max_transmit_w)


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
    """By how much each `λ_i` could rise, were `linked` terminal i's RRHs.

        gain_i = γ_i / (h_iᴴ A_S⁻¹ h_i) − λ_i (1 + γ_i)

    It is positive exactly when `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ≻ 0` on those RRHs' antennas.
    """
    with np.errstate(all="ignore"):
        return case.sinr / _reach(case, linked, dual) - dual.sinr * (1 + case.sinr)


def _definite(case: Case, links: Bools, dual: DualPoint) -> bool:
    """`A ≻ 0`, and each terminal's own constraint on its linked antennas."""
    everywhere = gains(case, np.ones(case.rrhs, bool), dual)
    if links.all():
        return bool((everywhere > 0).all())
    return all(
        (gains(case, pattern, dual)[(pattern == links.T).all(axis=1)] > 0).all()
        for pattern in np.unique(links.T, axis=0)
    )


def _reach(case: Case, linked: Bools, dual: DualPoint) -> Floats:
    """`h_iᴴ A_S⁻¹ h_i` for each terminal. Raises `LinAlgError` unless `A_S ≻ 0`.

        A = Q + Σ λ_j h_j h_jᴴ − Σ μ_k g_k g_kᴴ + Σ κ_e M_e = Q + P Pᴴ − G Gᴴ

    Forming `A` would round `Q` away beside near-parallel channels. Instead, with `Q` scaled to `I`,
    `cᴴ (I + P Pᴴ)⁻¹ c` is the squared distance from `(c, 0)` to the span of `(P, I)`. One QR
    factorisation gives that for `G` and the channels, and leaves a small matrix to check.
    """
    h, g = scaled_channels(case)
    plus, minus = h * np.sqrt(dual.sinr)[:, None], g * np.sqrt(dual.harvest)[:, None]
    for multiplier, constraint in zip(dual.constraints, case.constraints, strict=True):
        vectors, signs = constraint._factors
        plus = np.concatenate([plus, np.sqrt(multiplier) * vectors[signs > 0]])
        minus = np.concatenate([minus, np.sqrt(multiplier) * vectors[signs < 0]])
    watt_price = dual.energy / case.amplifier_efficiency + dual.power
    rows = np.concatenate([plus, minus, h])
    rows *= np.where(linked, watt_price**-0.5, 0).repeat(case.antennas)
    stacked = np.concatenate([rows, np.eye(len(rows), len(plus))], axis=1)
    # Against that span (h_i, 0) is as far as (0, e_i) / √λ_i, which is exact where h_i is large.
    large = np.abs(rows[: len(h)]).max(axis=1) > 1
    exact = np.eye(len(h), stacked.shape[1], rows.shape[1]) / np.sqrt(dual.sinr)[:, None]
    np.copyto(stacked[len(rows) - len(h) :], exact, where=large[:, None])
    whitened = np.asarray(np.linalg.qr(stacked.T, mode="r"))[len(plus) :, len(plus) :]
    if not np.isfinite(whitened).all():
        raise np.linalg.LinAlgError
    g, h = whitened[:, : len(minus)], whitened[:, len(minus) :]
    factor = np.linalg.cholesky(np.eye(len(g)) - g @ g.conj().T)
    return (np.abs(np.linalg.solve(factor, h)) ** 2).sum(axis=0)
