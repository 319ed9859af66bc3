"""Batteries on all of DK1, and in one solve: `python benchmarks/batteries.py SCENARIO.toml`."""

import argparse
import copy
import secrets
import statistics
import time
from collections.abc import Iterator

import common
import numpy as np

import cran_opt as co

HOURS = 8102
TWO_PRICES = {"market.settlement": "two-price", "market.real_time_known": True}
NO_BATTERY = {"battery": None}


def year(source: str, policy: str, overrides: dict[str, object]) -> tuple[co.Result, float]:
    scenario = co.scenario(source, {"learning.slots": HOURS, **overrides})
    start = time.perf_counter()
    return co.run(scenario, policy, links="all", workers=1), time.perf_counter() - start


def bills(result: co.Result) -> np.ndarray:
    """Of the whole period, and of its second half, net of the change in stored energy."""
    table = co.compare_policies([result])
    cost = table["net_cost" if "net_cost" in table else "cost"]
    return np.array([cost.sum(), cost[HOURS // 2 :].sum()])


def row(name: str, cost: np.ndarray, shares: np.ndarray) -> list[str]:
    return [name, *(f"{c:.1f} EUR, {s:.1%}" for c, s in zip(cost, shares, strict=True))]


def one_solve() -> list[str]:
    cases = co.cases("paper", 200, secrets.randbelow(10**6), new_layouts=True)
    flows = [co.Flow(n, max_w=2, price=-0.095) for n in (1, 2, 3)]
    flows += [co.Flow(sink=n, max_w=2, price=0.1 / 0.95) for n in (1, 2, 3)]
    pairs = [
        [
            common.seconds(lambda c=c: co.solve(c, links="all"))
            for c in (copy.copy(case), case.replace(flows=flows))
        ]
        for case in cases
    ]
    plain, stored = (1e3 * statistics.median(each) for each in zip(*pairs, strict=True))
    return [
        "A `paper` solve with three batteries, against none",
        f"{stored / plain:.2f} ×: {stored:.2f} ms, {plain:.2f} ms",
        "",
    ]


def rows(source: str) -> Iterator[list[str]]:
    co.solve(co.cases("paper", 1)[0])  # loads the solver
    yield one_solve()
    none = bills(year(source, "none", NO_BATTERY)[0])
    yield row("Real rules: nothing ahead and no battery", none, 0 * none)
    forecast, forecast_s = year(source, "forecast", NO_BATTERY)
    planner, planner_s = year(source, "planner", {})
    threshold, _ = year(source, "none", {})
    for name, result in {
        "`forecast`, no battery": forecast,
        "`none` with `threshold`": threshold,
        "`planner`": planner,
    }.items():
        yield row(f"Real rules: {name}, and its saving", bills(result), 1 - bills(result) / none)
    times = f"{planner_s / forecast_s:.1f} ×: {planner_s:.0f} s, {forecast_s:.0f} s"
    yield ["The time of `planner`, against `forecast` with no battery", times, ""]

    none = bills(year(source, "none", TWO_PRICES | NO_BATTERY)[0])
    yield row("Two prices: nothing ahead and no battery", none, 0 * none)
    ideal, ideal_s = year(source, "clairvoyant", TWO_PRICES)
    planned = bills(year(source, "planner", TWO_PRICES)[0])
    yield row("Two prices: `clairvoyant`, and its saving", bills(ideal), 1 - bills(ideal) / none)
    yield row(
        "Two prices: `planner`, and its share of that saving",
        planned,
        (none - planned) / (none - bills(ideal)),
    )
    note = ideal.info["hindsight"]["note"]
    bound = f"{note['gap']:.2%} of `scale`; the bound is {note['lower_bound'] * HOURS:.1f} EUR"
    bound += f"; {ideal_s:.0f} s"
    yield ["The proven gap of `clairvoyant`", bound, ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", default="examples/dk1-battery.toml")
    common.print_table(
        ["Work", "All 8,102 hours", "The second half"], rows(parser.parse_args().scenario)
    )
