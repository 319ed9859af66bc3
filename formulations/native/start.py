"""A strictly feasible dual point of the right size, and the primal point central to it."""

import numpy as np

from formulations.arrays import Floats
from formulations.compiling import kernel
from formulations.native.factors import Factors, factorise
from formulations.native.newton import Point, set_linear_slacks
from formulations.native.program import EFFICIENCY, SELL, SPOT, Program, dual_value


@kernel
def _inside(program: Program, factors: Factors, y: Floats) -> bool:
    inside = factorise(program, factors, y)
    for margin in factors.margin:
        inside &= margin > 0
    return inside


@kernel
def start_at_prices(program: Program, factors: Factors, y: Floats, threshold: float) -> bool:
    """Start with `A = Q` at middling prices. False if a terminal can be reached by no antenna.

    That terminal's multiplier is then free, and is set so that `y` proves infeasibility.
    """
    for row in range(len(y)):
        y[row] = 0
    for n in range(program.rrh.shape[1]):
        y[program.first_price + n] = (program.rrh[SPOT, n] - program.rrh[SELL, n]) / 2
    factorise(program, factors, y)
    for j in range(len(factors.gain)):
        if factors.gain[j] == 0 and program.objective[program.entry_row[j]] > 0:
            y[program.entry_row[j]] = 2 * abs(threshold - dual_value(program, y))
            return False
    return True


@kernel
def start_inside(program: Program, factors: Factors, point: Point, tune: Floats) -> bool:
    """Raise the other multipliers to about their size at the optimum. False if rounding bars it."""
    y, terminals, rrhs = point.y, len(program.sinr), program.rrh.shape[1]
    beams, count = len(program.base), len(program.columns)
    # λ_i ← γ_i / (h_iᴴ (A − λ_i h_i h_iᴴ)_S⁻¹ h_i), the uplink powers' fixed point, stays feasible.
    for round_ in range(int(tune[0])):
        if round_ and not factorise(program, factors, y):
            return False
        for i in range(terminals):
            y[i] += program.sinr[i] * max(factors.margin[i], 0.0)
    share = 0.0
    for i in range(terminals):
        y[i] *= tune[1]
        share = max(share, y[i])
    for j in range(terminals, beams):
        if program.objective[program.entry_row[j]] > 0:
            row = program.entry_row[j]
            most = factors.margin[j] / -program.entry_weight[0, j]
            y[row] = min(y[row] or np.inf, tune[2] * most)
            share = max(share, y[row] * program.objective[row])

    dearest = 0.0
    for n in range(rrhs):
        dearest = max(dearest, program.rrh[SPOT, n] / program.rrh[EFFICIENCY, n])
    share = tune[3] * share or dearest
    typical_w = share / dearest
    for t in range(terminals, count):
        row = program.entry_row[t]
        if program.objective[row] <= 0:
            y[row] = share / max(-program.objective[row], typical_w)
    for row in range(terminals, len(y)):
        if y[row] == 0 or row >= program.first_price:
            y[row] = share / max(abs(program.objective[row]), typical_w)
    for n in range(rrhs):
        width = program.rrh[SPOT, n] - program.rrh[SELL, n] + y[program.first_price + 2 * rrhs]
        y[program.first_price + n] = width / 2

    for attempt in range(60):
        if _inside(program, factors, y):
            set_linear_slacks(program, point, 1.0)
            for j in range(beams):
                point.slack[j] = factors.margin[j]
            for pair in range(len(point.slack)):
                point.primal[pair] = share / point.slack[pair]
            return True
        for row in range(program.first_price):
            y[row] *= 0.5 if row >= terminals or attempt > 0 else 1.0
    return False
