"""The interior-point loop for one link set: predictor, corrector, and a checked step."""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.compiling import kernel
from formulations.native.best import BOUND, COST, SCALE, Best, keep_beams, keep_bound, measure
from formulations.native.factors import Factors, factorise, form_groups, invert
from formulations.native.newton import (
    Point,
    System,
    aim_at_optimum,
    aim_at_path,
    factorise_matrix,
    find_step,
    form_matrix,
    set_best_shapes,
    set_linear_slacks,
)
from formulations.native.program import Program
from formulations.native.start import start_at_prices, start_inside
from formulations.native.vectors import times


class Goal(NamedTuple):
    """When a solve may stop."""

    tolerance: float  # the gap to aim for
    acceptable: float  # a gap that needs no careful second pass
    cutoff: float  # stop once the bound is above this
    max_iterations: int  # over both passes


class Work(NamedTuple):
    factors: Factors
    point: Point
    step: Point
    system: System
    best: Best


@kernel
def _reached(figures: Floats, gap: float, cutoff: float) -> bool:
    if figures[BOUND] > cutoff:
        return True
    if figures[COST] == np.inf:
        return False
    return figures[COST] - figures[BOUND] <= gap * figures[SCALE] or figures[SCALE] == 0


@kernel
def _longest_steps(point: Point, step: Point, system: System) -> tuple[float, float]:
    """How far the primal and the dual may go before a pair reaches 0.

    A beam's margin is curved, `s + slope·α − bend·α²`, so its limit is an estimate.
    """
    primal = dual = 1e-9
    for pair in range(len(point.primal)):
        primal = max(primal, -step.primal[pair] / point.primal[pair])
        slack, fall = point.slack[pair], -step.slack[pair]
        if pair < len(system.slope):
            slope, bend = system.slope[pair], max(system.bend[pair], 0.0)
            fall = (np.sqrt(slope * slope + 4 * bend * slack) - slope) / 2
        dual = max(dual, fall / slack)
    return 1 / primal, 1 / dual


@kernel
def _mean_product(point: Point, step: Point, system: System, primal: float, dual: float) -> float:
    """The mean of `primal · slack` over the pairs, after steps of these lengths."""
    total = 0.0
    for pair in range(len(point.primal)):
        slack = point.slack[pair]
        if dual > 0 and pair < len(system.slope):
            slack += dual * (system.slope[pair] - dual * system.bend[pair])
        elif dual > 0:
            slack += dual * step.slack[pair]
        total += slack * (point.primal[pair] + (primal * step.primal[pair] if primal > 0 else 0.0))
    return total / len(point.primal)


@kernel
def _move_dual(
    program: Program, factors: Factors, point: Point, step: Point, length: float, keep: float
) -> float:
    """Step `y`, and back off until each margin keeps its share. Return the length, or 0."""
    moved = 0.0
    for _ in range(30):
        for row in range(len(point.y)):
            point.y[row] += (length - moved) * step.y[row]
        moved = length
        set_linear_slacks(program, point, 1.0)
        beams = len(factors.margin)
        inside = factorise(program, factors, point.y)
        for j in range(beams):
            inside &= factors.margin[j] > keep * point.slack[j]
        for pair in range(beams, len(point.slack)):
            inside &= point.slack[pair] > 0
        if inside:
            for j in range(beams):
                point.slack[j] = factors.margin[j]
            return length
        length *= 0.7
    return 0.0


@kernel
def _move_primal(factors: Factors, point: Point, step: Point, length: float) -> None:
    for pair in range(len(point.primal)):
        point.primal[pair] += length * step.primal[pair]
    for j in range(len(factors.group)):
        for k in range(factors.start[factors.group[j], -1]):
            point.shape[j, k] += times(length, step.shape[j, k])


@kernel
def _iterate(program: Program, work: Work, careful: bool, tune: Floats) -> bool:
    """One Mehrotra step. False if the dual cannot move."""
    factors, point, step, system, _ = work
    form_matrix(program, factors, point, system)
    factorise_matrix(system.matrix)
    now = _mean_product(point, step, system, 0.0, 0.0)

    aim_at_optimum(program, factors, point, system)
    find_step(program, factors, point, step, system)
    primal, dual = _longest_steps(point, step, system)
    primal, dual = min(primal, 1.0), min(dual, 1.0)
    progress = min(_mean_product(point, step, system, primal, dual) / now, 1.0)
    centring = max(progress * progress, tune[4])
    fraction = tune[5] + tune[6] * min(primal, dual)
    trust = min(1.0, tune[7] * primal * dual)

    aim_at_path(program, factors, point, step, system, centring * now, trust)
    find_step(program, factors, point, step, system)
    primal, dual = _longest_steps(point, step, system)
    primal, dual = min(fraction * primal, 1.0), min(fraction * dual, 1.0)
    if tune[8]:
        dual = min(primal, dual)
    dual = _move_dual(program, factors, point, step, dual, tune[9] * (1 - fraction))
    _move_primal(factors, point, step, dual if tune[8] else primal)
    if tune[15]:
        print(now, centring, primal, dual, work.best.figures[0], work.best.figures[1])
    return dual > 0


@kernel
def _follow_path(program: Program, work: Work, goal: Goal, careful: bool, limit: int, tune: Floats) -> int:
    """One pass from a cold start. Return the iterations taken."""
    factors, point, _, system, best = work
    reachable = start_at_prices(program, factors, point.y, goal.cutoff)
    keep_bound(program, point.y, best)
    if not reachable or not start_inside(program, factors, point, tune):
        return 0
    invert(program, factors)
    set_best_shapes(factors, point.shape)
    for iteration in range(limit + 1):
        keep_bound(program, point.y, best)
        measure(program, factors, point, system, best)
        keep_beams(program, point, system, best)
        if iteration == limit or _reached(best.figures, goal.tolerance, goal.cutoff):
            return iteration
        if iteration:
            invert(program, factors)
        set_best_shapes(factors, system.best_shape)
        if not _iterate(program, work, careful, tune):
            return iteration + 1
    return limit


@kernel
def solve_links(program: Program, work: Work, links: Bools, goal: Goal, tune: Floats) -> tuple[int, int]:
    """Solve one link set into `work.best`. Return the iterations, and 1 if handed over, else 0.

    Bold steps solve nearly every case. The rest start again with short, well-centred ones.
    """
    figures = work.best.figures
    figures[BOUND], figures[COST], figures[SCALE] = -np.inf, np.inf, 0.0
    form_groups(program, work.factors, links)
    iterations = 0
    for careful in range(2):
        left = goal.max_iterations - iterations
        iterations += _follow_path(program, work, goal, careful > 0, left if careful else min(left, 40), tune[careful])
        if iterations >= goal.max_iterations or _reached(figures, goal.acceptable, goal.cutoff):
            return iterations, careful
    return iterations, 1
