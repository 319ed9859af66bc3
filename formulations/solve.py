"""Solve problem (16): choose the links, ask the solver, and pass the answer to the audit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.errors import InputError
from formulations.links import reweighted
from formulations.options import FIXED_GAP, SEARCHED_GAP, SolveOptions
from formulations.problem.case import Case
from formulations.problem.interface import Answer, Solver, ask
from formulations.problem.solution import Solution, Status
from formulations.proof.audit import FRONTHAUL_SLACK, rrh_powers
from formulations.proof.certificate import infeasibility_threshold
from formulations.proof.repair import proven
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
        links: `"exact"` searches the link sets, `"reweighted"` is the usual heuristic, and
            `"all"` leaves the fronthaul constraint out.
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
    method = SolveOptions.of(
        solver,
        links,
        gap,
        tolerance=tolerance,
        max_iterations=max_iterations,
        solver_options=solver_options,
        max_nodes=max_nodes,
        link_penalty=link_penalty,
    )
    return Subproblem(case, method).solve_case(case)


class Subproblem:
    """One frame, to be solved for several purchases. The link search carries its bounds over."""

    def __init__(self, case: Case, method: SolveOptions) -> None:
        self._case, self._method = case, method
        self._frontier: Frontier | None = None
        self._fixed = method.links == "all" or not (method.link_penalty or _can_overload(case))
        default_gap = FIXED_GAP if self._fixed else SEARCHED_GAP
        self._gap = default_gap if method.gap is None else method.gap

    def solve(self, ahead_w: Floats) -> Solution:
        """Solve the frame with these purchases."""
        return self.solve_case(self._case.replace(ahead_w=ahead_w))

    def solve_case(self, case: Case) -> Solution:
        """Solve a case that differs from the frame's in its purchases at most."""
        if self._fixed or not len(case.sinr):
            return self._with_every_link(case)
        return self._searched(case) if self._method.links == "exact" else self._reweighted(case)

    def _answer(self, case: Case, links: Bools) -> tuple[Answer, float]:
        """The solver's answer for fixed links, and the bound that it proves."""
        solver: Any = self._method.solver
        if self._method.is_native:
            return proven(case, links, ask(solver.solve_fixed, case, links, self._gap), exact=True)
        return proven(case, links, ask(solver.solve_fixed, case, links.copy()))

    def _with_every_link(self, case: Case) -> Solution:
        return verdict(case, *self._answer(case, case.allowed_links), self._gap, fronthaul=False)

    def _searched(self, case: Case) -> Solution:
        """Branch and bound."""
        from formulations.links.exact import Search
        from formulations.links.frontier import Frontier

        self._frontier = frontier = self._frontier or Frontier(case)
        answer = Search(case, self._method, frontier, self._gap).run()
        solution = verdict(case, answer, frontier.lower_bound, self._gap, fronthaul=True)
        if solution.status == Status.INFEASIBLE:
            # The fronthaul is in the way only if the case can be served without it.
            relaxed = self._with_every_link(case)
            if relaxed.status == Status.INFEASIBLE:
                return replace(relaxed, counts=solution.counts)
        return solution

    def _reweighted(self, case: Case) -> Solution:
        """Reweight, round and repair. Its bound is the one with every link."""
        relaxed = self._with_every_link(case)
        if relaxed.status in (Status.INFEASIBLE, Status.FAILED):
            return relaxed
        if not reweighted.can_link_all(case):
            return verdict(case, Answer(), np.inf, self._gap, fronthaul=True)
        counts, penalty = Counter(relaxed.counts), self._method.link_penalty
        first = rrh_powers(case, relaxed.beams)
        powers, broke_off = reweighted.reweight(case, self._method.solver, first, penalty, counts)

        links: Bools | None = reweighted.rounded(case, powers[-1], sparse=penalty > 0)
        tried: list[bytes] = []
        while links is not None and len(tried) < links.size:
            tried.append(links.tobytes())
            answer, bound = self._answer(case, links)
            counts.update(answer.counts, solves=1)
            reason = "; ".join(filter(None, ["reweighting is a heuristic", broke_off]))
            if answer.beams is None:
                last = "infeasible" if bound > infeasibility_threshold(case) else answer.reason
                reason = f"{reweighted.GAVE_UP} that it could serve (the last one: {last})"
            answer = replace(answer, reason=reason, counts=counts)
            solution = verdict(case, answer, relaxed.lower_bound, self._gap, fronthaul=True)
            if solution.status != Status.FAILED:
                break
            repairs = reweighted.repairs(case, links, powers[-1], answer.dual)
            links = next((each for each in repairs if each.tobytes() not in tried), None)
        return replace(solution, _round_powers=tuple(powers))


def _can_overload(case: Case) -> bool:
    return bool((case.allowed_links @ case.rates > case.fronthaul_bps_hz * FRONTHAUL_SLACK).any())
