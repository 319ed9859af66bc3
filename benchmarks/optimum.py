"""`max_min`, `admit`, `miss_probability` and worst-case beams: `python benchmarks/optimum.py`."""

import argparse
import runpy
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import common
import cvxpy as cp
import numpy as np

import cran_opt as co

RECIPE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "worst_case_beams.py"))
RADIUS = 0.05
Row = tuple[str, str]


def layouts(seed: int, count: int, **changes: object) -> list[co.Case]:
    overrides = {key.replace("__", "."): value for key, value in changes.items()}
    return co.cases(co.scenario("paper", overrides), count, seed, new_layouts=True)


def timed(work, cases: list[co.Case]) -> tuple[list, str]:
    """The answers, and the median time."""
    answers: list = []
    times = [common.seconds(lambda case=case: answers.append(work(case))) for case in cases]
    return answers, f"{1e3 * median(times):.0f} ms"


def max_min_rows(seed: int) -> Iterator[Row]:
    for name, links, changes in [
        ("power limits alone", "all", {"network__grid_cap_w": np.inf}),
        ("with the grid cap", "all", {}),
        ("with the cap and the fronthaul", "exact", {}),
        ("with the cap and errors of −20 dB", "all", {"channel__error_db": -20}),
    ]:
        cases = layouts(seed, 100, **changes)
        found, each = timed(lambda case, links=links: co.max_min(case, links=links), cases)
        closed = sum(fair.bound <= fair.factor * 10**1e-4 for fair in found)
        solves = median(fair.solves for fair in found)
        yield f"`max_min`, {name}", f"{solves:g} solves, {each}; {closed} of 100 closed to 0.001 dB"


def admit_row(seed: int) -> Row:
    cases = layouts(seed, 100, network__antennas=2, terminals__information=9)
    found, each = timed(co.admit, cases)
    served, proven = np.mean([some.served.sum() for some in found]), sum(s.proven for s in found)
    return (
        "`admit`, 9 terminals on 6 antennas",
        f"{each}; {served:.1f} served; {proven} of 100 proven",
    )


def miss_rows(seed: int) -> Iterator[Row]:
    cases = layouts(seed, 100, channel__error_db=-20)
    average = [co.solve(case, links="all") for case in cases]
    average = [solution for solution in average if solution.status == "optimal"]
    chance = np.mean([solution.miss_probability for solution in average])
    yield (
        "Targets met on average, errors of −20 dB",
        f"{len(average)} have beams; {chance:.0%} missed",
    )
    for allowed in (0.1, 0.05, 0.01):
        asked = [solution.case.replace(miss_probability=allowed) for solution in average]
        found, each = timed(lambda case: co.solve(case, links="all"), asked)
        pairs = [(s, a) for s, a in zip(found, average, strict=True) if not np.isnan(s.cost)]
        chance = np.mean([s.miss_probability for s, _ in pairs])
        power = median(s.transmit_w.sum() / a.transmit_w.sum() for s, a in pairs)
        yield (
            f"The same with `miss_probability` of {allowed:.0%}",
            f"{len(pairs)} have beams; {chance:.1%} missed; {power:.2f} × the power; {each}",
        )


def plain_worst_case(case: co.Case) -> float:
    """The recipe's program in plain cvxpy, with its own constraint, and power in a good unit."""
    size, norms = case.channel.shape[1], np.linalg.norm(case.channel, axis=1)
    unit_w = (case.sinr * case.noise_w / norms**2).sum()
    blocks = [cp.Variable((size, size), hermitian=True) for _ in case.sinr]
    total = cp.sum(blocks)
    owner = np.eye(case.rrhs).repeat(case.antennas, axis=1)
    transmit_w = unit_w * (owner @ cp.real(cp.diag(total)))
    constraints = [transmit_w <= case.max_transmit_w, *(block >> 0 for block in blocks)]
    for i, block in enumerate(blocks):
        m = (block * (1 + 1 / case.sinr[i]) - total) * (unit_w * norms[i] ** 2 / case.noise_w[i])
        constraints.append(RECIPE["holds_in_ball"](m, case.channel[i] / norms[i], RADIUS))
    need_w = transmit_w / case.amplifier_efficiency + case.circuit_w - case.renewable_w
    bills = cp.maximum(cp.multiply(case.price_spot, need_w), cp.multiply(case.price_sell, need_w))
    problem = cp.Problem(cp.Minimize(cp.sum(bills)), constraints)
    return problem.solve("CLARABEL") + case.price_renewable @ case.renewable_w


def worst_case_row(seed: int, antennas: int, terminals: int) -> Row:
    changes = {"network__antennas": antennas, "terminals__information": terminals}
    ratios, seconds, with_beams = [], [], 0
    for case in layouts(seed, 5, **changes, terminals__energy=0, terminals__sinr_db=8):
        start = time.perf_counter()
        solution = RECIPE["worst_case_beams"](case, RADIUS)
        middle = time.perf_counter()
        cost = plain_worst_case(case)
        ratios.append((middle - start) / (time.perf_counter() - middle))
        seconds.append(middle - start)
        # Plain cvxpy may stop a little short of the optimum, so only a higher cost is a fault.
        if solution.cost - cost > 1e-5 * solution.scale:
            raise RuntimeError(f"The recipe costs {solution.cost}, and plain cvxpy {cost}.")
        if not np.isnan(solution.cost):
            with_beams += 1
    return (
        f"Worst-case beams, {terminals} terminals on {3 * antennas} antennas",
        f"{median(seconds):.1f} s, {median(ratios):.2f} × plain cvxpy's time; "
        f"{with_beams} of 5 have beams",
    )


def rows(seed: int) -> Iterator[Row]:
    co.solve(layouts(seed, 1)[0])  # loads the solver
    yield from max_min_rows(seed)
    yield admit_row(seed)
    yield from miss_rows(seed)
    yield worst_case_row(seed, 3, 3)
    yield worst_case_row(seed, 4, 4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    seed = parser.parse_args().seed
    print(f"Seed {seed}")
    common.print_table(["Work", "Measured"], rows(seed))
