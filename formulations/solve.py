"""Solve problem (16): choose the links, ask the solver, and pass the answer to the audit."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.arrays import Floats
from formulations.errors import InputError
from formulations.fixed_links import audit_for, proven_answer
from formulations.options import FIXED_GAP, SEARCHED_GAP, SolveOptions
from formulations.problem.case import Case
from formulations.problem.flow_limits import useful_transmit_w
from formulations.problem.fronthaul import can_link_all, can_overload
from formulations.problem.interface import Answer, Solver
from formulations.problem.solution import Solution, Status
from formulations.proof.certificate import dual_value, infeasibility_threshold
from formulations.proof.repair import interference_proof
from formulations.proof.status import verdict
from formulations.search import AT_LIMIT
from formulations.search.links_nearest import nearest_links
from formulations.search.links_reweighted import solve_reweighted

if TYPE_CHECKING:
    from formulations.search.links_frontier import Frontier
    from formulations.search.sleep_exact import SleepSearch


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
            are fixed, and 1e-4 where they, or the RRHs that sleep, are chosen.
        tolerance: The accuracy that each solve aims for.
        max_iterations: The limit for each solve.
        solver_options: Passed to a cvxpy solver as they are.
        max_nodes: The most solves and bounded nodes in a search, 10,000 by default.
        link_penalty: What `"reweighted"` adds to its objective for each link.
    """
    if not isinstance(case, Case):
        raise InputError(f"solve needs a Case, not {case!r:.60}. Use read_case for a file.")
    options = SolveOptions.of(
        solver,
        links,
        gap,
        tolerance=tolerance,
        max_iterations=max_iterations,
        solver_options=solver_options,
        max_nodes=max_nodes,
        link_penalty=link_penalty,
    )
    return Subproblem(case, options).solve_case(case)


class Subproblem:
    """One frame, to be solved for several purchases. The searches carry their bounds over."""

    def __init__(self, case: Case, options: SolveOptions) -> None:
        self._case, self._options = case, options
        self._frontier: Frontier | None = None
        self._sleep: SleepSearch | None = None

    def solve(self, ahead_w: Floats) -> Solution:
        """Solve the frame with these purchases."""
        return self.solve_case(self._case.replace(ahead_w=ahead_w))

    def solve_case(self, case: Case) -> Solution:
        """Solve any case. It gains from the last one's bounds only if they hold for it too."""
        options = self._options
        fixed = options.links == "all" or not (options.link_penalty or can_overload(case))
        gap = FIXED_GAP if fixed and case.sleep_w is None else SEARCHED_GAP
        gap, links = gap if options.gap is None else options.gap, "all" if fixed else options.links
        solution = self._solved(case, links, gap)
        stalled = solution.status == Status.FEASIBLE and AT_LIMIT not in solution.message
        if stalled and case.flows and solution.dual is not None:
            return self._with_lower_power_limits(solution, links, gap)
        return solution

    def _solved(self, case: Case, links: str, gap: float) -> Solution:
        if case.sleep_w is not None:
            return self._with_sleep(case, gap)
        return self._awake(gap, case, links, self._options.max_nodes)

    def _with_lower_power_limits(self, first: Solution, links: str, gap: float) -> Solution:
        """Solve again, if huge power limits beside huge flows can be why the gap is open."""
        case = first.case
        most_w = useful_transmit_w(case, first.cost, first.scale)
        if most_w.sum() > case.max_transmit_w.sum() / 1000:
            return first
        again = self._solved(case.replace(max_transmit_w=most_w), links, gap)
        if not again.gap < first.gap:
            return first
        answer = Answer(
            beams=again.beams,
            energy_beams=again.energy_beams,
            flows=again.flow_w,
            dual=again.dual,
            reason=again.message.partition(": ")[2],
            counts=Counter(first.counts) + Counter(again.counts),
        )
        solution = verdict(case, answer, again.lower_bound, gap, self._options.links != "all")
        return replace(solution, _round_powers=again._round_powers)

    def _with_sleep(self, case: Case, gap: float) -> Solution:
        """Each set of RRHs is a case of its own. Their scales differ, so each gets half the gap."""
        from formulations.search.sleep_exact import SleepSearch
        from formulations.search.sleep_group_sparse import solve_group_sparse

        options = self._options

        def solve(each: Case, links: str, nodes: int, cutoff: float) -> Solution:
            chosen = options.link_penalty or can_overload(each)
            if links == "reweighted" and not options.traits.weighted:
                links = options.links
            return self._awake(gap / 2, each, links if chosen else "all", nodes, cutoff)

        if options.links == "reweighted":
            return solve_group_sparse(case, solve, "reweighted", gap)
        if self._sleep is None or not self._sleep.holds_for(case):
            self._sleep = SleepSearch(case, options.links)
        return self._sleep.run(case, solve, gap, options.max_nodes)

    def _awake(
        self, gap: float, case: Case, links: str, nodes: int, cutoff: float = np.inf
    ) -> Solution:
        """A case in which no RRH sleeps."""
        if links == "all" or not len(case.sinr):
            return self._with_every_link(case, gap)
        if links == "exact":
            return self._searched(case, gap, nodes, cutoff)
        if links == "nearest":
            return self._with_nearest_links(case, gap)
        relaxed = self._with_every_link(case, gap)
        options = self._options
        most = np.inf if options.links == "reweighted" else nodes  # only searches have a limit
        return solve_reweighted(relaxed, options.solver, gap, options.link_penalty, most)

    def _with_every_link(self, case: Case, gap: float) -> Solution:
        answer, bound = proven_answer(self._options.solver, case, case.allowed_links, gap)
        solution = verdict(case, answer, bound, gap, False, audit_for(self._options.traits))
        stalled = solution.status == Status.FAILED and answer.dual is not None
        if stalled and (dual := interference_proof(case, case.allowed_links)):
            proof = Answer(dual=dual, counts=answer.counts)
            return verdict(case, proof, dual_value(case, dual), gap, fronthaul=False)
        return solution

    def _with_nearest_links(self, case: Case, gap: float) -> Solution:
        """Other links may do better, so only the solve with every link gives a bound."""
        if not can_link_all(case):
            return verdict(case, Answer(), np.inf, gap, fronthaul=True)
        answer, own = proven_answer(self._options.solver, case, nearest_links(case), gap)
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

    def _searched(self, case: Case, gap: float, nodes: int, cutoff: float) -> Solution:
        """Branch and bound."""
        from formulations.search.links_exact import Search
        from formulations.search.links_frontier import Frontier

        if self._frontier is None or not self._frontier.holds_for(case):
            self._frontier = Frontier(case)
        options, frontier = self._options, self._frontier
        answer, bound = Search(case, options.solver, frontier, gap, nodes).run(cutoff)
        solution = verdict(case, answer, bound, gap, True, audit_for(options.traits))
        if solution.status in (Status.INFEASIBLE, Status.FAILED) and cutoff == np.inf:
            # The fronthaul is in the way only if the case can be served without it.
            relaxed = self._with_every_link(case, gap)
            if relaxed.status == Status.INFEASIBLE:
                return replace(relaxed, counts=solution.counts)
        return solution
