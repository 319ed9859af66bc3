"""Search the super arms by cutting planes, solving a frame again only where its bounds differ.

With fixed links the bill is convex in the purchase, so each visited arm gives a plane that lies
below the bill at every other arm. An arm is ruled out once a plane puts it at or above the best
bill so far, less the gap.
"""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from cran_opt.engine.plans import PackageSizes
from cran_opt.hindsight.cost_table import CostTable, Estimate
from formulations.arrays import Floats, Ints

MOST_ARMS = 250_000
"""Up to this many super arms are all candidates. Beyond, only those near the best so far are."""

TIE = 1e-7
"""An arm replaces the best only if it saves this share of `scale`, so that rounding picks none."""

FIRST_BATCH = 8
"""Frames solved before an arm is judged again. It doubles each time."""


@dataclass(frozen=True, eq=False)
class Cut:
    """What a visit found: a plane through `lower` at `arm`. It is infinite if the arm is barred."""

    arm: Ints
    lower: float
    slope: Floats  # for each package

    def at(self, arms: Ints) -> Floats:
        if self.lower == np.inf:  # buying more than an arm that breaks the grid cap breaks it too
            return np.where((arms >= self.arm).all(axis=1), np.inf, -np.inf)
        return self.lower + (arms - self.arm) @ self.slope


class CuttingPlanes:
    """Visits the nearest arm that the cuts do not rule out, until none is left."""

    def __init__(self, table: CostTable, sizes: PackageSizes, gap: float, start: Ints) -> None:
        self._table, self._sizes, self._gap = table, sizes, gap
        self.covers_all = (sizes.most_packages + 1) ** sizes.rrhs <= MOST_ARMS
        self.cuts: list[Cut] = []
        self.best, self.cost, self.scale = start, np.inf, 0.0
        self._list_candidates()
        while (arm := self._next()) is not None:
            self._visit(arm)

    @property
    def lower_bound(self) -> float:
        """The least that the cuts allow any candidate."""
        return float(min(self._bounds.min(), self.cost))

    @property
    def _target(self) -> float:
        """An arm whose bound reaches this is ruled out."""
        return self.cost - self._gap * self.scale

    def _list_candidates(self) -> None:
        rrhs, most_packages = self._sizes.rrhs, self._sizes.most_packages
        if self.covers_all:
            self._arms = np.indices((most_packages + 1,) * rrhs).reshape(rrhs, -1).T
        else:
            self._arms = neighbours(self.best, most_packages)
        self._bounds = np.full(len(self._arms), -np.inf)
        self._visited = np.zeros(len(self._arms), bool)
        for cut in self.cuts:
            self._apply(cut)

    def _apply(self, cut: Cut) -> None:
        self._bounds = np.maximum(self._bounds, cut.at(self._arms))
        self._visited |= (self._arms == cut.arm).all(axis=1)

    def _next(self) -> Ints | None:
        """Near arms come first: they take the fewest solves, and their cuts hide those behind.

        An arm one package from the best is visited whatever the cuts say, since they can be wrong
        where links are chosen or frames are repriced.
        """
        distance = np.abs(self._arms - self.best).sum(axis=1)
        promising = (self._bounds < self._target) | ((distance == 1) & (self._bounds < np.inf))
        left = np.flatnonzero(promising & ~self._visited)
        if not len(left):
            return None
        nearest = left[distance[left] == distance[left].min()]
        return self._arms[nearest[self._bounds[nearest].argmin()]]

    def _visit(self, arm: Ints) -> None:
        found = self._refined(self._sizes.purchase(arm).ahead_w)
        if found is None:
            self.cuts.append(Cut(arm, np.inf, np.zeros(len(arm))))
        else:
            self.cuts.append(Cut(arm, found.lower, found.slope * self._sizes.package_w))
        self._apply(self.cuts[-1])
        improved = found is not None and found.cost < self.cost - TIE * self.scale
        if found is not None and improved:
            self.best, self.cost, self.scale = arm, found.cost, float(found.scale.sum())
        elif self.cost == np.inf:  # no arm within the grid cap is known yet: step back towards 0
            self.best = np.maximum(arm - 1, 0)
        if not self.covers_all and (improved or self.cost == np.inf):
            self._list_candidates()

    def _refined(self, ahead_w: Floats) -> Estimate | None:
        """Solve the least known frames until the purchase is ruled out or its cost is known.

        None if it leaves a frame unserved.
        """
        table, batch = self._table, FIRST_BATCH
        unsolved = np.ones(len(table.indices), bool)
        while True:
            found = table.estimate(ahead_w)
            uncertain = unsolved & (found.slack > self._gap * found.scale)
            if found.lower >= self._target:
                uncertain &= table.repriced  # these have no bound, so they must be solved
            if not uncertain.any():
                return found
            chosen = np.flatnonzero(uncertain)
            chosen = chosen[np.argsort(-found.slack[chosen], kind="stable")[:batch]]
            if len(table.solve(table.indices[chosen], ahead_w)):
                return None
            unsolved[chosen] = False
            batch *= 2


def neighbours(arm: Ints, most_packages: int) -> Ints:
    """The arm, and those that differ from it by one package at one RRH or two."""
    steps = np.eye(len(arm), dtype=np.int64)
    pairs = [
        a * one + b * other
        for one, other in combinations(steps, 2)
        for a, b in product((-1, 1), repeat=2)
    ]
    arms = arm + np.array([np.zeros_like(arm), *steps, *-steps, *pairs])
    return arms[((arms >= 0) & (arms <= most_packages)).all(axis=1)]
