"""The yardstick `clairvoyant`: it knows each frame's channels, supply and prices beforehand."""

from collections.abc import Iterator

import numpy as np

from bandit.policy import Known, Plan
from cran_opt.policies.hindsight import Foresight, Task, Yardstick, drawn, solved
from cran_opt.workers.pool import Pool
from cran_opt.world.market import Prices
from cran_opt.world.world import World
from formulations.arrays import Floats
from formulations.options import SolveOptions
from formulations.problem.case import Case
from formulations.problem.solution import Status
from formulations.solve import Subproblem

CAP_MARGIN = 1e-3
"""The share of the grid cap that is left to real time. With none, only one point is feasible."""


class Clairvoyant(Yardstick):
    """Buys each frame's exact need ahead, unless the real-time prices make that a mistake."""

    feedback = "hindsight: each frame's channels, supply and prices"

    def foresee(self, world: World, method: SolveOptions, pool: Pool) -> Foresight:
        setting = self.setting
        count = setting.slots * setting.frames
        prices: dict[int, Prices] = {}

        def tasks() -> Iterator[Task]:
            for place, frame in drawn(world, setting.frames, range(count)):
                prices[place] = frame.prices
                yield place, Subproblem(at_best_prices(frame.case), method), frame.case.ahead_w

        ahead_w = np.zeros((count, setting.rrhs))
        top_w = setting.packages * setting.package_w
        for place, _, solution in solved(pool, setting.frames, tasks(), method.skips):
            billed = prices.pop(place)
            if solution.status in (Status.OPTIMAL, Status.FEASIBLE):
                ahead_w[place] = best_purchase(solution.need_w, billed, top_w, setting.grid_cap_w)
        self._ahead_w = ahead_w.reshape(setting.slots, setting.frames, setting.rrhs)
        return Foresight(solves=count)

    def decide(self, known: Known) -> Plan:
        return Plan(ahead_w=self._ahead_w[known.slot - 1])


def at_best_prices(case: Case) -> Case:
    """The frame for one who buys each watt in the cheaper market: purchase and beams in one solve.

    The price stays within the dispatch pair, so the run chooses these beams again.
    """
    price = np.clip(case.price_ahead, case.price_sell, case.price_spot)
    return case.replace(price_spot=np.maximum(price, 1e-6 * case.price_spot))  # it must be above 0


def best_purchase(need_w: Floats, prices: Prices, top_w: float, cap_w: float) -> Floats:
    """The purchase with the lowest bill for a known need.

    That is the need itself where `π_sell ≤ π_ahead ≤ π_spot`, and nothing where real time is
    cheaper. Where selling back pays there is no limit but the top package and the grid cap.
    """
    drawn_w = np.maximum(need_w, 0)
    room_w = cap_w * (1 - CAP_MARGIN) - drawn_w.sum()
    ahead_w = np.where(prices.ahead <= prices.spot, drawn_w, 0)
    if room_w < 0:
        return ahead_w * (1 + room_w / drawn_w.sum())
    profit = prices.sell - prices.ahead
    for rrh in np.argsort(-profit, kind="stable")[: (profit > 0).sum()]:
        extra_w = np.clip(top_w - ahead_w[rrh], 0, room_w)
        ahead_w[rrh] += extra_w
        room_w -= extra_w
    return ahead_w
