"""One primal-dual Newton step towards the central path.

Beam j is `w_j = √p_j · z_j`, with `c_jᴴ z_j = 1`. The dual point's own best shape for it is
`u_j = A_S⁻¹ c_j / gain_j`, and `N_j = A_S⁻¹ − gain_j u_j u_jᴴ` is the inverse of `Z_j` across its
anchor. With `F_a` the matrix of row a, the central path for a target `t` is

    z_j = u_j,    p_j s_j = t,    x_l slack_l = t,
    objective_a + Σ_j p_j z_jᴴ F_a z_j + Σ_l x_l ∂slack_l/∂y_a = 0.

The *pairs* (primal, slack) are listed in one array: `(p_j, s_j)` for each beam, `(x_a, y_a)` for
each row, and for each RRH its spot purchase with the room `π_spot − π_sell + τ − ν'`.
"""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Complexes, Floats, Ints
from formulations.compiling import allocating, kernel
from formulations.native.factors import Factors
from formulations.native.program import SELL, SPOT, Program, add_to_rows, to_features
from formulations.native.vectors import combine, inner, padded, times


class Point(NamedTuple):
    """The iterate, or a step from it."""

    y: Floats
    primal: Floats  # of each pair
    slack: Floats
    shape: Complexes  # z_j, extended


class System(NamedTuple):
    """The Newton equations, reduced to `matrix · dy = right side`."""

    matrix: Floats
    by_entry: Floats
    by_feature: Floats
    used: Floats  # Σ_j p_j z_jᴴ F_a z_j
    best_shape: Complexes  # u_j
    gradient: Floats  # beams × features: Re u_jᴴ F z_j, the slope of s_j
    drift: Complexes  # the step in z_j where dy = 0
    slack_drift: Floats  # the step in s_j where dy = 0
    target: Floats  # for each pair's product
    bend: Floats  # s_j falls by bend_j · α² along the step
    slope: Floats  # and rises by slope_j · α
    change: Floats  # beams × features: dZ_j
    values: Floats
    overlap: Complexes
    scratch: Complexes


@allocating
def make_point(program: Program) -> Point:
    beams, rows = len(program.base), len(program.objective)
    pairs = beams + rows + program.rrh.shape[1]
    length = len(program.columns) + len(program.conjugates)
    return Point(np.zeros(rows), np.zeros(pairs), np.zeros(pairs), padded(1, beams, length)[0])


@allocating
def make_system(program: Program) -> System:
    beams, features = program.base.shape
    rows, entries = len(program.objective), len(program.entry_row)
    length = len(program.columns) + len(program.conjugates)
    return System(
        np.zeros((rows, rows)),
        np.zeros((entries, entries)),
        np.zeros((features, features)),
        np.zeros(rows),
        padded(1, beams, length)[0],
        np.zeros((beams, features)),
        padded(1, beams, length)[0],
        np.zeros(beams),
        np.zeros(beams + rows + program.rrh.shape[1]),
        np.zeros(beams),
        np.zeros(beams),
        np.zeros((beams, features)),
        np.zeros(features),
        np.zeros(features, np.complex128),
        padded(1, 2, length)[0],
    )


@kernel
def feature_values(start: Ints, one: Complexes, other: Complexes, out: Floats) -> None:
    """`Re oneᴴ F other` for each feature."""
    count = start[0]
    for t in range(count):
        out[t] = inner(one[t], other[t])
    for n in range(len(start) - 1):
        total = 0.0
        for k in range(start[n], start[n + 1]):
            total += inner(one[k], other[k])
        out[count + n] = total


@kernel
def set_linear_slacks(program: Program, point: Point, origin: float) -> None:
    """The slacks that are linear in `y`. `origin` is 1 for a point, and 0 for a step."""
    beams, rows, rrhs = len(program.base), len(point.y), program.rrh.shape[1]
    for row in range(rows):
        point.slack[beams + row] = point.y[row]
    cap = point.y[program.first_price + 2 * rrhs]
    for n in range(rrhs):
        width = origin * (program.rrh[SPOT, n] - program.rrh[SELL, n])
        point.slack[beams + rows + n] = width - point.y[program.first_price + n] + cap


@kernel
def set_best_shapes(factors: Factors, out: Complexes) -> None:
    """`u_j`, extended."""
    for j in range(len(factors.group)):
        g = factors.group[j]
        for k in range(factors.start[g, -1]):
            out[j, k] = times(1 / factors.gain[j], factors.inverse[g, j, k])


@kernel
def _beam_curvature(factors: Factors, point: Point, system: System, j: int) -> None:
    """`2 p Re (F_a z)ᴴ N (F_b z) + (p/s) ∇s_a ∇s_b` over features, in the lower triangle."""
    start, inverse = factors.start[factors.group[j]], factors.inverse[factors.group[j]]
    count, rrhs = start[0], len(start) - 1
    z, u, out = point.shape[j], system.best_shape[j], system.by_feature
    overlap, image = system.overlap, system.scratch[0]
    for a in range(count):
        overlap[a] = u[a].conjugate() * z[a]
        for b in range(a + 1):
            out[a, b] = inner(z[b], inverse[a, b] * z[a])
    for n in range(rrhs):
        own = slice(start[n], start[n + 1])
        combine(image[: start[n + 1]], z[own], inverse[own])
        feature_values(start[: n + 2], z, image, out[count + n])
        total = 0j
        for k in range(start[n], start[n + 1]):
            total += u[k].conjugate() * z[k]
        overlap[count + n] = total

    twice = 2 * point.primal[j]
    across = twice * factors.gain[j]
    along = point.primal[j] / point.slack[j] - across
    for a in range(count + rrhs):
        system.gradient[j, a] = overlap[a].real
        real, imaginary = along * overlap[a].real, across * overlap[a].imag
        for b in range(a + 1):
            out[a, b] = twice * out[a, b] + real * overlap[b].real - imaginary * overlap[b].imag


@kernel
def form_matrix(program: Program, factors: Factors, point: Point, system: System) -> None:
    """The Newton matrix: the beams' curvature, and the linear pairs'."""
    beams, entries = program.entry_weight.shape
    rows, rrhs = len(point.y), program.rrh.shape[1]
    matrix, by_entry, feature = system.matrix, system.by_entry, program.entry_feature
    for e in range(entries):
        for f in range(e + 1):
            by_entry[e, f] = 0
    for j in range(beams):
        _beam_curvature(factors, point, system, j)
        weight = program.entry_weight[j]
        for e in range(entries):
            for f in range(e + 1):
                by_entry[e, f] += weight[e] * weight[f] * system.by_feature[feature[e], feature[f]]

    for a in range(rows):
        for b in range(rows):
            matrix[a, b] = 0
        matrix[a, a] = point.primal[beams + a] / point.slack[beams + a]
    for e in range(entries):
        a = program.entry_row[e]
        matrix[a, a] += by_entry[e, e]
        for f in range(e):
            matrix[a, program.entry_row[f]] += by_entry[e, f]
            matrix[program.entry_row[f], a] += by_entry[e, f]
    cap = program.first_price + 2 * rrhs
    for n in range(rrhs):
        stiffness = point.primal[beams + rows + n] / point.slack[beams + rows + n]
        price = program.first_price + n
        matrix[price, price] += stiffness
        matrix[cap, price] -= stiffness
        matrix[cap, cap] += stiffness


@kernel
def factorise_matrix(matrix: Floats) -> None:
    """Cholesky in the lower triangle, with reciprocals on the diagonal.

    A pivot lost to rounding freezes its row for this step, as is usual near a degenerate optimum.
    """
    for a in range(len(matrix)):
        for b in range(a + 1):
            rest = matrix[a, b]
            for k in range(b):
                rest -= matrix[a, k] * matrix[b, k]
            if b < a:
                matrix[a, b] = rest * matrix[b, b]
            else:
                matrix[a, a] = 1 / np.sqrt(rest) if rest > 1e-15 * abs(matrix[a, a]) else 0.0


@kernel
def _solve_in_place(factor: Floats, vector: Floats) -> None:
    for a in range(len(vector)):
        rest = vector[a]
        for k in range(a):
            rest -= factor[a, k] * vector[k]
        vector[a] = rest * factor[a, a]
    for a in range(len(vector) - 1, -1, -1):
        vector[a] *= factor[a, a]
        for k in range(a):
            vector[k] -= factor[a, k] * vector[a]


@kernel
def _response(factors: Factors, system: System, j: int, vector: Complexes) -> tuple[float, float]:
    """Put `N dZ v` in `scratch[1]`. Return `Re uᴴ dZ v` and `vᴴ dZ N dZ v`."""
    g = factors.group[j]
    start, change, u = factors.start[g], system.change[j], system.best_shape[j]
    count, length = start[0], start[-1]
    pushed, out = system.scratch[0], system.scratch[1]
    for t in range(count):
        pushed[t] = times(change[t], vector[t])
    for n in range(len(start) - 1):
        for k in range(start[n], start[n + 1]):
            pushed[k] = times(change[count + n], vector[k])
    combine(out[:length], pushed[:length], factors.inverse[g])
    along = out[j]  # c_jᴴ A_S⁻¹ dZ v
    square = 0.0
    for k in range(length):
        out[k] -= along * u[k]
        square += inner(pushed[k], out[k])
    return along.real / factors.gain[j], square


@kernel
def aim_at_optimum(program: Program, factors: Factors, point: Point, system: System) -> None:
    """Set up the predictor: every product goes to 0, to first order."""
    for pair in range(len(system.target)):
        system.target[pair] = 0
    for row in range(len(point.y)):
        system.used[row] += program.objective[row]
    for j in range(len(factors.group)):
        system.slack_drift[j] = 0
        for k in range(factors.start[factors.group[j], -1]):
            system.drift[j, k] = system.best_shape[j, k] - point.shape[j, k]


@kernel
def aim_at_path(
    program: Program,
    factors: Factors,
    point: Point,
    step: Point,
    system: System,
    target: float,
    trust: float,
) -> None:
    """Set up the corrector: products go to `target`, with the predictor's second-order terms."""
    for pair in range(len(system.target)):
        system.target[pair] = target - trust * step.primal[pair] * step.slack[pair]
    for j in range(len(factors.group)):
        start, z, dz = factors.start[factors.group[j]], point.shape[j], step.shape[j]
        system.slack_drift[j] = trust * _response(factors, system, j, dz)[0]
        moved = system.scratch[0]
        for k in range(start[-1]):
            system.drift[j, k] -= times(trust, system.scratch[1, k])
            moved[k] = times(point.primal[j], dz[k]) + times(2 * step.primal[j], z[k])
        feature_values(start, moved, dz, system.values)
        add_to_rows(program, j, trust, system.values, system.used)


@kernel
def find_step(
    program: Program, factors: Factors, point: Point, step: Point, system: System
) -> None:
    """Solve the Newton equations for the aim that was set."""
    beams, rows, rrhs = len(program.base), len(point.y), program.rrh.shape[1]
    primal, slack, target, values = point.primal, point.slack, system.target, system.values
    for row in range(rows):
        step.y[row] = system.used[row] + target[beams + row] / slack[beams + row]
    for n in range(rrhs):
        spot_w = target[beams + rows + n] / slack[beams + rows + n]
        step.y[program.first_price + n] -= spot_w
        step.y[program.first_price + 2 * rrhs] += spot_w
    for j in range(beams):
        feature_values(factors.start[factors.group[j]], point.shape[j], system.drift[j], values)
        growth = (target[j] - primal[j] * system.slack_drift[j]) / slack[j] - primal[j]
        for feature in range(len(values)):
            values[feature] = 2 * primal[j] * values[feature] + growth * system.gradient[j, feature]
        add_to_rows(program, j, 1.0, values, step.y)
    _solve_in_place(system.matrix, step.y)

    set_linear_slacks(program, step, 0.0)
    for j in range(beams):
        start, u = factors.start[factors.group[j]], system.best_shape[j]
        to_features(program, j, step.y, system.change[j])
        rise, system.bend[j] = _response(factors, system, j, point.shape[j])
        step.slack[j] = rise + system.slack_drift[j]
        for k in range(start[-1]):
            step.shape[j, k] = system.drift[j, k] - system.scratch[1, k]
        feature_values(start, u, u, values)
        system.slope[j] = 0
        for feature in range(len(values)):
            system.slope[j] += values[feature] * system.change[j, feature]
    for pair in range(len(primal)):
        step.primal[pair] = (target[pair] - primal[pair] * step.slack[pair]) / slack[pair]
        step.primal[pair] -= primal[pair]
