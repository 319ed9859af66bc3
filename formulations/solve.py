"""Solve problem (16): choose the links, ask the solver, and pass the answer to the audit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.arrays import Floats
from formulations.errors import InputError
from formulations.links.nearest import nearest_links
from formulations.links.reweighted import solve_reweighted
from formulations.options import FIXED_GAP, SEARCHED_GAP, SolveOptions, solver_arguments
from formulations.problem.case import Case
from formulations.problem.fronthaul import can_link_all, can_overload
from formulations.problem.interface import Answer, Solver
from formulations.problem.solution import Solution, Status
from formulations.proof.certificate import dual_value, infeasibility_threshold
from formulations.proof.repair import interference_proof, proven_answer
from formulations.proof.status import verdict

if TYPE_CHECKING:
    from formulations.links.frontier import Frontier


def solve(
    case: Case,
    solver: str | Solver = "native",
    links: str = "exact",
    gap: float | None = None,
    *,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    solver_options: Mapping[str, Any] | None = None,
    max_nodes: int | None = None,
    link_penalty: float = 0.0,
) -> Solution:
    """The cheapest beams for a case, audited. An infeasible case is an answer, not an exception.

    Args:
        solver: A name from `available_solvers()`, or an object with `solve_fixed`.
        links: `"exact"` searches the link sets, `"reweighted"` and `"nearest"` are the usual
            heuristics, and `"all"` leaves the fronthaul constraint out.
        gap: What `optimal` needs proven, as a share of `scale`. By default 1e-6 where the links
            are fixed, and 1e-4 where they are chosen.
        tolerance: The accuracy that each solve aims for.
        max_iterations: The limit for each solve.
        solver_options: Passed to a cvxpy solver as they are.
        max_nodes: The most link sets that `"exact"` solves, 10,000 by default.
        link_penalty: What `"reweighted"` adds to its objective for each link.
    """
    if not isinstance(case, Case):
        raise InputError(f"solve needs a Case, not {case!r:.60}. Use read_case for a file.")
    return Subproblem(case, SolveOptions.of(**solver_arguments(locals()))).solve_case(case)


class Subproblem:
    """One frame, to be solved for several purchases. The link search carries its bounds over."""

    def __init__(self, case: Case, method: SolveOptions) -> None:
        self._case, self._method = case, method
        self._frontier: Frontier | None = None

    def solve(self, ahead_w: Floats) -> Solution:
        """Solve the frame with these purchases."""
        return self.solve_case(self._case.replace(ahead_w=ahead_w))

    def solve_case(self, case: Case) -> Solution:
        """Solve any case. It gains from the last one's bounds only if they hold for it too."""
        method = self._method
        fixed = method.links == "all" or not (method.link_penalty or can_overload(case))
        gap = (FIXED_GAP if fixed else SEARCHED_GAP) if method.gap is None else method.gap
        if fixed or not len(case.sinr):
            return self._with_every_link(case, gap)
        if method.links == "exact":
            return self._searched(case, gap)
        if method.links == "nearest":
            return self._with_nearest_links(case, gap)
        relaxed = self._with_every_link(case, gap)
        return solve_reweighted(relaxed, method.solver, gap, method.link_penalty)

    def _with_every_link(self, case: Case, gap: float) -> Solution:
        answer, bound = proven_answer(self._method.solver, case, case.allowed_links, gap)
        solution = verdict(case, answer, bound, gap, fronthaul=False)
        stalled = solution.status == Status.FAILED and answer.dual is not None
        if stalled and (dual := interference_proof(case, case.allowed_links)):
            proof = Answer(dual=dual, counts=answer.counts)
            return verdict(case, proof, dual_value(case, dual), gap, fronthaul=False)
        return solution

    def _with_nearest_links(self, case: Case, gap: float) -> Solution:
        """Other links may do better, so only the solve with every link gives a bound."""
        if not can_link_all(case):
            return verdict(case, Answer(), np.inf, gap, fronthaul=True)
        answer, own = proven_answer(self._method.solver, case, nearest_links(case), gap)
        bound, counts = -np.inf, Counter({**answer.counts, "solves": 1})
        if answer.dual is not None:
            relaxed = self._with_every_link(case, gap)
            if relaxed.status == Status.INFEASIBLE:
                return relaxed
            bound, counts = relaxed.lower_bound, counts + Counter(relaxed.counts)
        reason = "the nearest links are a heuristic" if answer.beams is not None else answer.reason
        if own > infeasibility_threshold(case):
            reason = "the nearest links cannot serve it, but others may"
        return verdict(
            case, replace(answer, reason=reason, counts=counts), bound, gap, fronthaul=True
        )

    def _searched(self, case: Case, gap: float) -> Solution:
        """Branch and bound."""
        from formulations.links.exact import Search
        from formulations.links.frontier import Frontier

        if self._frontier is None or not self._frontier.holds_for(case):
            self._frontier = Frontier(case)
        method, frontier = self._method, self._frontier
        answer = Search(case, method.solver, frontier, gap, method.max_nodes).run()
        solution = verdict(case, answer, frontier.lower_bound, gap, fronthaul=True)
        if solution.status in (Status.INFEASIBLE, Status.FAILED):
            # The fronthaul is in the way only if the case can be served without it.
            relaxed = self._with_every_link(case, gap)
            if relaxed.status == Status.INFEASIBLE:
                return replace(relaxed, counts=solution.counts)
        return solution
