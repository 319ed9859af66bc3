"""Branch and bound over the RRHs that sleep, from a greedy answer.

Most nodes are closed by cuts, which know the SINR targets and the power limits. A set that no cut
rules out is solved, with its links. Cuts do not depend on prices, so a frame's next trial starts
from the same nodes.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from formulations.arrays import Bools, Ints
from formulations.problem.case import Case, same_fields
from formulations.problem.fronthaul import overloaded
from formulations.problem.interface import Answer
from formulations.proof.certificate import infeasibility_threshold
from formulations.proof.solution import Solution, Status
from formulations.proof.status import verdict
from formulations.search import AT_LIMIT, sleep_states
from formulations.search.cuts import OFF, ON, OPEN, Costs, States, cuts_see_the_demands
from formulations.search.cuts_relaxation import Nodes, SleepRelaxation, fewest_awake
from formulations.search.cuts_tree import CutTree, batch_size
from formulations.search.sleep_group_sparse import solve_group_sparse
from formulations.search.sleep_states import Solve

ROUNDS, ROOT_ROUNDS, SET_ROUNDS = 4, 8, 6
FIRST_LINK_NODES = 250
"""For one set's link search. If that is too few, it waits for its turn and gets four times more."""
HEURISTIC_SOLVES = 1000
"""Kept back for group sparsity, should the search run out. At most half of `max_nodes` is."""


class SleepSearch:
    """One frame's nodes, and its last best set."""

    def __init__(self, case: Case, links: str) -> None:
        self._case, self._links = case, links
        self._tree: CutTree | None = None
        self._awake: Bools | None = None
        self._batch, self._fewest = batch_size(case, 1), fewest_awake(case, links != "all")
        # Where cuts miss a constraint, every node is also solved with its open RRHs relaxed.
        self._cuts_suffice = cuts_see_the_demands(case) and not (
            case.grid_cap_w < np.inf
            or not case.allowed_links.all()
            or any(flow.source and flow.sink for flow in case.flows)
        )

    def holds_for(self, case: Case) -> bool:
        return same_fields(case, self._case, but="ahead_w")

    def run(self, case: Case, solve: Solve, gap: float, max_nodes: int) -> Solution:
        """Every solve, and every node that is tightened, counts towards `max_nodes`."""
        self._case, self._solver, self._gap, self._max_nodes = case, solve, gap, max_nodes
        self._best, self._cost, self._cutoff = Answer(), np.inf, infeasibility_threshold(case)
        self._counts: Counter[str] = Counter()
        self._kept_back = min(HEURISTIC_SOLVES, max_nodes // 2)
        self._sets: dict[bytes, tuple[float, int]] = {}  # each one's bound, and its next link nodes
        try:
            with np.errstate(all="ignore"):
                bound = self._searched()
        finally:
            del self._solver, self._sets  # so that what is carried over can be pickled
        answer = replace(self._best, counts=self._counts)
        return verdict(case, answer, bound, gap, fronthaul=self._links != "all")

    def _searched(self) -> float:
        case, everything = self._case, sleep_states.undecided(self._case)
        first = relaxed = self._solve(everything, "all")
        if relaxed.status == Status.INFEASIBLE or (np.isnan(relaxed.cost) and not relaxed.dual):
            self._best = sleep_states.refusal_of(case, relaxed)
            return relaxed.lower_bound
        marginal = case.price_spot if relaxed.dual is None else relaxed.dual.energy
        self._relaxation = SleepRelaxation(case, Costs.of(case, marginal, self._fewest))
        if self._awake is not None and self._left > 0:
            self._solve_set(self._states(self._awake))
        if self._tree is None or self._cost == np.inf:
            root = self._started_greedily(relaxed)
            self._tree = self._tree or CutTree(root)
        if self._cost == np.inf and self._links == "exact" and self._left > 0:
            relaxed = self._solve(everything, "exact", self._left // 2 + 1)
        tree, cuts = self._tree, self._relaxation.rebound(self._tree.nodes)
        tree.nodes["bound"], tree.nodes["settled"] = np.fmax(cuts, relaxed.lower_bound), False
        while len(places := tree.lowest(self._cutoff, self._batch)):
            if self._left > 0:
                self._visit(tree, places[: self._left])
            elif self._kept_back:
                self._try_the_heuristic()
            else:
                self._finish_at_limit(first)
                break
        return float(tree.nodes["bound"].min())

    @property
    def _left(self) -> int:
        return self._max_nodes - self._kept_back - self._counts["solves"] - self._counts["nodes"]

    def _visit(self, tree: CutTree, places: Ints) -> None:
        """Tighten these nodes, solve those that need it, and split those that stay open."""
        nodes = tree.nodes[places]
        self._tighten(nodes, ROUNDS)
        is_set = (nodes["state"] != OPEN).all(axis=(1, 2))
        for k in np.argsort(nodes["bound"], kind="stable"):
            node = nodes[k]
            if node["bound"] > self._cutoff or self._left <= 0:
                break
            if is_set[k]:
                bound, more = self._solve_set(node["state"][:, 0])
                node["bound"], node["settled"] = max(node["bound"], bound), not more
            elif not self._cuts_suffice:
                found = self._solve(node["state"][:, 0], "all")
                if found.lower_bound > node["bound"]:
                    node["bound"] = found.lower_bound
                    node["amplitude"][:, 0] = np.sqrt(np.nan_to_num(found.transmit_w))
        tree.nodes[places] = nodes
        tree.split(places[~is_set & (nodes["bound"] <= self._cutoff)], self._relaxation)

    def _started_greedily(self, relaxed: Solution) -> Nodes:
        """Wake the RRHs in the root's order. Then drop, add or swap one while that gains."""
        rrhs, fresh = self._case.rrhs, self._relaxation.fresh
        root = fresh(sleep_states.undecided(self._case)[None, :, None])
        if self._left <= 0:
            return root
        self._tighten(root, ROOT_ROUNDS)
        by_cuts = root["bound"][0] > relaxed.lower_bound
        strength = root["amplitude"].ravel() if by_cuts else relaxed.transmit_w
        rank = np.argsort(np.argsort(-strength, kind="stable"))
        sets = self._states(rank < np.arange(self._fewest, rrhs + 1)[:, None])
        best, flip = self._better(fresh(sets[..., None]), len(sets)), np.eye(rrhs, dtype=bool)
        while best is not None:
            awake = best["state"].ravel() == ON
            swaps = (flip[awake, None] | flip[~awake]).reshape(-1, rrhs)
            nearby = best.repeat(rrhs + len(swaps))
            nearby["state"][..., 0] = self._states(awake ^ np.vstack([flip, swaps]))
            best = self._better(nearby, self._batch)
        return root

    def _states(self, awake: Bools) -> States:
        return np.where(awake | (sleep_states.saved_w(self._case) == 0), ON, OFF).astype(np.int8)

    def _better(self, nodes: Nodes, most: int) -> Nodes | None:
        """The first of these sets, in the order of their bounds, that beats the best so far."""
        nodes["bound"] = self._relaxation.rebound(nodes)
        nodes = nodes[np.argsort(nodes["bound"], kind="stable")[: max(min(most, self._left), 0)]]
        nodes, before = nodes[nodes["bound"] <= self._cutoff], self._cost
        for first in range(0, len(nodes), self._batch):
            self._tighten(nodes[first : first + self._batch], SET_ROUNDS)
        for k in np.argsort(nodes["bound"], kind="stable"):
            if nodes["bound"][k] <= self._cutoff and self._left > 0:
                self._solve_set(nodes["state"][k, :, 0], again=False)
            if self._cost < before:
                return nodes[k : k + 1]
        return None

    def _try_the_heuristic(self) -> None:
        """With the solves that were kept back. The search goes on with what it leaves."""
        self._kept_back = 0
        if self._left > 0:
            links = "reweighted" if self._links == "exact" else self._links
            found = solve_group_sparse(self._case, self._solver, links, self._gap, self._left)
            self._counts.update(found.counts)
            self._keep(found, self._states(found.awake))

    def _finish_at_limit(self, first: Solution) -> None:
        """If no set has been served, the beams of the `first` solve may still be an answer."""
        fits = self._links == "all" or not overloaded(self._case, first.links).any()
        if self._cost == np.inf and fits and not np.isnan(first.cost):
            self._best = Answer(beams=first.beams, energy_beams=first.energy_beams)
        self._best = replace(self._best, reason=f"{AT_LIMIT} = {self._max_nodes}")

    def _tighten(self, nodes: Nodes, rounds: int) -> None:
        self._counts["nodes"] += len(nodes)
        self._relaxation.tighten(nodes, self._cutoff, rounds)

    def _solve(self, state: States, links: str, nodes: int = 1) -> Solution:
        cutoff = self._cutoff if self._cost < np.inf else np.inf
        found = self._solver(sleep_states.decided(self._case, state), links, nodes, cutoff)
        self._counts.update(found.counts)
        return found

    def _solve_set(self, state: States, again: bool = True) -> tuple[float, int]:
        """Its bound, and the nodes for another search of its links if this one was cut short."""
        key = state.tobytes()
        bound, nodes = self._sets.get(key, (-np.inf, FIRST_LINK_NODES))
        if nodes and (again or key not in self._sets):
            found = self._solve(state, self._links, min(nodes, max(self._left, 1)))
            self._keep(found, state)
            bound = max(bound, found.lower_bound)
            nodes = 4 * nodes if AT_LIMIT in found.message else 0
            self._sets[key] = bound, nodes
        return bound, nodes

    def _keep(self, found: Solution, state: States) -> None:
        if found.cost < self._cost:
            self._best, self._awake = sleep_states.answer_of(found, state), state == ON
            self._cost, self._cutoff = found.cost, found.cost - 0.999 * self._gap * found.scale
        if found.status == Status.FAILED and self._cost == np.inf:
            self._best = Answer(reason=found.message)
