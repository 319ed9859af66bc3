"""Check a dual point, and compute the lower bound that it proves.

By weak duality, no beams cost less than the dual objective at a feasible dual point. Let `y` be the
multipliers of all the rows of `problem/families.py`: λ for SINR, μ for harvest, κ for the user's
constraints, and so on. `DualPoint` defines the others. The Lagrangian charges a beam `w` the price
`wᴴ A w`, where

    A = Q + Σ_t y_row(t) · weight_t · c_t c_tᴴ

`Q` is diagonal, with the price of radiating a watt from each antenna. At RRH n that price is
`ν_n / amplifier_efficiency_n + ρ_n + Σ_r y_r · per_watt_rn`. A point is feasible if no beam can
make the Lagrangian fall without limit. We check that

1. the multipliers are in range: `y, ρ, τ ≥ 0` and `π_sell ≤ ν ≤ π_spot + τ`;
2. `A ≻ 0`, for the energy beams;
3. `A − λ_i (1 + 1/γ_i) h_i h_iᴴ ≻ 0` on terminal i's linked antennas, for its information beam.
"""

from contextlib import suppress

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import DualPoint


def lower_bound(case: Case, links: Bools, dual: DualPoint) -> float:
    """Return the bound that `dual` proves for every link set within `links`, or −∞ if none."""
    with suppress(ValueError):  # multipliers of the wrong shape, or a LinAlgError
        y = stack_of(case).multipliers(dual)
        if _in_range(case, dual, y) and _matrices_are_definite(case, links, dual, y):
            return dual_value(case, dual, y)
    return -np.inf


def dual_value(case: Case, dual: DualPoint, y: Floats | None = None) -> float:
    """Return the dual objective, which is a lower bound only if the point is feasible.

    −Σ y_r bound_r + Σ ν_n (circuit_n − E_n − B_n) − Σ ρ_n max_transmit_n − τ (cap − ΣB)
    + Σ (π_ahead B_n + π_renewable E_n) − Σ max(min_f g_f, max_f g_f)

    Here `g_f` is what flow f earns for a watt. An RRH that may sleep counts the lesser of
    `ν circuit − ρ max_transmit` and `ν sleep_w`. A caller that has `y` already may pass it.
    """
    stack = stack_of(case)
    if y is None:
        y = stack.multipliers(dual)
    value = (
        -(y @ stack.rows.bound)
        + dual.energy @ (case.circuit_w - case.renewable_w - case.ahead_w)
        - dual.power @ case.max_transmit_w
        + supply.bought(case)
    )
    if dual.cap > 0:
        value -= dual.cap * (case.grid_cap_w - case.ahead_w.sum())
    if case.flows:
        value -= useful_flows(case).gain(dual.energy)
    if case.sleep_w is not None:
        saving = dual.energy * (case.circuit_w - case.sleep_w) - dual.power * case.max_transmit_w
        value -= saving.clip(0).sum()
    return float(value)


def infeasibility_threshold(case: Case) -> float:
    """Return the cost at full power plus a margin. A higher bound proves the case infeasible."""
    return supply.cost_ceiling(case) + 1e-3 * supply.scale(case, case.max_transmit_w)


def _in_range(case: Case, dual: DualPoint, y: Floats) -> bool:
    """Check condition 1: `y, ρ, τ ≥ 0` and `π_sell ≤ ν ≤ π_spot + τ`."""
    if not np.shape(dual.power) == np.shape(dual.energy) == (case.rrhs,):
        return False
    above_sell = dual.energy - case.price_sell
    below_spot = case.price_spot + dual.cap - dual.energy
    values = np.concatenate([y, dual.power, above_sell, below_spot, [dual.cap]])
    return bool(values.min() >= 0 and values.max() < np.inf)


def gains(case: Case, linked: Bools, dual: DualPoint, y: Floats | None = None) -> Floats:
    """Return how far each `λ_i` could rise, if terminal i were served by the RRHs in `linked`.

        gain_i = γ_i / (h_iᴴ A_S⁻¹ h_i) − λ_i (1 + γ_i)

    `A_S` is `A` on those RRHs' antennas. The gain is positive exactly if condition 3 holds there.
    """
    if y is None:
        y = stack_of(case).multipliers(dual)
    with np.errstate(all="ignore"):
        return case.sinr / _inverse_forms(case, linked, dual, y) - dual.sinr * (1 + case.sinr)


def _matrices_are_definite(case: Case, links: Bools, dual: DualPoint, y: Floats) -> bool:
    """Check conditions 2 and 3. Raises `LinAlgError` if it is condition 2 that fails."""
    with_every_rrh = gains(case, np.ones(case.rrhs, bool), dual, y)
    if links.all():
        return bool((with_every_rrh > 0).all())
    # Terminals that have the same RRHs share one factorisation.
    for linked in np.unique(links.T, axis=0):
        terminals = (linked == links.T).all(axis=1)
        if not (gains(case, linked, dual, y)[terminals] > 0).all():
            return False
    return True


def _inverse_forms(case: Case, linked: Bools, dual: DualPoint, y: Floats) -> Floats:
    """Return `h_iᴴ A_S⁻¹ h_i` for each terminal. Raises `LinAlgError` unless `A_S ≻ 0`.

    Gather the terms of positive weight in `P`, and those of negative weight in `G`:

        A = Q + P Pᴴ − G Gᴴ

    Forming `A` would round `Q` away beside near-parallel channels. Instead, with `Q` scaled to `I`,
    `cᴴ (I + P Pᴴ)⁻¹ c` is the squared distance from `(c, 0)` to the span of `(P, I)`. One QR
    factorisation gives that for `G` and the channels, and leaves a small matrix to check.
    """
    stack, terminals = stack_of(case), len(case.sinr)
    _, columns, row, weight, per_watt, _ = stack.rows
    terms = columns * np.sqrt(y[row] * np.abs(weight))[:, None]
    positive = np.concatenate([terms[:terminals], terms[stack.negative_end :]])
    negative = terms[terminals : stack.negative_end]

    # The rows of `stacked` are (P, I), then (G, 0), then each (h_i, 0), with Q scaled to I.
    watt_price = dual.energy / case.amplifier_efficiency + dual.power + y @ per_watt
    vectors = np.concatenate([positive, negative, columns[:terminals]])
    vectors *= np.where(linked, watt_price**-0.5, 0).repeat(case.antennas)
    stacked = np.concatenate([vectors, np.eye(len(vectors), len(positive))], axis=1)

    # (h_i, 0) is as far from the span as (0, e_i) / √λ_i, which avoids cancellation for large h_i.
    is_large = np.abs(vectors[:terminals]).max(axis=1) > 1
    substitutes = np.eye(terminals, stacked.shape[1], vectors.shape[1])
    substitutes = substitutes / np.sqrt(dual.sinr)[:, None]
    np.copyto(stacked[len(vectors) - terminals :], substitutes, where=is_large[:, None])

    whitened = np.asarray(np.linalg.qr(stacked.T, mode="r"))[len(positive) :, len(positive) :]
    if not np.isfinite(whitened).all():
        raise np.linalg.LinAlgError
    # In these coordinates A is I − G Gᴴ, whose Cholesky factor exists only if it is definite.
    g, h = whitened[:, : len(negative)], whitened[:, len(negative) :]
    factor = np.linalg.cholesky(np.eye(len(g)) - g @ g.conj().T)
    return (np.abs(np.linalg.solve(factor, h)) ** 2).sum(axis=0)
