"""Check a dual point, and read off the lower bound that it proves."""

from contextlib import suppress

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import DualPoint


def lower_bound(case: Case, links: Bools, dual: DualPoint) -> float:
    """The bound that `dual` proves for every link set within `links`; −∞ if it proves none."""
    with suppress(ValueError):  # multipliers of the wrong shape, or a LinAlgError
        y = stack_of(case).multipliers(dual)
        if _in_range(case, dual, y) and _definite(case, links, dual, y):
            return dual_value(case, dual, y)
    return -np.inf


def dual_value(case: Case, dual: DualPoint, y: Floats | None = None) -> float:
    """The dual objective, which is a bound only at a feasible point. `y` is λ, μ, κ and so on.

    −Σ y_r bound_r + Σ ν_n (circuit_n − E_n − B_n) − Σ ρ_n max_transmit_n − τ (cap − ΣB)
    + Σ (π_ahead B_n + π_renewable E_n) − Σ max(min_f g_f, max_f g_f)

    An RRH that may sleep counts the lesser of `ν circuit − ρ max_transmit` and `ν sleep_w`.
    """
    stack = stack_of(case)
    value = (
        -((stack.multipliers(dual) if y is None else y) @ stack.rows.bound)
        + dual.energy @ (case.circuit_w - case.renewable_w - case.ahead_w)
        - dual.power @ case.max_transmit_w
        + supply.bought(case)
    )
    if dual.cap > 0:
        value -= dual.cap * (case.grid_cap_w - case.ahead_w.sum())
    if case.flows:
        value -= useful_flows(case).gain(dual.energy)
    if case.sleep_w is not None:
        awake = dual.energy * (case.circuit_w - case.sleep_w) - dual.power * case.max_transmit_w
        value -= awake.clip(0).sum()
    return float(value)


def infeasibility_threshold(case: Case) -> float:
    """A bound above this proves the case infeasible: the cost at full power, and a margin."""
    return supply.cost_ceiling(case) + 1e-3 * supply.scale(case, case.max_transmit_w)


def _in_range(case: Case, dual: DualPoint, y: Floats) -> bool:
    """`y, ρ, τ ≥ 0` and `π_sell ≤ ν ≤ π_spot + τ`."""
    if not np.shape(dual.power) == np.shape(dual.energy) == (case.rrhs,):
        return False
    room = (dual.energy - case.price_sell, case.price_spot + dual.cap - dual.energy)
    values = np.concatenate([y, dual.power, *room, [dual.cap]])
    return bool(values.min() >= 0 and values.max() < np.inf)


def gains(case: Case, linked: Bools, dual: DualPoint, y: Floats | None = None) -> Floats:
    """By how much each `λ_i` could rise, were `linked` terminal i's RRHs.

        gain_i = γ_i / (h_iᴴ A_S⁻¹ h_i) − λ_i (1 + γ_i)

    It is positive exactly when `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ≻ 0` on those RRHs' antennas.
    """
    y = stack_of(case).multipliers(dual) if y is None else y
    with np.errstate(all="ignore"):
        return case.sinr / _reach(case, linked, dual, y) - dual.sinr * (1 + case.sinr)


def _definite(case: Case, links: Bools, dual: DualPoint, y: Floats) -> bool:
    """`A ≻ 0`, and each terminal's own constraint on its linked antennas."""
    everywhere = gains(case, np.ones(case.rrhs, bool), dual, y)
    if links.all():
        return bool((everywhere > 0).all())
    return all(
        (gains(case, pattern, dual, y)[(pattern == links.T).all(axis=1)] > 0).all()
        for pattern in np.unique(links.T, axis=0)
    )


def _reach(case: Case, linked: Bools, dual: DualPoint, y: Floats) -> Floats:
    """`h_iᴴ A_S⁻¹ h_i` for each terminal. Raises `LinAlgError` unless `A_S ≻ 0`.

        A = Q + Σ_t y_row(t) · weight_t · c_t c_tᴴ = Q + P Pᴴ − G Gᴴ

    Forming `A` would round `Q` away beside near-parallel channels. Instead, with `Q` scaled to `I`,
    `cᴴ (I + P Pᴴ)⁻¹ c` is the squared distance from `(c, 0)` to the span of `(P, I)`. One QR
    factorisation gives that for `G` and the channels, and leaves a small matrix to check.
    """
    stack, terminals = stack_of(case), len(case.sinr)
    _, columns, row, weight, per_watt, _ = stack.rows
    h, terms = columns[:terminals], columns * np.sqrt(y[row] * np.abs(weight))[:, None]
    plus = np.concatenate([terms[:terminals], terms[stack.negative_end :]])
    minus = terms[terminals : stack.negative_end]
    watt_price = dual.energy / case.amplifier_efficiency + dual.power + y @ per_watt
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
