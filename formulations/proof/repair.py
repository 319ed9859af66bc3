"""Turn a solver's nearly feasible dual point into a checked one, with a bound nearly as good.

A solver's multipliers meet the dual's constraints only to its tolerance, so they prove nothing as
they stand. `certificate.py` states those constraints, and defines `A` and `Q`. The repair has three
steps:

1. Make candidates. One is the solver's point. The others have slightly smaller multipliers for the
   rows after the SINR's, and the largest SINR multipliers `λ` that those allow.
2. Move each candidate just inside the feasible set.
3. Have the certificate check the one with the highest bound.

Nothing here has to be trusted, since a wrong point only fails that check.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from formulations.arrays import Bools, Complexes, Floats, Ints
from formulations.problem.case import Case
from formulations.problem.channel_span import antenna_bases, in_bases
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import Answer, DualPoint
from formulations.proof import certificate

# An exact point's multipliers are tried at these shares of their values.
_EXACT_FACTORS = (1 - 1e-9, 1 - 1e-8, 1 - 1e-7, 1 - 4e-7)
_SHRINKS = (0.0, *np.logspace(-8, -0.5, 16))  # the values of ε in `_with_best_sinr_multipliers`
_MARGINS = (1e-15, 1e-13, 1e-11)  # against rounding, relative to the largest eigenvalue
_NEWTON_STEPS = 12
_BALANCING_STEPS = 24


def proven(case: Case, links: Bools, answer: Answer, exact: bool = False) -> tuple[Answer, float]:
    """Return the answer with a checked dual point or none, and the bound that the point proves.

    Most solvers' points are feasible only to a tolerance, and are repaired first. An `exact` point
    is outside the feasible set by rounding at most, so shrinking its multipliers usually suffices.
    """
    dual = answer.dual
    if dual is None:
        return answer, -np.inf
    if exact:
        bound = certificate.lower_bound(case, links, dual)
        if bound > -np.inf:
            return answer, bound
        for factor in _EXACT_FACTORS:
            shrunk = _scale_multipliers(case, dual, factor)
            bound = certificate.lower_bound(case, links, shrunk)
            if bound > -np.inf:
                return replace(answer, dual=shrunk), bound

    repaired = repair(case, links, dual)
    if repaired is None:
        return replace(answer, dual=None), -np.inf
    return replace(answer, dual=repaired), certificate.lower_bound(case, links, repaired)


def repair(case: Case, links: Bools, dual: DualPoint) -> DualPoint | None:
    """Return the best point near `dual` that the certificate accepts, or None if none is found."""
    start = _clip_to_range(case, dual)
    if start is None:
        return None
    with np.errstate(all="ignore"):
        matrices = _DualMatrices(case, links)
        for margin in _MARGINS:
            candidates = _move_inside(matrices, start, margin)
            candidates += _with_best_sinr_multipliers(matrices, start, margin)
            best = max(candidates, key=matrices.objective, default=None)
            if best is not None and certificate.lower_bound(case, links, best) > -np.inf:
                return best
    return None


class _DualMatrices:
    """Builds the dual's matrices for one link set, in a basis for the span of the channels."""

    def __init__(self, case: Case, links: Bools) -> None:
        self.case = case
        self.stack = stack_of(case)
        self.terminals = len(case.sinr)
        bases = antenna_bases(case, self.stack.rows.columns)
        columns = in_bases(case, bases, self.stack.rows.columns)
        self.h, self.other_columns = np.split(columns, [self.terminals])
        self.leakage = self.stack.rows.per_watt[: self.terminals]
        """I × N: what each terminal receives of each RRH's power through its channel's error."""
        self.widths = [basis.shape[1] for basis in bases]
        """How many coordinates each RRH has."""
        self.linked = [np.flatnonzero(mask) for mask in links.repeat(self.widths, axis=0).T]
        """For each terminal, the indices of its linked coordinates."""

    def objective(self, point: DualPoint) -> float:
        return certificate.dual_value(self.case, point)

    def watt_prices(self, energy: Floats, power: Floats) -> Floats:
        """Return `ν / amplifier_efficiency + ρ` for each coordinate."""
        return (energy / self.case.amplifier_efficiency + power).repeat(self.widths)

    def without_sinr_rows(self, point: DualPoint) -> Complexes:
        """Return the part of `A` that has no `λ`, such as `Q − Σ μ_k g_k g_kᴴ + Σ κ_e M_e`."""
        rows, terminals = self.stack.rows, self.terminals
        y = self.stack.multipliers(point)
        weights = (y[rows.row] * rows.weight)[terminals:]
        matrix = (self.other_columns.T * weights) @ self.other_columns.conj()
        power = point.power + y[terminals:] @ rows.per_watt[terminals:]
        return matrix + np.diag(self.watt_prices(point.energy, power))

    def add_sinr_rows(self, base: Complexes, lambdas: Floats) -> Complexes:
        """Return `A`, given its other part `base` and the SINR multipliers."""
        leaked = np.diag((lambdas @ self.leakage).repeat(self.widths))
        return base + leaked + (self.h.T * lambdas) @ self.h.conj()

    def terminal_blocks(self, a: Complexes, weights: Floats) -> Iterator[tuple[Ints, Complexes]]:
        """Yield each terminal's linked coordinates, and `A − weight_i h_i h_iᴴ` on them."""
        for h, weight, linked in zip(self.h, weights, self.linked, strict=True):
            yield linked, a[linked][:, linked] - weight * np.outer(h[linked], h[linked].conj())


def _clip_to_range(case: Case, dual: DualPoint) -> DualPoint | None:
    """Return `dual` with each multiplier in its range, or None if the point is malformed."""
    stack = stack_of(case)
    try:
        parts = stack.multipliers(dual), dual.power, dual.energy
        y, power, energy = (np.maximum(np.asarray(part, float), 0) for part in parts)
        cap = max(float(dual.cap), 0.0) if case.grid_cap_w < np.inf else 0.0
    except (TypeError, ValueError):
        return None
    if not power.shape == energy.shape == (case.rrhs,):
        return None
    if not np.isfinite([*y, *power, *energy, cap]).all():
        return None
    # If an RRH buys even when it is silent, whatever the flows do, the highest ν is the best.
    least_flow_draw_w, _ = useful_flows(case).drawn_range()
    always_buys = case.circuit_w + least_flow_draw_w >= case.renewable_w + case.ahead_w
    highest = case.price_spot + cap
    energy = np.where(always_buys, highest, np.clip(energy, case.price_sell, highest))
    return DualPoint(**stack.by_family(y), power=power, energy=energy, cap=cap)


def _scale_multipliers(case: Case, dual: DualPoint, factor: float) -> DualPoint:
    """Return the point with every row's multiplier times `factor`."""
    stack = stack_of(case)
    return replace(dual, **stack.by_family(factor * stack.multipliers(dual)))


def _move_inside(matrices: _DualMatrices, point: DualPoint, margin: float) -> list[DualPoint]:
    """Return up to two points near `point` at which every matrix is definite.

    Each adds a multiple of a diagonal matrix to `A`. The first is a blend with the point that has
    `y = 0` and the highest `ν`, which loses least near an optimum. The second raises `ρ`, which
    loses least where the multipliers are far larger than the prices.
    """
    case = matrices.case
    a = matrices.add_sinr_rows(matrices.without_sinr_rows(point), point.sinr)
    if not np.isfinite(a).all():
        return []
    blocks = [(np.arange(len(a)), a)]
    blocks += matrices.terminal_blocks(a, point.sinr * (1 + 1 / case.sinr))

    def multiple_needed(diagonal: Floats) -> float:
        """Return the least multiple of this diagonal that makes every block definite."""
        scaling = diagonal**-0.5
        scaled = [scaling[linked, None] * block * scaling[linked] for linked, block in blocks]
        eigenvalues = np.concatenate([np.linalg.eigvalsh(block) for block in scaled])
        safely_positive = margin * len(a) * max(np.abs(eigenvalues).max(), 1)
        return max(safely_positive - eigenvalues.min(), 0)

    highest = case.price_spot + point.cap
    share_kept = 1 / (1 + multiple_needed(matrices.watt_prices(highest, point.power)))
    energy = np.minimum(point.energy + (1 - share_kept) * (highest - point.energy), highest)
    blended = replace(_scale_multipliers(case, point, share_kept), energy=energy)

    stack = matrices.stack
    value_of_demands = stack.multipliers(point) @ np.maximum(-stack.rows.bound, 0)
    if value_of_demands < highest @ case.max_transmit_w and share_kept > 1 - 1e-9:
        return [blended]  # it lost almost nothing
    per_watt = 1 / case.max_transmit_w
    raised = point.power + per_watt * multiple_needed(per_watt.repeat(matrices.widths))
    return [blended, replace(point, power=raised)]


def _with_best_sinr_multipliers(
    matrices: _DualMatrices, start: DualPoint, margin: float
) -> list[DualPoint]:
    """Shrink the other rows' multipliers by `1 − ε`, and take the largest `λ` that they allow.

    The bound is concave in ε, so ε grows until the bound stops rising. The list has the best point,
    moved inside the feasible set, or is empty.
    """
    has_other_rows = matrices.stack.multipliers(start)[matrices.terminals :].any()
    shrinks = _SHRINKS if has_other_rows else (0.0,)
    best: list[DualPoint] = []
    point = start
    for shrink in shrinks:
        # The last λ is a good start for the next.
        point = replace(_scale_multipliers(matrices.case, start, 1 - shrink), sinr=point.sinr)
        try:
            point = replace(point, sinr=_largest_sinr_multipliers(matrices, point))
        except np.linalg.LinAlgError:
            continue
        candidates = best + _move_inside(matrices, point, margin)
        highest = max(candidates, key=matrices.objective, default=None)
        if highest is None or highest in best:
            break
        best = [highest]
    return best


def _largest_sinr_multipliers(matrices: _DualMatrices, point: DualPoint) -> Floats:
    """Solve `λ = f(λ)` for the function of `_uplink_step`, or raise `LinAlgError`.

    The fixed-point iteration is slow where interference dominates, so this takes Newton steps.
    Where they fail the targets cannot be met, and fixed-point steps raise the bound without limit.
    """
    base = matrices.without_sinr_rows(point)
    lambdas = point.sinr
    for _ in range(_NEWTON_STEPS):
        previous = lambdas
        mapped, jacobian = _uplink_step(matrices, base, previous)
        newton = previous + np.linalg.solve(np.eye(len(previous)) - jacobian, mapped - previous)
        lambdas = newton if (newton > 0).all() else mapped
        if (np.abs(lambdas - previous) <= 1e-6 * lambdas).all():
            break
    return lambdas


def _uplink_step(
    matrices: _DualMatrices, base: Complexes, lambdas: Floats
) -> tuple[Floats, Floats]:
    """Return `f_i(λ) = γ_i / (h_iᴴ (A − λ_i h_i h_iᴴ)⁻¹ h_i)`, and the Jacobian of `f`.

    By uplink-downlink duality, `f_i` is the power with which terminal i would meet its target in an
    uplink with MMSE receivers, while the others send with the powers `λ`.
    """
    h, targets = matrices.h, matrices.case.sinr
    a = matrices.add_sinr_rows(base, lambdas)
    receivers = np.zeros_like(h)
    for i, (linked, covariance) in enumerate(matrices.terminal_blocks(a, lambdas)):
        np.linalg.cholesky(covariance)  # it raises unless the matrix is definite
        receivers[i, linked] = np.linalg.solve(covariance, h[i, linked])

    coupling = np.abs(receivers.conj() @ h.T) ** 2
    signal = coupling.diagonal().copy()
    if not signal.all():
        raise np.linalg.LinAlgError("A terminal cannot be reached.")
    np.fill_diagonal(coupling, 0)
    coupling += np.abs(receivers) ** 2 @ matrices.leakage.repeat(matrices.widths, axis=1).T
    return targets / np.sqrt(signal), coupling * (targets / signal)[:, None]


def interference_proof(case: Case, links: Bools) -> DualPoint | None:
    """Look for a checked proof that the SINR targets alone cannot be met.

    With targets at the very limit that interference allows, the dual's feasible set is so thin that
    a solver hardly moves along it. So this fixes `Σ λ` where the bound would be high enough, and
    balances the uplink SINRs there, by the Perron vector of the coupling between terminals.
    """
    matrices = _DualMatrices(case, links)
    threshold = certificate.infeasibility_threshold(case)
    zeros = matrices.stack.by_family(np.zeros(len(matrices.stack.kept)))
    point = DualPoint(**zeros, power=np.zeros(case.rrhs), energy=case.price_spot)
    base = matrices.without_sinr_rows(point)
    total = 1.001 * (threshold - matrices.objective(point))
    lambdas = np.full(len(case.sinr), total / max(len(case.sinr), 1))
    with suppress(ValueError), np.errstate(all="ignore"):  # no terminals, or a LinAlgError
        for _ in range(_BALANCING_STEPS):
            mapped, jacobian = _uplink_step(matrices, base, lambdas)
            # While Σ λ is `total`, the tangent of f is this matrix times λ.
            coupling = jacobian + (mapped - jacobian @ lambdas)[:, None] / total
            values, vectors = np.linalg.eig(coupling)
            perron = np.abs(vectors[:, values.real.argmax()])
            perron[perron < 1e-4 * perron.max()] /= 2  # a margin for entries that rounding swamps
            lambdas = total * perron / perron.sum()
            candidate = replace(point, sinr=lambdas)
            if certificate.lower_bound(case, links, candidate) > threshold:
                return candidate
    return None
