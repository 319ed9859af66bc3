"""Solve with a solver that has only second-order cones, by moving the tangents to the last beams.

That is a local method. It stops when a mended dual point proves its beams, or proves the case
infeasible, or when nothing improves any more. Slack at a rising price makes any start a valid one.
"""

import numpy as np

from formulations.arrays import Complexes
from formulations.conic.backend import Backend
from formulations.conic.blocks import whitener
from formulations.conic.cones import ConeData, ConeProgram
from formulations.conic.incumbent import Best, proving_penalty
from formulations.conic.parametrised import compiled
from formulations.conic.scaling import Scaled
from formulations.problem.interface import Answer

MAX_ROUNDS = 400
_PATIENCE = 6  # rounds in a row without progress
_NO_SLACK = 1e-7


def solve_iterated(backend: Backend, scaled: Scaled) -> Answer:
    """The best beams and the best dual point of all rounds."""
    data, best = ConeData(scaled), Best(scaled, backend.tolerance)
    penalty, beams = _lowest_penalty(scaled), _start(data)
    values = data.values() | scaled.supply(penalty) | data.tangents(beams)
    program = compiled(ConeProgram, backend.name, values, data.sizes)
    # Weighted rounds have no proof to wait for, and only steer the choice of links.
    least_progress = best.gap * (1e-4 if scaled.weights is None else 10)
    caller, last_objective, streak, idle = backend, np.inf, 0, 0

    for number in range(1, MAX_ROUNDS + 1):
        solved, complaint = caller.run(program.problem, program.compile_once)
        if not solved:
            return best.answer(complaint)
        previous, beams = beams, program.solved_beams() * data.usable
        found = best.offer_beams(*np.split(beams, [len(scaled.channel)]))
        short = not found.passed and program.slack_used() > _NO_SLACK
        objective = np.asarray(program.problem.value).item() * scaled.money(penalty)
        progress, last_objective = last_objective - objective, objective
        stalled = abs(progress) <= (1e-3 * objective if short else least_progress * found.scale)
        idle = idle + 1 if stalled else 0
        done = data.exact and not short
        stuck = idle >= _PATIENCE or number == MAX_ROUNDS

        # Mending costs as much as a round, so it waits until a proof is in reach.
        in_reach = abs(progress) < 0.3 * best.gap * found.scale and number % 2 == 0
        if done or stuck or short or in_reach:
            best.offer_dual(scaled.dual_point(program.multipliers(), penalty))
        if done or best.proven:
            return best.answer(complaint)
        if stuck:
            break

        if idle > 1 and found.passed and scaled.weights is None:
            caller = backend.stricter()
        if (wanted := _next_penalty(scaled, program, penalty, short)) != penalty:
            penalty, last_objective = wanted, np.inf
            program.fill(scaled.supply(penalty) | data.link_values(penalty))
        # Momentum, dropped whenever the objective rises.
        streak = streak + 1 if 0 < progress < np.inf else 0
        program.fill(data.tangents(beams + streak / (streak + 3) * (beams - previous)))
    return best.answer(complaint or f"the cone programs were given up after {number} rounds")


def _lowest_penalty(scaled: Scaled) -> float:
    return 100 * scaled.money()


def _next_penalty(scaled: Scaled, program: ConeProgram, penalty: float, short: bool) -> float:
    """Slack is unused once its price passes the multipliers. Far above them, it drowns the cost."""
    if short:
        return min(10 * penalty, proving_penalty(scaled.case))
    if 1000 * program.largest_multiplier() * scaled.money(penalty) < penalty:
        return max(penalty / 10, _lowest_penalty(scaled))
    return penalty


def _start(data: ConeData) -> Complexes:
    """Energy beams towards all that wants power, and around the information terminals."""
    beams = np.zeros(data.usable.shape, dtype=complex)
    terminals = len(data.scaled.channel)
    around = whitener(data.scaled, terminals)
    for count, factor in enumerate(factor for factor in data.wanted if len(factor)):
        _, gains, directions = np.linalg.svd(factor @ around, full_matrices=False)
        if gains[0] > 0:
            beams[terminals + count % data.energy_beams] += around @ directions[0].conj() / gains[0]
    return beams
