"""Turn a solver's nearly feasible dual point into a checked one, with a bound nearly as good.

A solver's multipliers meet the dual's constraints only to its tolerance, so they prove nothing as
they stand. The candidates here are that point, and points with the other rows' slightly
smaller and the largest `λ` that they allow. Each is moved just inside the feasible set, and the
best is checked.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from formulations.arrays import Bools, Complexes, Floats
from formulations.problem.case import Case
from formulations.problem.channel_span import antenna_bases, in_bases
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.interface import Answer, DualPoint
from formulations.proof import certificate

_SHRINKS = (0.0, *np.logspace(-8, -0.5, 16))
_MARGINS = (1e-15, 1e-13, 1e-11)  # against rounding, relative to the largest eigenvalue
_STEPS = 12


def proven(case: Case, links: Bools, answer: Answer, exact: bool = False) -> tuple[Answer, float]:
    """The answer with a checked dual point or none, and the bound that the point proves.

    Most solvers' points are feasible only to a tolerance, and are mended first. An `exact` one is
    at worst within rounding of the boundary, which shrinking its multipliers a little clears.
    """
    dual = answer.dual
    if dual is None:
        return answer, -np.inf
    if exact and (bound := certificate.lower_bound(case, links, dual)) > -np.inf:
        return answer, bound
    for kept in (1 - 1e-9, 1 - 1e-8, 1 - 1e-7, 1 - 4e-7) if exact else ():
        shrunk = _scaled(case, dual, kept)
        if (bound := certificate.lower_bound(case, links, shrunk)) > -np.inf:
            return replace(answer, dual=shrunk), bound

    mended = repair(case, links, dual)
    bound = -np.inf if mended is None else certificate.lower_bound(case, links, mended)
    return replace(answer, dual=mended if bound > -np.inf else None), bound


def repair(case: Case, links: Bools, dual: DualPoint) -> DualPoint | None:
    """The best point near `dual` that `certificate.lower_bound` accepts, if there is one."""
    start = _in_range(case, dual)
    if start is None:
        return None
    with np.errstate(all="ignore"):
        matrices = _Matrices(case, links)
        for margin in _MARGINS:
            moved = [*_moved_inside(matrices, start, margin), *_polished(matrices, start, margin)]
            best = max(moved, key=matrices.value, default=None)
            if best and certificate.lower_bound(case, links, best) > -np.inf:
                return best
    return None


class _Matrices:
    """The dual's matrices for one link set, in the span of the channels."""

    def __init__(self, case: Case, links: Bools) -> None:
        self.case, self.stack = case, stack_of(case)
        bases = antenna_bases(case, self.stack.rows.columns)
        columns = in_bases(case, bases, self.stack.rows.columns)
        self.h, self.others = np.split(columns, [len(case.sinr)])
        self.leaks = self.stack.rows.per_watt[: len(case.sinr)]
        self.widths = [basis.shape[1] for basis in bases]
        self.linked = [np.flatnonzero(used) for used in links.repeat(self.widths, axis=0).T]

    def value(self, point: DualPoint) -> float:
        return certificate.dual_value(self.case, point)

    def watt_prices(self, energy: Floats, power: Floats) -> Floats:
        """The diagonal of `Q`."""
        return (energy / self.case.amplifier_efficiency + power).repeat(self.widths)

    def base(self, point: DualPoint) -> Complexes:
        """`A` without the SINR rows, such as `Q − Σ μ_k g_k g_kᴴ + Σ κ_e M_e`."""
        rows, y = self.stack.rows, self.stack.multipliers(point)
        matrix = (self.others.T * (y[rows.row] * rows.weight)[len(self.h) :]) @ self.others.conj()
        power = point.power + y[len(self.h) :] @ rows.per_watt[len(self.h) :]
        return matrix + np.diag(self.watt_prices(point.energy, power))

    def whole(self, base: Complexes, sinr: Floats) -> Complexes:
        """`A`."""
        leaked = np.diag((sinr @ self.leaks).repeat(self.widths))
        return base + leaked + (self.h.T * sinr) @ self.h.conj()

    def cut(self, whole: Complexes, weights: Floats) -> Iterator[tuple[np.ndarray, Complexes]]:
        """Each terminal's linked antennas, and `A − weight_i h_i h_iᴴ` on them."""
        for h, weight, used in zip(self.h, weights, self.linked, strict=True):
            yield used, whole[used][:, used] - weight * np.outer(h[used], h[used].conj())


def _in_range(case: Case, dual: DualPoint) -> DualPoint | None:
    """`dual` with its simple bounds enforced; None if it is malformed."""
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
    # An RRH that buys even when silent, whatever flows, has only to gain from the highest ν.
    buying = case.circuit_w + useful_flows(case).drawn_range()[0] >= case.renewable_w + case.ahead_w
    top = case.price_spot + cap
    energy = np.where(buying, top, np.clip(energy, case.price_sell, top))
    return DualPoint(**stack.by_family(y), power=power, energy=energy, cap=cap)


def _scaled(case: Case, dual: DualPoint, factor: float) -> DualPoint:
    """The point with every row's multiplier times `factor`."""
    stack = stack_of(case)
    return replace(dual, **stack.by_family(factor * stack.multipliers(dual)))


def _polished(matrices: _Matrices, start: DualPoint, margin: float) -> list[DualPoint]:
    """The best point over `(μ, κ)·(1 − ε)`. The bound is concave in ε, so stop at its top."""
    best: list[DualPoint] = []
    point = start
    has_others = matrices.stack.multipliers(start)[len(start.sinr) :].any()
    for shrink in _SHRINKS if has_others else _SHRINKS[:1]:
        point = replace(_scaled(matrices.case, start, 1 - shrink), sinr=point.sinr)
        try:
            point = replace(point, sinr=_largest_sinr_multipliers(matrices, point))
        except np.linalg.LinAlgError:
            continue
        moved = _moved_inside(matrices, point, margin)
        top = max([*best, *moved], key=matrices.value, default=None)
        if top is None or top in best:
            break
        best = [top]
    return best


def _largest_sinr_multipliers(matrices: _Matrices, point: DualPoint) -> Floats:
    """Solve `λ_i = γ_i / (h_iᴴ (A − λ_i h_i h_iᴴ)⁻¹ h_i)`, or raise LinAlgError.

    The plain iteration crawls where interference dominates, so this takes Newton steps. Where
    they fail the targets cannot be met, and plain steps raise the bound without limit.
    """
    base, sinr = matrices.base(point), point.sinr
    for _ in range(_STEPS):
        plain, slopes = _uplink_step(matrices, base, sinr)
        newton = sinr + np.linalg.solve(np.eye(len(sinr)) - slopes, plain - sinr)
        previous, sinr = sinr, newton if (newton > 0).all() else plain
        if (np.abs(sinr - previous) <= 1e-6 * sinr).all():
            break
    return sinr


def _uplink_step(matrices: _Matrices, base: Complexes, sinr: Floats) -> tuple[Floats, Floats]:
    """Each `γ_i / (h_iᴴ (A − λ_i h_i h_iᴴ)⁻¹ h_i)`, and its slope in each `λ_j`."""
    h, targets = matrices.h, matrices.case.sinr
    filters = np.zeros_like(h)
    for i, (used, others) in enumerate(matrices.cut(matrices.whole(base, sinr), sinr)):
        np.linalg.cholesky(others)
        filters[i, used] = np.linalg.solve(others, h[i, used])
    heard = np.abs(filters.conj() @ h.T) ** 2
    if not heard.diagonal().all():
        raise np.linalg.LinAlgError("A terminal cannot be reached.")
    signal = heard.diagonal().copy()
    np.fill_diagonal(heard, 0)
    heard += np.abs(filters) ** 2 @ matrices.leaks.repeat(matrices.widths, axis=1).T
    return targets / np.sqrt(signal), heard * (targets / signal)[:, None]


def interference_proof(case: Case, links: Bools) -> DualPoint | None:
    """A checked proof that the SINR targets alone cannot be met, if this finds one.

    With targets at the very limit that interference allows, the dual's feasible set is a sliver,
    along which a solver only crawls. So this fixes `Σ λ` where the bound would be high enough, and
    balances the uplink SINRs there, by the Perron vector of the coupling between terminals.
    """
    matrices, threshold = _Matrices(case, links), certificate.infeasibility_threshold(case)
    nothing = matrices.stack.by_family(np.zeros(len(matrices.stack.kept)))
    point = DualPoint(**nothing, power=np.zeros(case.rrhs), energy=case.price_spot)
    base, total = matrices.base(point), 1.001 * (threshold - matrices.value(point))
    sinr = np.full(len(case.sinr), total / max(len(case.sinr), 1))
    with suppress(ValueError), np.errstate(all="ignore"):  # no terminals, or a LinAlgError
        for _ in range(2 * _STEPS):
            plain, slopes = _uplink_step(matrices, base, sinr)
            values, vectors = np.linalg.eig(slopes + (plain - slopes @ sinr)[:, None] / total)
            perron = np.abs(vectors[:, values.real.argmax()])
            perron[perron < 1e-4 * perron.max()] /= 2  # room for those that rounding swamps
            sinr = total * perron / perron.sum()
            if certificate.lower_bound(case, links, found := replace(point, sinr=sinr)) > threshold:
                return found
    return None


def _moved_inside(matrices: _Matrices, point: DualPoint, margin: float) -> list[DualPoint]:
    """Two ways to make every matrix definite. Either adds a multiple of a diagonal `D` to `A`.

    Blending with the point that has `λ = μ = κ = 0` and the highest `ν` costs least near an
    optimum. Raising `ρ` costs least where the multipliers dwarf the prices.
    """
    case = matrices.case
    whole = matrices.whole(matrices.base(point), point.sinr)
    if not np.isfinite(whole).all():
        return []
    blocks = [(np.arange(len(whole)), whole)]
    blocks += matrices.cut(whole, point.sinr * (1 + 1 / case.sinr))

    def deficit(diagonal: Floats) -> float:
        root = diagonal**-0.5
        spectra = [np.linalg.eigvalsh(root[u, None] * block * root[u]) for u, block in blocks]
        every = np.concatenate(spectra)
        return max(margin * len(whole) * max(np.abs(every).max(), 1) - every.min(), 0)

    top = case.price_spot + point.cap
    kept = 1 / (1 + deficit(matrices.watt_prices(top, point.power)))
    energy = np.minimum(point.energy + (1 - kept) * (top - point.energy), top)
    blended = replace(_scaled(case, point, kept), energy=energy)
    demands = matrices.stack.multipliers(point) @ np.maximum(-matrices.stack.rows.bound, 0)
    if demands < top @ case.max_transmit_w and kept > 1 - 1e-9:
        return [blended]
    per_watt = 1 / case.max_transmit_w
    raised = point.power + per_watt * deficit(per_watt.repeat(matrices.widths))
    return [blended, replace(point, power=raised)]
