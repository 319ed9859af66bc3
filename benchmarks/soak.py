"""The native solver on awkward cases: `python -m benchmarks.soak`. Exits with 1 on a miss.

No answer may be wrong, at most 1 in 2,000 may be left open, and at least half must be feasible.
No trial of a whole `paper` run may be left open.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks import common  # isort: skip

import cran_opt as co
from benchmarks.checking import faults
from benchmarks.random_cases import random_case


def soak_case(seed: int, index: int) -> Counter[str]:
    case = random_case(seed, index)
    solution = co.solve(case)
    wrong = faults(case, solution)
    if wrong or solution.status in ("feasible", "failed"):
        print(
            f"random_case({seed}, {index}): {solution} {solution.message} {wrong}", file=sys.stderr
        )
    handed_over = solution.counts.get("handovers", 0) > 0
    return Counter({str(solution.status): 1, "wrong": bool(wrong), "handed over": handed_over})


def soak_paper(seed: int) -> Counter[str]:
    trials = co.run("paper", seed=seed, workers=1).trials
    return Counter(trials.status[trials.rrh == 1])


def main(cases: int, seed: int, paper_seeds: int) -> bool:
    co.solve(random_case(seed, 0))  # compile once, before the workers start
    with ProcessPoolExecutor() as pool:
        random = sum(pool.map(partial(soak_case, seed), range(cases), chunksize=50), Counter())
        paper = sum(pool.map(soak_paper, range(paper_seeds)), Counter())
    statuses = ["optimal", "infeasible", "feasible", "failed"]
    common.print_table(
        ["Work", *statuses, "wrong", "handed over"],
        [
            [f"{cases:,} random cases", *(random[k] for k in [*statuses, "wrong", "handed over"])],
            [f"Trials of `paper`, {paper_seeds} seeds", *(paper[k] for k in statuses), "", ""],
        ],
    )
    return (
        not random["wrong"]
        and random["feasible"] + random["failed"] <= cases / 2000
        and random["optimal"] >= cases / 2
        and not paper["feasible"] + paper["failed"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--paper-seeds", type=int, default=20)
    sys.exit(not main(**vars(parser.parse_args())))
