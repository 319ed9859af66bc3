"""The cvxpy model, open to constraints of any kind. Its own constraints are in `primal`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from numpy.typing import ArrayLike

from formulations import memory
from formulations.arrays import Bools, Complexes, Floats
from formulations.conic import resources
from formulations.conic.backend import DIALECTS
from formulations.conic.blocks import Blocks, hermitian_parts
from formulations.conic.incumbent import real_beams
from formulations.conic.parametrised import shapes_of
from formulations.conic.primal import PrimalProgram
from formulations.conic.scaling import Scaled
from formulations.conic.solver import ConicSolver
from formulations.errors import InputError
from formulations.options import FIXED_GAP, SolveOptions
from formulations.problem.case import Case, require_plain_targets
from formulations.problem.interface import Answer, ask
from formulations.proof import audit
from formulations.proof.repair import proven
from formulations.proof.solution import Solution, Status
from formulations.proof.status import verdict

_TOLERANCE = 1e-10  # tighter than usual, since the blocks are not whitened for added constraints


class Model:
    """Problem (16) as a semidefinite program in cvxpy, to which you can add constraints.

    `links` is an N × I mask, such as a solution's `links`. With `"all"`, every allowed link is
    used and the fronthaul constraint is left out. The attributes are cvxpy expressions, in watts.
    """

    beam_covariances: tuple[cp.Expression, ...]
    """`W_i`, which stands for `w_i w_iᴴ`: Hermitian, L × L, for each information terminal."""
    energy_covariance: cp.Expression
    """`V`."""
    covariance: cp.Expression
    """`R = Σ W_i + V`."""
    transmit_w: cp.Expression
    """`P_n`, for each RRH."""

    def __init__(self, case: Case, links: ArrayLike | str = "all") -> None:
        require_plain_targets(case, "Model")
        self._case, self._links = case, _mask(case, links)
        self._fronthaul = not isinstance(links, str)
        self._added: list[tuple[str, cp.Constraint]] = []
        if reason := self._refusal("scs"):
            raise InputError(f"The case is too large for the cvxpy model: {reason}.")

        self._blocks = blocks = Blocks(Scaled(case, self._links, reduce=False))
        values = blocks.values()
        self._program = PrimalProgram(shapes_of(values), blocks.sizes)
        self._program.fill(values)
        x, unit_w = self._program.variables, blocks.scaled.unit_w
        self._variables = dict(zip(blocks.whiteners, x.real_blocks, strict=True))
        *beams, self.energy_covariance = map(self._in_watts, range(len(case.sinr) + 1))
        self.beam_covariances = tuple(beams)
        self.covariance = sum(beams, start=self.energy_covariance)
        self.transmit_w = unit_w * x.radiated

    def add(self, constraint: cp.Constraint, name: str = "added") -> None:
        """Add a convex constraint on this model's expressions. The name appears in messages."""
        if not isinstance(constraint, cp.Constraint):
            raise InputError(
                f"add needs a cvxpy constraint, such as model.transmit_w[0] <= 1, "
                f"not {constraint!r:.60}."
            )
        if not constraint.is_dcp():
            raise InputError(f"The {name} constraint is not convex by cvxpy's rules. Rewrite it.")
        self._added.append((str(name), constraint))

    def solve(
        self,
        solver: str = "clarabel",
        gap: float | None = None,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        solver_options: Mapping[str, Any] | None = None,
    ) -> Solution:
        """Solve, recover beams, and audit them against every constraint, the added ones too.

        The bound knows nothing of the added constraints. Where one of them raises the cost, the
        status is `feasible`. Afterwards the expressions hold the values of the recovered beams.
        """
        if tolerance is None and self._added and str(solver).lower() in DIALECTS:
            tolerance = _TOLERANCE
        settings: dict[str, Any] = {"tolerance": tolerance, "max_iterations": max_iterations}
        chosen = SolveOptions.of(
            solver, "all", gap, solver_options=solver_options, **settings
        ).solver
        if not (isinstance(chosen, ConicSolver) and chosen.backend.semidefinite):
            raise InputError(
                f"A Model needs a cvxpy solver with the semidefinite cone, such as 'clarabel' or "
                f"'scs', not {solver!r}. Constraints tr(M R) ≤ b work with every solver, in the "
                "case's `constraints`."
            )
        case, links = self._case, self._links
        answer = ask(lambda case, links: self._answer(chosen), case, links)
        wanted = FIXED_GAP if gap is None else gap
        solution = verdict(case, *proven(case, links, answer), wanted, self._fronthaul)
        if solution.status in (Status.INFEASIBLE, Status.FAILED) or not self._added:
            return solution

        excess, name = self._worst_added(solution)
        if excess <= audit.TOLERANCE:
            return replace(solution, violation=max(solution.violation, excess))
        reason = f"the recovered beams break the {name} constraint by {excess:.1e}"
        failed = verdict(case, Answer(reason=reason), solution.lower_bound, wanted, self._fronthaul)
        return replace(failed, violation=excess)

    def _answer(self, solver: ConicSolver) -> Answer:
        if reason := self._refusal(solver.name):
            return Answer(reason=reason)
        program, blocks = self._program, self._blocks
        constraints = [
            *program.problem.constraints,
            *(_normalised(each) for _, each in self._added),
        ]
        problem = cp.Problem(program.problem.objective, constraints)
        solved, complaint = solver.backend.run(problem, compile_once=False)
        if not solved:
            # Only the case's own constraints can be proven infeasible.
            return Answer(dual=solver.solve_fixed(self._case, self._links).dual, reason=complaint)
        beams, energy_beams, _ = real_beams(blocks.scaled, *blocks.beams(program.solved_blocks()))
        dual = blocks.dual_point(program.multipliers())
        reason = complaint or ("the bound leaves out the added constraints" if self._added else "")
        return Answer(beams=beams, energy_beams=energy_beams, dual=dual, reason=reason)

    def _refusal(self, solver: str) -> str:
        """Given the primal form, every interior-point solver needs what Clarabel does."""
        like = solver if solver == "scs" else "clarabel"
        needed = resources.bytes_needed(like, True, self._case, self._links, reduce=False)
        free = memory.bytes_free()
        return resources.too_large(solver, needed, free) if needed > free else ""

    def _in_watts(self, terminal: int) -> cp.Expression:
        """`T X Tᴴ` for one block; zeros for a terminal with no link."""
        if terminal not in self._variables:
            return cp.Constant(np.zeros((self._case.channel.shape[1],) * 2))
        t = self._blocks.whiteners[terminal] * np.sqrt(self._blocks.scaled.unit_w)
        real, imaginary = hermitian_parts(self._variables[terminal])
        return cp.hermitian_wrap(t @ (real + 1j * imaginary) @ t.conj().T)

    def _set_blocks(self, factors: list[Complexes]) -> None:
        """Make each block the sum of `w wᴴ` over its factor's rows."""
        for terminal, variable in self._variables.items():
            t = self._blocks.whiteners[terminal] * np.sqrt(self._blocks.scaled.unit_w)
            f = np.linalg.lstsq(t, factors[terminal].T)[0]
            real = np.vstack([f.real, f.imag])
            variable.value = real @ real.T

    def _worst_added(self, solution: Solution) -> tuple[float, str]:
        """The largest relative excess over an added constraint, at the solution's beams."""
        size, blocks = solution.beams.shape[1], len(self._variables)
        even = np.eye(size, dtype=complex) * np.sqrt(solution.transmit_w.sum() / size / blocks)
        self._set_blocks([even] * (len(solution.beams) + 1))
        typical = [_magnitude(constraint) for _, constraint in self._added]
        self._set_blocks([*solution.beams[:, None, :], solution.energy_beams])
        return max(
            (_excess(constraint, each), name)
            for (name, constraint), each in zip(self._added, typical, strict=True)
        )


def _mask(case: Case, links: Any) -> Bools:
    if not isinstance(links, str):
        return case.replace(allowed_links=links).allowed_links & case.allowed_links
    if links != "all":
        raise InputError(f"A Model's links are 'all' or an N × I mask, not {links!r}.")
    return case.allowed_links


def _magnitude(constraint: cp.Constraint) -> Floats:
    """The size of a constraint's sides: entry by entry for `<=`, `>=` and `==`."""
    sizes = [np.abs(np.asarray(side.value)) for side in constraint.args]
    if isinstance(constraint, Inequality | Equality):
        return np.maximum(*sizes)
    return np.max([size.max() for size in sizes])


def _constant_side(constraint: cp.Constraint) -> Floats:
    """The size of the constant side of `<=`, `>=` or `==`; 0 where there is none."""
    if isinstance(constraint, Inequality | Equality):
        for side in constraint.args:
            if side.is_constant():
                return np.abs(np.broadcast_to(np.asarray(side.value), constraint.shape))
    return np.zeros(())


def _normalised(constraint: cp.Constraint) -> cp.Constraint:
    """The same with a constant side of 1. A solver would take a limit of 1e-12 W for met."""
    size = _constant_side(constraint)
    if not size.any():
        return constraint
    left, right = (cp.multiply(1 / np.where(size, size, 1), side) for side in constraint.args)
    return left <= right if isinstance(constraint, Inequality) else left == right


def _excess(constraint: cp.Constraint, typical: Floats) -> float:
    """The violation, relative to the constant side, as in the audit.

    With no such side, or one of 0, it is relative to the larger side, but at least to a thousandth
    of what that would be if the same power were radiated evenly.
    """
    unit = np.fmax(_magnitude(constraint), 1e-3 * np.nan_to_num(typical, posinf=0))
    constant = _constant_side(constraint)
    unit = np.where(constant, constant, unit)
    worst = np.max(np.asarray(constraint.residual) / np.maximum(unit, 1e-300))
    return float(worst) if worst == worst else np.inf
