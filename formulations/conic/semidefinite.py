"""Solve with a solver that has the semidefinite cone."""

import numpy as np

from formulations.conic.backend import Backend
from formulations.conic.blocks import Blocks
from formulations.conic.dual import DualProgram
from formulations.conic.incumbent import Incumbent, proving_penalty
from formulations.conic.parametrised import compiled
from formulations.conic.primal import PrimalProgram
from formulations.conic.scaling import Scaled
from formulations.problem.interface import Answer
from formulations.proof.audit import signal_to_noise

Form = type[PrimalProgram] | type[DualProgram]


def solve_semidefinite(backend: Backend, form: Form, scaled: Scaled) -> Answer:
    """One solve and, if that leaves the case open, a second.

    If no beams come near to meeting the constraints, the second may miss them at a high price. It
    is then always feasible, and its multipliers can prove the case infeasible. (Solvers' own
    certificates would serve too, but cvxpy passes on only some.) Otherwise the second is stricter,
    and is whitened for the interference that the first one found, which can be 10⁵ times the noise.
    """
    best, blocks = Incumbent(scaled, backend.tolerance), Blocks(scaled)

    def attempt(backend: Backend, blocks: Blocks, penalty: float = 0.0) -> str:
        program = compiled(form, backend.name, blocks.values(penalty), blocks.sizes)
        solved, solver_message = backend.run(program.problem)
        if solved:
            best.offer_beams(*blocks.beams(program.solved_blocks()))
            best.offer_dual(blocks.dual_point(program.multipliers(), penalty))
        return solver_message

    solver_message = attempt(backend, blocks)
    if scaled.weights is not None or best.proven:
        return best.answer(solver_message)
    if not best.within(0.1):
        attempt(backend, blocks, proving_penalty(scaled.case))
    if best.beams is not None and best.within(0.1) and not best.proven:
        levels = signal_to_noise(scaled.case, best.beams) / scaled.case.sinr
        solver_message = attempt(backend.stricter(), Blocks(scaled, np.maximum(levels, 1)))
    return best.answer(solver_message)
