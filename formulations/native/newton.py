"""The Newton step towards the central path.

With `F_a` the matrix of row a, the path for a target `t` is

    z_j = u_j,    p_j s_j = t,    x_l slack_l = t,
    objective_a + Σ_j p_j z_jᴴ F_a z_j + Σ_l x_l ∂slack_l/∂y_a = 0.

Linearised, `dz_j = (u_j − z_j) − N_j dZ_j z_j`, and each pair's primal follows from its slack.
That leaves one small system in `dy`.
"""

from formulations.arrays import Complexes
from formulations.jit import inlined, kernel
from formulations.native import flows, supply
from formulations.native.curvature import solve_in_place
from formulations.native.dual_program import Program, add_to_rows, to_features
from formulations.native.factors import Factors
from formulations.native.iterate import Point, System, feature_values
from formulations.native.vectors import combine, inner, span, subtract_conjugates, times


@inlined
def _response(factors: Factors, system: System, j: int, vector: Complexes) -> tuple[float, float]:
    """Put `N dZ v` in `scratch[1]`. Return `Re uᴴ dZ v` and `vᴴ dZ N dZ v`."""
    g = factors.group[j]
    start, change = factors.start[g], system.change[j]
    count, length = start[0], start[-1]
    pushed, out = system.scratch[0], system.scratch[1]
    for t in range(count):
        pushed[t] = times(change[t], vector[t])
    for n in range(len(start) - 1):
        for k in span(start[n], start[n + 1]):
            pushed[k] = times(change[count + n], vector[k])
    combine(out[:length], pushed[:length], factors.inverse[g])
    along = out[j]  # c_jᴴ A_S⁻¹ dZ v
    square, system.overlap[0] = 0.0, along.conjugate()
    subtract_conjugates(out[:length], system.overlap[:1], system.best_shape[j : j + 1])
    for k in range(length):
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
    beams, rows = len(program.base), len(point.y)
    primal, slack, target, values = point.primal, point.slack, system.target, system.values
    for row in range(rows):
        step.y[row] = system.used[row] + target[beams + row] / slack[beams + row]
    for j in range(beams):
        feature_values(factors.start[factors.group[j]], point.shape[j], system.drift[j], values)
        growth = (target[j] - primal[j] * system.slack_drift[j]) / slack[j] - primal[j]
        for feature in range(len(values)):
            values[feature] = 2 * primal[j] * values[feature] + growth * system.gradient[j, feature]
        add_to_rows(program, j, 1.0, values, step.y)
    flows.add_right_side(program, point, system, step.y)
    supply.add_right_side(program, point, step, system)
    solve_in_place(system.matrix, step.y)
    supply.finish_step(program, step, system)
    flows.finish_step(program, point, step, system)

    for row in range(rows):
        step.slack[beams + row] = step.y[row]
    for j in range(beams):
        to_features(program, j, step.y, system.change[j])
        rise, system.bend[j] = _response(factors, system, j, point.shape[j])
        step.slack[j] = rise + system.slack_drift[j]
        for k in range(factors.start[factors.group[j], -1]):
            step.shape[j, k] = system.drift[j, k] - system.scratch[1, k]
        slope = 0.0
        for feature in range(len(values)):
            slope += system.true_gradient[j, feature] * system.change[j, feature]
        system.slope[j] = slope
    for pair in range(len(primal)):
        step.primal[pair] = (target[pair] - primal[pair] * step.slack[pair]) / slack[pair]
        step.primal[pair] -= primal[pair]
