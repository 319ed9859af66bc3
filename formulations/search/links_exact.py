"""`links="exact"`: the cheapest links that fit the fronthaul, by branch and bound.

A node of the tree (`links_tree.py`) has some links removed and some kept. Its solve ignores the
fronthaul, and it branches on the links of an RRH that is then overloaded. A `Frontier` holds the
tree and runs that search, which mostly ends within a few dozen solves. This file helps one that
goes on, at a few pauses, in two ways:

- Better links lower the cutoff, and so close more nodes. The search is *offered* the reweighting
  heuristic's links, and then swaps of one link for another.
- Where the SINR targets are the only demands, it is the bounds that are weak. A second tree, whose
  nodes are bounded by *cuts*, then takes over for as long as its bound is higher. A cut is an
  inequality in the RRHs' powers that all feasible beams keep, and `cuts.py` derives it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.fixed_links import proven_answer
from formulations.interrupts import stop_if_asked
from formulations.problem.case import Case
from formulations.problem.fronthaul import usable_links
from formulations.problem.interface import Answer, DualPoint, ask, traits_of
from formulations.proof import certificate
from formulations.proof.audit import rrh_powers, signal_to_noise
from formulations.search import AT_LIMIT, links_reweighted
from formulations.search.cuts import OFF, OPEN, Costs, cuts_see_the_demands
from formulations.search.cuts_relaxation import LinkRelaxation
from formulations.search.cuts_tree import CutTree, batch_size
from formulations.search.links_frontier import Frontier, search_with

PAUSES = (150, 1000, 4000)
"""The numbers of solves at which a search is helped."""
PATIENCE = 40
"""Swaps tried in a row with no gain."""
FIRST_CUT_NODES = 300
"""The second tree gets this many nodes in which to overtake the first one's bound."""
ROUNDS, ROOT_ROUNDS = 6, 30
"""The rounds of reweighting that find a node's cut, and the root's."""


class LinkSearch:
    """One trial's search. Its solves and the nodes that cuts bound count towards `max_nodes`."""

    def __init__(
        self, case: Case, solver: Any, frontier: Frontier, gap: float, max_nodes: int
    ) -> None:
        self._case, self._solver, self._traits = case, solver, traits_of(solver)
        self._frontier, self._gap, self._max_nodes = frontier, gap, max_nodes
        self._best = Answer()
        self._counts: Counter[str] = Counter()

    def run(self, cutoff: float) -> tuple[Answer, float]:
        """Return the best link set's answer, and a bound on the cost of all that fit.

        Link sets that cost more than `cutoff` are not wanted.
        """
        frontier, bound = self._frontier, -np.inf
        frontier.begin(self._case, self._gap, cutoff)
        for pause in (*PAUSES, self._max_nodes):
            self._continue_to(pause)
            if frontier.solves < pause or self._left <= 0 or frontier.finished:
                break
            if pause == PAUSES[0]:
                self._offer_reweighted()
            while self._offer_swaps():
                pass
            if pause == PAUSES[0] and cuts_see_the_demands(self._case):
                with np.errstate(all="ignore"):
                    bound = self._search_by_cuts()
            if bound > frontier.cutoff:
                break
        reason = f"{AT_LIMIT} = {self._max_nodes}" if self._left <= 0 else self._best.reason
        self._counts["solves"] += frontier.solves
        answer = replace(self._best, reason=reason, counts=self._counts)
        return answer, max(bound, frontier.lower_bound)

    @property
    def _left(self) -> int:
        """What is left of `max_nodes`. The tree counts its own solves, and `_counts` the rest."""
        spent = self._frontier.solves + self._counts["solves"] + self._counts["nodes"]
        return self._max_nodes - spent

    def _search_by_cuts(self) -> float:
        """Search the second tree, and return its bound."""
        case, frontier, dual = self._case, self._frontier, self._best.dual
        has_bounds = frontier.lower_bound > -np.inf  # a heuristic gives none
        if frontier.finished or not has_bounds or self._left <= 0:
            return -np.inf
        costs = Costs.of(case, dual.energy if dual else case.price_spot)
        relaxation = LinkRelaxation(case, costs, *frontier.fronthaul)
        undecided = np.where(usable_links(case), OPEN, OFF)
        root = relaxation.fresh(relaxation.propagated(undecided[None]))
        relaxation.tighten(root, frontier.cutoff, ROOT_ROUNDS)
        tree = CutTree(root)
        batch = batch_size(case, len(case.sinr))
        bounds: dict[bytes, float] = {}  # of the link sets that have been solved
        while self._left > 0:
            leads = tree.nodes["bound"].min() > frontier.lower_bound
            if self._counts["nodes"] >= FIRST_CUT_NODES and not leads:
                break
            places = tree.lowest(frontier.cutoff, min(batch, self._left))
            if len(places) == 0:
                break
            nodes = tree.nodes[places]
            self._counts["nodes"] += len(nodes)
            nodes["state"] = relaxation.propagated(nodes["state"])
            relaxation.tighten(nodes, frontier.cutoff, ROUNDS)
            nodes["settled"] = is_set = (nodes["state"] != OPEN).all(axis=(1, 2))
            # Solve the nodes with no choice left, and the rounded links of the most promising one.
            for k in sorted({*np.flatnonzero(is_set), nodes["bound"].argmin()}):
                if nodes["bound"][k] <= frontier.cutoff and self._left > 0:
                    links = relaxation.rounded(nodes["state"][k], nodes["amplitude"][k])
                    if links.tobytes() not in bounds:
                        bounds[links.tobytes()] = self._bound_and_offer(links)
                    if is_set[k]:
                        nodes["bound"][k] = max(nodes["bound"][k], bounds[links.tobytes()])
            tree.nodes[places] = nodes
            tree.split(places[~is_set & (nodes["bound"] <= frontier.cutoff)], relaxation)
        return float(tree.nodes["bound"].min())

    def _bound_and_offer(self, links: Bools) -> float:
        answer, bound = proven_answer(self._solver, self._case, links, self._gap)
        self._counts.update(answer.counts, solves=1)
        if answer.beams is not None and bound <= self._frontier.cutoff:
            self._offer(links)
        return bound

    def _continue_to(self, solves: int) -> bool:
        """Search on until this many solves are done. True if it found better links."""
        self._frontier.allow(min(solves, self._frontier.solves + self._left))
        if self._traits.compiled_search:
            answer = ask(self._solver.search, self._case, self._frontier, self._gap, ours=True)
        else:
            answer = search_with(self._solver, self._case, self._frontier)
        self._counts.update(answer.counts)
        if answer.beams is None:
            self._best = replace(self._best, reason=answer.reason or self._best.reason)
            return False
        self._best = answer
        return True

    def _offer(self, links: Bools) -> bool:
        """Solve these links next. True if they are the best so far."""
        with self._frontier.offering(links):
            return self._continue_to(self._frontier.solves + 1)

    def _offer_reweighted(self) -> None:
        case, solver = self._case, self._solver
        if not self._traits.weighted:
            return
        beams = ask(solver.solve_fixed, case, usable_links(case)).beams
        self._counts["solves"] += 1
        if beams is None:
            return
        first = rrh_powers(case, beams)
        max_solves = self._counts["solves"] + self._left - 1  # one is kept for the rounded links
        powers, _ = links_reweighted.reweight(case, solver, first, 0, self._counts, max_solves)
        self._offer(links_reweighted.rounded(case, powers[-1], sparse=False))

    def _offer_swaps(self) -> bool:
        """Offer the best links' neighbours until one is better."""
        beams, dual = self._best.beams, self._best.dual
        if beams is None or dual is None or self._left <= 0 or self._frontier.finished:
            return False
        links = self._frontier.best_links
        signal = signal_to_noise(self._case, beams)
        changes = _toggle_costs(self._case, links, dual) * signal / self._case.sinr
        return any(map(self._offer, islice(self._swaps(links, changes), PATIENCE)))

    def _swaps(self, links: Bools, changes: Floats) -> Iterator[Bools]:
        """One RRH trades a link for another, the most promising first."""
        rates, capacity = self._frontier.fronthaul
        room = (capacity - links @ rates)[:, None, None]
        missing = usable_links(self._case) & ~links
        valid = links[:, :, None] & missing[:, None, :] & (rates - rates[:, None] <= room)
        estimates = (changes[:, :, None] + changes[:, None, :])[valid]
        for n, dropped, added in np.argwhere(valid)[np.argsort(estimates, kind="stable")]:
            swapped = links.copy()
            swapped[n, dropped], swapped[n, added] = False, True
            yield swapped


def _toggle_costs(case: Case, links: Bools, dual: DualPoint) -> Floats:
    """How much terminal i's SINR multiplier would rise were link (n, i) dropped or added."""
    gains = np.zeros(links.shape)
    for n, i in np.ndindex(links.shape):
        stop_if_asked()
        with suppress(np.linalg.LinAlgError):  # rounding at the edge; these only rank the swaps
            toggled = links[:, i] ^ (np.arange(case.rrhs) == n)
            gains[n, i] = certificate.gains(case, toggled, dual)[i]
    return gains
