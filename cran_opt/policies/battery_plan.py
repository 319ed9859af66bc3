"""`clairvoyant` with batteries: plan the whole run, and find beams at its prices, in rounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bandit.policy import Setting
from cran_opt.policies.hindsight import Task, drawn, solved
from cran_opt.policies.ledger import Tariff
from cran_opt.policies.whole_run import Frames, Optimum, WholeRun
from cran_opt.simulation.batteries import SELL_SHARE
from cran_opt.workers.pool import Pool
from cran_opt.world.market import Prices
from cran_opt.world.world import World
from formulations.arrays import Floats, Ints
from formulations.options import FIXED_GAP, SEARCHED_GAP, SolveOptions
from formulations.problem.case import least_draw_w
from formulations.problem.flows import flows_of
from formulations.solve import Subproblem

SETTLED = 1e-4
"""The rounds end when new beams could save no more than this share of `scale`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class BatteryPlan:
    """Costs are sums over the slots."""

    places: Ints
    """The frames that can be served, to which the rows of `optimum` and `prices` belong."""
    prices: Prices
    optimum: Optimum
    lower_bound: float
    scale: float
    solves: int


def plan(
    world: World, setting: Setting, method: SolveOptions, pool: Pool, rounds: int
) -> BatteryPlan | None:
    """None if no frame can be served."""
    assert setting.battery is not None
    tariff, whole = Tariff(world, setting.slots, setting.frames), world.whole_case
    spot, sell = (tariff.dispatch[f"price_{name}"] for name in ("spot", "sell"))
    least_w = least_draw_w(whole)
    idle_w = least_w - tariff.billed["renewable_w"]
    full_w = whole.max_transmit_w / whole.amplifier_efficiency + (whole.circuit_w - least_w)

    def least_needs(places: Ints, prices: Floats) -> tuple[Floats, Floats]:
        """The needs that cost least at these prices, and a proven bound on that cost."""

        def tasks() -> Iterator[Task]:
            for (place, frame), each in zip(
                drawn(world, setting.frames, places), prices, strict=True
            ):
                linear = {"price_spot": each, "price_sell": each, "price_renewable": 0}
                case = frame.case.replace(**linear, flows=(), grid_cap_w=None)
                yield place, Subproblem(case, method), case.ahead_w

        found = (each for _, _, each in solved(pool, setting.frames, tasks(), method.skips))
        rows = np.array([[*each.need_w, each.lower_bound] for each in found])
        return rows[:, :-1], rows[:, -1]

    lowest = np.maximum(sell.min(axis=0), 1e-6 * spot.max())  # beams are never chosen below this
    first_w, _ = least_needs(
        np.arange(len(spot)), np.clip(tariff.billed["price_ahead"], sell, spot).clip(lowest)
    )
    (places,), solves = np.nonzero(~np.isnan(first_w[:, 0])), len(spot)
    if not len(places):
        return None
    needs_w, idle_w, spot, sell = [first_w[places]], idle_w[places], spot[places], sell[places]
    prices = Prices(*(tariff.billed[f"price_{name}"][places] for name in Prices._fields))
    frames = Frames(
        slot=places // setting.frames, prices=prices, largest_need_w=abs(idle_w) + full_w
    )
    top_w, shape = setting.packages * setting.package_w, (setting.slots, setting.frames)
    program = WholeRun(frames, setting.battery, flows_of(whole), shape, top_w, setting.grid_cap_w)
    scales = (spot * (needs_w[0] - idle_w + least_w)).sum(axis=1)
    gap = method.gap or (
        FIXED_GAP if method.links == "all" and whole.sleep_w is None else SEARCHED_GAP
    )
    slack = gap * spot @ (full_w + least_w) if setting.grid_cap_w == np.inf else np.inf

    bound = -np.inf
    for _ in range(rounds):
        optimum = program.solve(np.array(needs_w))
        asked = np.maximum(optimum.watt_price, lowest)
        new_w, least = least_needs(places, asked)
        needs_w.append(np.where(np.isnan(new_w), needs_w[0], new_w))
        solves += len(places)
        costs = (np.array(needs_w) * asked).sum(axis=2)
        dearest_useful = ((np.array(needs_w) - idle_w) * spot).sum(axis=2).min(axis=0) + slack
        burnt = _most_burnt(asked - optimum.watt_price, idle_w, full_w, dearest_useful, sell)
        bound = max(bound, optimum.bound_but_needs + float(program.weight @ (least - burnt)))
        if program.weight @ (costs[:-1].min(axis=0) - costs[-1]).clip(0) <= SETTLED * (
            program.weight @ scales
        ):
            break
    supplied = (prices.renewable * tariff.billed["renewable_w"][places]).sum(axis=1)
    return BatteryPlan(
        places=places,
        prices=prices,
        optimum=optimum,
        lower_bound=float(bound + program.weight @ supplied),
        scale=float(program.weight @ scales),
        solves=solves,
    )


def _most_burnt(
    below: Floats, idle_w: Floats, full_w: Floats, budget: Floats, sell: Floats
) -> Floats:
    """The most of `below · need`: what any run could gain where a watt costs less than was asked.

    At a negative price, power burnt would pay. But beams that are optimal at dispatch prices have
    `Σ π_sell·P ≤ Σ π_spot·P'` for all other beams `P'`, unless a grid cap binds. That is `budget`.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        by_budget = budget * np.where(below > 0, below / (SELL_SHARE * sell), 0).max(axis=1)
    return (below * idle_w).sum(axis=1) + np.fmin(below @ full_w, by_budget)
