"""Drive the search from Python, for any solver but the native one."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.jit import entry_point
from formulations.problem.case import Case
from formulations.problem.interface import Answer, Solver, ask
from formulations.proof import certificate
from formulations.proof.audit import audit, rrh_powers
from formulations.proof.repair import proven
from formulations.search import links_tree as search
from formulations.search.links_bounds import Fronthaul, Gains, choose_contested
from formulations.search.links_frontier import Frontier


@entry_point()
def _hand_out(
    tree: search.Tree, fronthaul: Fronthaul, gains: Gains, links: Bools
) -> tuple[int, bool]:
    return search.next_links(tree, links), choose_contested(fronthaul, links, gains)


@entry_point()
def _take_back(
    tree: search.Tree,
    fronthaul: Fronthaul,
    gains: Gains,
    split: bool,
    bound: float,
    slope: Floats,
    cost: float,
    scale: float,
) -> bool:
    if split:
        search.record_branch(tree, fronthaul, gains, bound, slope)
        return False
    return search.record_leaf(tree, bound, slope, cost, scale)


def search_with(solver: Solver, case: Case, frontier: Frontier) -> Answer:
    """Run a search that has begun to its end. Return the best link set's answer."""
    fronthaul, gains, links = frontier.fronthaul, frontier.gains, frontier.links
    best, reason, worked = Answer(), "", False
    counts: Counter[str] = Counter()
    while True:
        order, overloaded = _hand_out(frontier.tree, fronthaul, gains, links)
        if order == search.FINISHED:
            return replace(best, reason=reason, counts=counts)
        if order == search.NEEDS_ROOM:
            frontier.grow()
            continue

        answer, bound = proven(case, links, ask(solver.solve_fixed, case, links.copy()))
        counts.update(answer.counts)
        cost, scale, finding = _audited(case, answer, fronthaul=not overloaded)
        cutoff = frontier.cutoff
        if bound <= cutoff and (answer.dual is None or not reason):  # a failure explains the most
            reason = ": ".join(filter(None, [finding, answer.reason])) or reason
        # With no dual point, splitting proves nothing. It pays if the cost may still fall, or if
        # the solver failed here but has worked before.
        worked |= cost < np.inf
        pays = answer.dual is not None or cost < cutoff or (cost == np.inf and worked)
        split = overloaded and bound <= cutoff and pays
        if split:
            _tabulate(case, answer, bound, gains)
        slope = np.zeros(case.rrhs) if answer.dual is None else answer.dual.slope(case)
        cost = np.inf if overloaded else cost
        if _take_back(frontier.tree, fronthaul, gains, bool(split), bound, slope, cost, scale):
            best = answer


def _audited(case: Case, answer: Answer, fronthaul: bool) -> tuple[float, float, str]:
    """The cost and scale of an answer's beams. If they fail, an infinite cost and the reason."""
    if answer.beams is None or answer.energy_beams is None:
        return np.inf, 0.0, ""
    report = audit(case, answer.beams, answer.energy_beams, fronthaul, answer.flows)
    return (report.cost if report.passed else np.inf), report.scale, report.finding


def _tabulate(case: Case, answer: Answer, bound: float, gains: Gains) -> None:
    """Fill in each pattern's gains, and the links' powers."""
    gains.power[:] = 0 if answer.beams is None else rrh_powers(case, answer.beams)
    gains.table[:] = 0
    if answer.dual is None:
        return
    most = 2 * (certificate.infeasibility_threshold(case) - bound)
    for pattern in range(gains.table.shape[1]):
        linked = np.ones(case.rrhs, bool)
        linked[gains.contested] = pattern >> np.arange(len(gains.contested)) & 1
        with suppress(np.linalg.LinAlgError):  # rounding at the edge: a gain of 0 is always true
            gains.table[:, pattern] = certificate.gains(case, linked, answer.dual).clip(0, most)
