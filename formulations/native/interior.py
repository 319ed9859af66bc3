"""The interior-point loop for one link set: predictor, corrector, and a checked step."""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.jit import kernel, spliced
from formulations.native import fixed_point
from formulations.native.best import BOUND, COST, SCALE, Best, keep_beams, keep_bound, measure
from formulations.native.dual_program import Program
from formulations.native.factors import Factors, factorise, form_groups, invert
from formulations.native.iterate import Point, System, set_best_shapes
from formulations.native.newton import (
    aim_at_optimum,
    aim_at_path,
    factorise_matrix,
    find_step,
    form_matrix,
)
from formulations.native.start import save, start_at_prices, start_inside
from formulations.native.vectors import times


class Goal(NamedTuple):
    """When a solve may stop."""

    tolerance: float  # the gap to aim for
    acceptable: float  # a gap that needs no careful second pass
    cutoff: float  # stop once the bound is above this
    max_iterations: int  # over both passes


class Pace(NamedTuple):
    """How boldly a pass steps."""

    least_centring: float  # σ, the target as a share of the mean product
    shortest_fraction: float  # of the way to the boundary, after a predictor that went nowhere
    longest_fraction: float  # and after one that went all the way
    trust: float  # in the predictor's second-order terms, over its squared length
    patience: int  # very short steps before giving up
    iterations: int
    waits: bool  # lowers the target only once feasible beams have caught up with it


BOLD = Pace(1e-4, 0.95, 0.999, 100.0, 8, 40, False)
CAREFUL = Pace(0.2, 0.8, 0.9, 1.0, 300, 2**31, True)

_TEXTBOOK, _BOLDLY, _CAREFULLY = range(3)
_WARM_GAP = 3e-3  # a later iterate is too near the boundary to start from with other links


class Work(NamedTuple):
    factors: Factors
    point: Point
    step: Point
    system: System
    best: Best
    warm: Floats  # an early iterate of a search's first solve, or empty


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


@spliced
def _move_dual(
    program: Program, factors: Factors, point: Point, step: Point, length: float, keep: float
) -> float:
    """Step `y`, and back off until each margin keeps its share. Return the length, or 0."""
    beams = len(factors.margin)
    for _ in range(30):
        for row in range(len(point.y)):
            point.y[row] = point.slack[beams + row] + length * step.y[row]
        inside = factorise(program, factors, point.y)
        for j in range(beams):
            inside &= factors.margin[j] > keep * point.slack[j]
        if inside:
            for pair in range(len(point.slack)):
                moved = point.slack[pair] + length * step.slack[pair]
                point.slack[pair] = factors.margin[pair] if pair < beams else moved
            return length
        length *= 0.7
    return 0.0


@kernel
def _move_primal(factors: Factors, point: Point, step: Point, length: float, target: float) -> None:
    """Step the primal. No product may lag far behind the target, or the next step would jam."""
    for pair in range(len(point.primal)):
        moved = point.primal[pair] + length * step.primal[pair]
        point.primal[pair] = max(moved, 0.1 * target / point.slack[pair])
    for j in range(len(factors.group)):
        for k in range(factors.start[factors.group[j], -1]):
            point.shape[j, k] += times(length, step.shape[j, k])


@spliced
def _iterate(program: Program, work: Work, pace: Pace, least_target: float) -> float:
    """One Mehrotra step. Return the dual's step length."""
    factors, point, step, system, best, _ = work
    form_matrix(program, factors, point, system)
    factorise_matrix(system.matrix)
    now = _mean_product(point, step, system, 0.0, 0.0)

    aim_at_optimum(program, factors, point, system)
    find_step(program, factors, point, step, system)
    primal, dual = _longest_steps(point, step, system)
    primal, dual = min(primal, 1.0), min(dual, 1.0)
    reach = min(primal, dual)
    left = min(_mean_product(point, step, system, primal, dual) / now, 1.0)
    target = max(now * max(left * left, pace.least_centring), least_target)
    if pace.waits:
        gap = best.figures[COST] - best.figures[BOUND]
        target = max(target, min(now, gap / (20 * len(point.primal))))

    # The predictor's second-order terms mislead if it was short, or if the target is not near 0.
    trust = min(1.0, pace.trust * reach * reach) * max(1 - target / now, 0.0)
    aim_at_path(program, factors, point, step, system, target, trust)
    find_step(program, factors, point, step, system)
    primal, dual = _longest_steps(point, step, system)
    fraction = pace.shortest_fraction + reach * (pace.longest_fraction - pace.shortest_fraction)
    dual = _move_dual(program, factors, point, step, min(fraction * dual, 1.0), (1 - fraction) / 3)
    _move_primal(factors, point, step, min(fraction * primal, 1.0), target)
    return dual


@spliced
def _follow_path(program: Program, work: Work, goal: Goal, attempt: int, spent: int) -> int:
    """One pass. Return the iterations taken."""
    factors, point, _, system, best, warm = work
    pace = CAREFUL if attempt == _CAREFULLY else BOLD
    saving = len(warm) > 0 and warm[0] == 0
    if attempt == _TEXTBOOK:
        inside = fixed_point.uplink(program, factors, point, goal.tolerance)
    else:
        reachable = start_at_prices(program, factors, point.y, goal.cutoff)
        keep_bound(program, point.y, best)
        known = warm[: 0 if saving or attempt == _CAREFULLY else len(warm)]
        inside = reachable and start_inside(program, factors, point, attempt == _CAREFULLY, known)
    if not inside:
        return 0
    invert(program, factors)
    set_best_shapes(factors, point.shape)
    if attempt == _TEXTBOOK:
        fixed_point.downlink(program, point)
    iteration, short_steps, last_bound, length = 0, 0, np.inf, 1.0
    while length > 0:
        bound = keep_bound(program, point.y, best)
        measure(program, factors, point, system, best)
        keep_beams(program, point, system, best)
        spent_all = iteration >= min(pace.iterations, goal.max_iterations - spent)
        stuck = spent_all or short_steps > pace.patience or attempt == _TEXTBOOK
        if stuck or _reached(best.figures, goal.tolerance, goal.cutoff):
            break
        if saving and not (iteration and _reached(best.figures, _WARM_GAP, np.inf)):
            save(point, warm)
        if iteration:
            invert(program, factors)
        set_best_shapes(factors, system.best_shape)
        # With no feasible beams yet, the bound may have far to climb: keep the target in scale.
        climb = bound - last_bound if best.figures[COST] == np.inf else 0.0
        length = _iterate(program, work, pace, climb / len(point.primal))
        iteration, short_steps, last_bound = iteration + 1, short_steps + (length < 0.01), bound
    return iteration


@spliced
def solve_links(program: Program, work: Work, links: Bools, goal: Goal) -> tuple[int, int]:
    """Solve one link set into `work.best`. Return the iterations and the hand-overs, 0 or 1.

    Bold steps solve nearly every case. The rest start again with short, well-centred ones.
    """
    figures = work.best.figures
    figures[BOUND], figures[COST], figures[SCALE] = -np.inf, np.inf, 0.0
    form_groups(program, work.factors, links)
    spent = attempt = 0
    textbook = fixed_point.applies(program) and not len(work.warm)
    for attempt in range(_TEXTBOOK if textbook else _BOLDLY, _CAREFULLY + 1):
        spent += _follow_path(program, work, goal, attempt, spent)
        enough = goal.tolerance if attempt == _TEXTBOOK else goal.acceptable
        if spent >= goal.max_iterations or _reached(figures, enough, goal.cutoff):
            break
    return spent, int(attempt == _CAREFULLY)
