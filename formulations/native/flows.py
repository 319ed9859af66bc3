"""The flows in the interior-point method. They add no row to the Newton equations.

A flow `0 ≤ x ≤ width` that earns `g(ν)` a watt costs the bound `width · u`, with `u ≥ max(g, 0)`.
Its two pairs are `(x, u − g)` and `(width − x, u)`. The step in `u` is eliminated, which leaves a
spring between the prices at its ends.
"""

import numpy as np

from formulations.arrays import Floats
from formulations.jit import inlined, kernel
from formulations.native.dual_program import PRICE, WIDTH, Program, drawn
from formulations.native.iterate import Point, System


@inlined
def _pair(program: Program, point: Point, f: int) -> int:
    """The first of a flow's two, which are the last of all."""
    return len(point.slack) - 2 * (len(program.flows) - f)


@kernel
def centre(program: Program, point: Point, target: float) -> None:
    """Both products are `target`, and both primals add up to the width."""
    for f in range(len(program.flows)):
        pair, least = _pair(program, point, f), target / program.flows[f, WIDTH]
        gain = -program.flows[f, PRICE] - drawn(program, f, point.y)
        total = 2 * least + np.sqrt(4 * least * least + gain * gain)
        larger = (total + abs(gain)) / 2
        for k in range(2):
            point.slack[pair + k] = larger if (gain > 0) == (k == 1) else least * total / larger
            point.primal[pair + k] = target / point.slack[pair + k]


@inlined
def watts(program: Program, point: Point, f: int) -> float:
    """The iterate's flow, always within its limits."""
    pair = _pair(program, point, f)
    share = point.primal[pair] / (point.primal[pair] + point.primal[pair + 1])
    return share * program.flows[f, WIDTH]


@kernel
def add_curvature(program: Program, point: Point, matrix: Floats) -> None:
    prices = matrix[program.first_price :, program.first_price :]
    for f in range(len(program.flows)):
        pair, ends, draw = _pair(program, point, f), program.flow_ends[f], program.flows[f]
        give = point.slack[pair] / point.primal[pair]
        give += point.slack[pair + 1] / point.primal[pair + 1]
        for a in range(2):
            for b in range(2):
                prices[ends[a], ends[b]] += draw[a] * draw[b] / give


@inlined
def _terms(
    program: Program, point: Point, system: System, f: int
) -> tuple[float, float, float, float]:
    """Each pair's stiffness, and the flow that each would ask for if its slack stayed."""
    pair, slack = _pair(program, point, f), point.slack
    return (
        point.primal[pair] / slack[pair],
        point.primal[pair + 1] / slack[pair + 1],
        system.target[pair] / slack[pair],
        program.flows[f, WIDTH] - system.target[pair + 1] / slack[pair + 1],
    )


@kernel
def add_right_side(program: Program, point: Point, system: System, right: Floats) -> None:
    prices = right[program.first_price :]
    for f in range(len(program.flows)):
        below, above, rising_w, falling_w = _terms(program, point, system, f)
        flow_w = (above * rising_w + below * falling_w) / (below + above)
        for a in range(2):
            prices[program.flow_ends[f, a]] += program.flows[f, a] * flow_w


@kernel
def finish_step(program: Program, point: Point, step: Point, system: System) -> None:
    """From the step in ν', those in the two slacks."""
    for f in range(len(program.flows)):
        below, above, rising_w, falling_w = _terms(program, point, system, f)
        pair, price_change = _pair(program, point, f), drawn(program, f, step.y)
        step.slack[pair] = (rising_w - falling_w + above * price_change) / (below + above)
        step.slack[pair + 1] = (rising_w - falling_w - below * price_change) / (below + above)
