"""What is known of every frame's cost, as a function of the purchase `B`.

A solve at one purchase bounds the frame's dispatch cost at all others. Its beams can be used again,
which bounds it from above, and its dual point gives a tangent, which bounds it from below for that
link set. Where the two meet, the frame needs no new solve.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cran_opt.hindsight.benchmark import Task, drawn, frame_bytes, net_need_of, solved
from cran_opt.workers.pool import Pool
from cran_opt.world.world import World
from formulations.arrays import Bools, Floats, Ints
from formulations.options import SolveOptions
from formulations.problem.solution import Solution, Status
from formulations.problem.supply import bill
from formulations.proof.audit import TOLERANCE
from formulations.proof.certificate import dual_value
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
        for place, frame in drawn(world, frames, range(len(rows))):
            case = frame.case
            rows[place] = case.renewable_w, *frame.prices, case.price_spot, case.price_sell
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


class Ledger:
    """The solves made so far with one options, on the frames that buying nothing serves."""

    def __init__(
        self, world: World, tariff: Tariff, options: SolveOptions, pool: Pool, cap_w: float
    ) -> None:
        self._world, self._tariff, self._options, self._pool = world, tariff, options, pool
        self._cap_w = cap_w
        self._subproblems: dict[int, Subproblem] = {}
        self._most_kept = min(MOST_KEPT, KEPT_BYTES / frame_bytes(world))
        count, rrhs = tariff.billed["price_ahead"].shape
        self.places: Ints = np.arange(count)
        """The frames that count."""
        self.solves = 0
        self.has_every_dual = True
        self.sleeps = world.all_terminals_case.sleep_w is not None
        """Then a tangent holds only for the RRHs that were awake, as it does only for its links."""
        vectors = [(name, float, (rrhs,)) for name in ("need_w", "slope")]
        self._probes = np.zeros(0, [("place", int), ("scale", float), ("at_zero", float), *vectors])

    @property
    def repriced(self) -> Bools:
        return self._tariff.repriced[self.places]

    def open(self, ahead_w: Floats) -> None:
        """Solve every frame once, and drop those that no purchase serves."""
        unserved = self.solve(self.places, ahead_w)
        if ahead_w.any():  # buying less can only ease the grid cap
            unserved = self.solve(unserved, np.zeros_like(ahead_w))
        self.keep(np.setdiff1d(self.places, unserved))

    def keep(self, places: Ints) -> None:
        """Count these frames alone."""
        self.places = np.intersect1d(self.places, places)
        self._probes = self._probes[np.isin(self._probes["place"], places)]

    def solve(self, places: Ints, ahead_w: Floats) -> Ints:
        """Solve these frames for a purchase, and return those that it cannot serve."""
        probes, unserved = [], []
        tasks = self._tasks(np.sort(places), ahead_w)
        frames, skips = self._tariff.frames, self._options.skips
        for place, subproblem, solution in solved(self._pool, self._world, frames, tasks, skips):
            if place < self._most_kept:
                self._subproblems[place] = subproblem
            self.has_every_dual &= solution.status != Status.FAILED
            if solution.status in (Status.INFEASIBLE, Status.FAILED):
                unserved.append(place)
            else:
                at_zero, slope = self._tangent(solution)
                probes.append((place, solution.scale, at_zero, net_need_of(solution), slope))
        self.solves += len(places)
        self._probes = np.concatenate([self._probes, np.array(probes, self._probes.dtype)])
        return np.array(unserved, np.int64)

    def estimate(self, ahead_w: Floats) -> Estimate:
        """What the solves so far say of a purchase."""
        probes, tariff = self._probes, self._tariff
        reused = _bills(tariff.dispatch, probes["place"], probes["need_w"], ahead_w).sum(axis=1)
        drawn_w = np.maximum(probes["need_w"], ahead_w).sum(axis=1)
        reused[drawn_w > self._cap_w * (1 + TOLERANCE) + 1e-9] = np.inf
        tangents = probes["at_zero"] + probes["slope"] @ ahead_w
        beams, tangent = self._least(reused), self._least(-tangents)

        need_w, repriced = probes["need_w"][beams], self.repriced
        cost = _bills(tariff.billed, self.places, need_w, ahead_w).sum(axis=1)
        prices = {name: values[self.places] for name, values in tariff.billed.items()}
        marginal = np.where(need_w > ahead_w, prices["price_spot"], prices["price_sell"])
        slope = np.where(
            repriced[:, None], prices["price_ahead"] - marginal, probes["slope"][tangent]
        )
        lower = np.minimum(tangents[tangent], reused[beams])  # another link set can undercut it
        return Estimate(
            cost=cost.sum() if np.isfinite(reused[beams]).all() else np.inf,
            lower=np.where(repriced, cost, lower).sum(),
            slope=slope.sum(axis=0),
            slack=reused[beams] - lower,
            scale=probes["scale"][beams],
        )

    def bills_by_rrh(self, ahead_w: Floats) -> Floats:
        """Each RRH's total, were every frame to keep the beams of its first solve."""
        first = self._least(np.arange(len(self._probes), dtype=float))
        return _bills(self._tariff.billed, self.places, self._probes["need_w"][first], ahead_w).sum(
            0
        )

    def _tasks(self, places: Ints, ahead_w: Floats) -> Iterator[Task]:
        new = [place for place in places if place not in self._subproblems]
        for place in np.setdiff1d(places, new):
            yield int(place), self._subproblems[place], ahead_w
        for place, frame in drawn(self._world, self._tariff.frames, new):
            yield place, Subproblem(frame.case, self._options), ahead_w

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
        """For each frame that counts, its probe with the least value."""
        place = self._probes["place"]
        least = np.full(len(self._tariff.repriced), np.inf)
        np.minimum.at(least, place, values)
        winners = np.flatnonzero(values == least[place])
        chosen = np.zeros(len(least), np.int64)
        np.maximum.at(chosen, place[winners], winners)
        return chosen[self.places]


def _bills(columns: dict[str, Floats], places: Ints, need_w: Floats, ahead_w: Floats) -> Floats:
    return bill(need_w=need_w, ahead_w=ahead_w, **{k: v[places] for k, v in columns.items()})
