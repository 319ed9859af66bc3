"""Solve with a solver that has only second-order cones, by moving the tangents to the last beams.

That is a local method. It stops when a mended dual point proves its beams, or proves the case
infeasible, or when nothing improves any more. Slack at a rising price makes any start a valid one.
"""

import numpy as np

from formulations.arrays import Complexes
from formulations.conic.answers import Best, proving_penalty
from formulations.conic.backend import Backend
from formulations.conic.blocks import whitener
from formulations.conic.cones import ConeData, ConeProgram
from formulations.conic.program import compiled
from formulations.conic.scaling import Scaled
from formulations.protocol import Answer

MAX_ROUNDS = 400
_PATIENCE = 5  # rounds in a row without progress
_NO_SLACK = 1e-7


def solve_iterated(backend: Backend, scaled: Scaled) -> Answer:
    """The best beams and the best dual point of all rounds."""
    data, best = ConeData(scaled), Best(scaled, backend.tolerance)
    lowest_penalty, highest_penalty = 100 * scaled.money(), proving_penalty(scaled.case)
    penalty, beams = lowest_penalty, _start(data)
    values = data.values() | scaled.supply(penalty) | data.tangents(beams)
    program = compiled(ConeProgram, backend.name, values, data.sizes)
    # Weighted rounds have no proof to wait for, and only steer the choice of links.
    least_progress = best.gap * (1e-4 if scaled.weights is None else 10)
    objective, streak, idle = np.inf, 0, 0

    for _ in range(MAX_ROUNDS):
        solved, complaint = backend.run(program.problem, program.compile_once)
        if not solved:
            return best.answer(complaint)
        money = scaled.money(penalty)
        previous, beams = beams, program.solved_beams() * data.usable
        progress = objective - program.problem.value * money
        objective = program.problem.value * money
        found = best.offer_beams(*np.split(beams, [len(scaled.channel)]))
        short = not found.passed and program.supply.slack_cost.value * money > _NO_SLACK * penalty
        if data.exact or short or abs(progress) < best.gap * found.scale:
            best.offer_dual(scaled.dual_point(program.multipliers(), penalty))

        stalled = abs(progress) <= (1e-3 * objective if short else least_progress * found.scale)
        idle = idle + 1 if stalled else 0
        if best.proven or (data.exact and not short):
            return best.answer(complaint)
        if idle >= _PATIENCE:
            return best.answer(complaint or "the rounds of cone programs stalled")

        # The penalty must pass the multipliers. Far above them, it drowns the prices.
        wanted = min(10 * penalty, highest_penalty) if short else penalty
        if not short and 1000 * program.largest_multiplier() * money < penalty:
            wanted = max(penalty / 10, lowest_penalty)
        if wanted != penalty:
            penalty, objective = wanted, np.inf
            program.fill(scaled.supply(penalty) | data.link_values(penalty))

        # Momentum, dropped whenever the objective rises.
        streak = streak + 1 if 0 < progress < np.inf else 0
        program.fill(data.tangents(beams + streak / (streak + 3) * (beams - previous)))
    return best.answer(f"{MAX_ROUNDS} rounds of cone programs did not close the gap")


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
