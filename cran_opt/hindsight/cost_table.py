"""What is known of every frame's cost, as a function of the purchase `B`.

A solve at one purchase bounds the frame's dispatch cost at all others. Its beams can be used again,
which bounds it from above, and its dual point gives a tangent, which bounds it from below for that
link set. Where the two meet, the frame needs no new solve.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cran_opt.hindsight.benchmark import (
    Task,
    draw_frames,
    frame_bytes,
    frames_as_served,
    net_need_of,
    solve_frames,
)
from cran_opt.workers.pool import Pool
from cran_opt.world.world import World
from formulations.arrays import Bools, Floats, Ints
from formulations.options import SolveOptions
from formulations.problem.supply import bill
from formulations.proof.audit import TOLERANCE
from formulations.proof.certificate import dual_value
from formulations.proof.solution import Solution, Status
from formulations.solve import Subproblem

MOST_KEPT, KEPT_BYTES = 2000, 2**28
"""Frames whose link search is kept between solves. The others are drawn and searched afresh."""


def bytes_needed(world: World, frames: int) -> float:
    """About the peak of a search, with a few solves of each frame."""
    each = frame_bytes(world)
    return frames * (500 + 400 * world.all_terminals_case.rrhs) + 2 * min(
        each * min(frames, MOST_KEPT), KEPT_BYTES
    )


class Tariff:
    """Each frame's supply and prices, frames × N, by the names that `bill` gives them."""

    def __init__(self, world: World, slots: int, frames: int) -> None:
        rows = np.zeros((slots * frames, 7, world.all_terminals_case.rrhs))
        for index, frame in draw_frames(world, frames, range(len(rows))):
            case = frame.case
            rows[index] = case.renewable_w, *frame.prices, case.price_spot, case.price_sell
        supply_w, renewable, ahead, spot, sell, dispatch_spot, dispatch_sell = rows.swapaxes(0, 1)
        common = {"renewable_w": supply_w, "price_renewable": renewable, "price_ahead": ahead}
        self.billed = common | {"price_spot": spot, "price_sell": sell}
        self.dispatch = common | {"price_spot": dispatch_spot, "price_sell": dispatch_sell}
        self.repriced: Bools = ((spot != dispatch_spot) | (sell != dispatch_sell)).any(axis=1)
        """The frames whose beams are not chosen at the prices that are billed."""
        self.frames = frames


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """The bill for one purchase. Arrays have an entry for each frame that counts."""

    cost: float
    """The total with the best beams known; infinite while some frame has none within the cap."""
    lower: float
    """The tangents' total. A repriced frame has no tangent to its bill, and adds its cost."""
    slope: Floats
    """Of `lower`, in each RRH's purchase."""
    slack: Floats
    """Between each frame's two bounds, at dispatch prices."""
    scale: Floats


class CostTable:
    """The solves made so far, all with the same options, on the frames that buying nothing serves.

    Of each solve it keeps the frame's index, the need of its beams, and the tangent
    `at_zero + slope · B`.
    """

    def __init__(
        self, world: World, tariff: Tariff, options: SolveOptions, pool: Pool, cap_w: float
    ) -> None:
        self._world, self._tariff, self._options, self._pool = world, tariff, options, pool
        self._cap_w = cap_w
        self._subproblems: dict[int, Subproblem] = {}
        self._most_kept = min(MOST_KEPT, KEPT_BYTES / frame_bytes(world))
        count, rrhs = tariff.billed["price_ahead"].shape
        self.indices: Ints = np.arange(count)
        """The frames that count."""
        self.solves = 0
        self.has_every_dual = True
        self.sleeps = world.all_terminals_case.sleep_w is not None
        """A tangent assumes that the same RRHs stay awake, so it is no bound if they may sleep."""
        self._solves_made = np.zeros(
            0,
            dtype=[
                ("index", int),
                ("scale", float),
                ("at_zero", float),
                ("need_w", float, (rrhs,)),
                ("slope", float, (rrhs,)),
            ],
        )

    @property
    def repriced(self) -> Bools:
        return self._tariff.repriced[self.indices]

    def solve_all(self, ahead_w: Floats) -> None:
        """Solve every frame once, and drop those that no purchase serves."""
        unserved = self.solve(self.indices, ahead_w)
        if ahead_w.any():  # buying less can only ease the grid cap
            unserved = self.solve(unserved, np.zeros_like(ahead_w))
        self.keep(np.setdiff1d(self.indices, unserved))

    def keep(self, indices: Ints) -> None:
        """Count these frames alone."""
        self.indices = np.intersect1d(self.indices, indices)
        self._solves_made = self._solves_made[np.isin(self._solves_made["index"], indices)]

    def solve(self, indices: Ints, ahead_w: Floats) -> Ints:
        """Solve these frames for a purchase, and return those that it cannot serve."""
        made, unserved = [], []
        tasks = self._tasks(np.sort(indices), ahead_w)
        frames, skips = self._tariff.frames, self._options.skips
        for index, subproblem, solution in solve_frames(
            self._pool, self._world, frames, tasks, skips
        ):
            if index < self._most_kept:
                self._subproblems[index] = subproblem
            if solution.status == Status.FAILED:
                self.has_every_dual = False
            if solution.status in (Status.INFEASIBLE, Status.FAILED):
                unserved.append(index)
            else:
                at_zero, slope = self._tangent(solution)
                made.append((index, solution.scale, at_zero, net_need_of(solution), slope))
        self.solves += len(indices)
        self._solves_made = np.concatenate(
            [self._solves_made, np.array(made, self._solves_made.dtype)]
        )
        return np.array(unserved, np.int64)

    def estimate(self, ahead_w: Floats) -> Estimate:
        """What the solves so far say of a purchase."""
        made, tariff = self._solves_made, self._tariff
        reused = _bills(tariff.dispatch, made["index"], made["need_w"], ahead_w).sum(axis=1)
        drawn_w = np.maximum(made["need_w"], ahead_w).sum(axis=1)
        reused[drawn_w > self._cap_w * (1 + TOLERANCE) + 1e-9] = np.inf
        tangents = made["at_zero"] + made["slope"] @ ahead_w
        beams, tangent = self._least(reused), self._least(-tangents)

        need_w, repriced = made["need_w"][beams], self.repriced
        cost = _bills(tariff.billed, self.indices, need_w, ahead_w).sum(axis=1)
        prices = {name: values[self.indices] for name, values in tariff.billed.items()}
        marginal = np.where(need_w > ahead_w, prices["price_spot"], prices["price_sell"])
        slope = np.where(
            repriced[:, None], prices["price_ahead"] - marginal, made["slope"][tangent]
        )
        lower = np.minimum(tangents[tangent], reused[beams])  # another link set can undercut it
        return Estimate(
            cost=cost.sum() if np.isfinite(reused[beams]).all() else np.inf,
            lower=np.where(repriced, cost, lower).sum(),
            slope=slope.sum(axis=0),
            slack=reused[beams] - lower,
            scale=made["scale"][beams],
        )

    def bills_by_rrh(self, ahead_w: Floats) -> Floats:
        """Each RRH's total, were every frame to keep the beams of its first solve."""
        first = self._least(np.arange(len(self._solves_made), dtype=float))
        need_w = self._solves_made["need_w"][first]
        return _bills(self._tariff.billed, self.indices, need_w, ahead_w).sum(axis=0)

    def _tasks(self, indices: Ints, ahead_w: Floats) -> Iterator[Task]:
        new = [index for index in indices if index not in self._subproblems]
        for index in np.setdiff1d(indices, new):
            yield int(index), self._subproblems[index], ahead_w
        for index, frame in frames_as_served(self._world, self._tariff.frames, new):
            yield index, Subproblem(frame.case, self._options), ahead_w

    def _tangent(self, solution: Solution) -> tuple[float, Floats]:
        """Its value at `B = 0`, and its slope. With no dual point the beams are taken as fixed."""
        case = solution.case
        if solution.dual is None:
            self.has_every_dual = False
            marginal = np.where(
                net_need_of(solution) > case.ahead_w, case.price_spot, case.price_sell
            )
            value, slope = solution.cost, case.price_ahead - marginal
        elif self.sleeps:
            value, slope = solution.cost, solution.slope
        else:
            value, slope = dual_value(case, solution.dual), solution.slope
        return value - float(slope @ case.ahead_w), slope

    def _least(self, values: Floats) -> Ints:
        """For each frame that counts, the row of its solve with the least value."""
        index = self._solves_made["index"]
        least = np.full(len(self._tariff.repriced), np.inf)
        np.minimum.at(least, index, values)
        winners = np.flatnonzero(values == least[index])
        chosen = np.zeros(len(least), np.int64)
        np.maximum.at(chosen, index[winners], winners)
        return chosen[self.indices]


def _bills(columns: dict[str, Floats], indices: Ints, need_w: Floats, ahead_w: Floats) -> Floats:
    return bill(need_w=need_w, ahead_w=ahead_w, **{k: v[indices] for k, v in columns.items()})
