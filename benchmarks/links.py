"""How far the heuristics land from the optimum: `python benchmarks/links.py`.

The cases are the first frames of 100 `paper` layouts.
"""

import common
import numpy as np
from solver import frames, tally, timed

import cran_opt as co

METHODS = [("native", links) for links in ("exact", "reweighted", "nearest", "all")]
METHODS += [(solver, links) for solver in ("zf", "rzf", "mrt") for links in ("exact", "nearest")]


def furthest(values: np.ndarray) -> float:
    return max(values, key=abs)


def near_ties(count: int = 500) -> str:
    """How many link sets, and how much cost, a tighter gap changes."""
    cases = co.cases("paper", count, new_layouts=True)
    pairs = list(zip(*(co.solve_many(cases, gap=gap) for gap in (1e-4, 1e-6)), strict=True))
    changed = np.mean([(one.links != other.links).any() for one, other in pairs])
    most = np.nanmax([(one.cost - other.cost) / one.scale for one, other in pairs])
    return f"From gap 1e-4 to 1e-6: {changed:.0%} of link sets change, costs by up to {most:.1e}"


def rows(count: int = 100) -> list[list[str]]:
    cases = frames(0, count)
    timed(cases[:1])
    measured = {each: timed(cases, solver=each[0], links=each[1]) for each in METHODS}
    exact = measured["native", "exact"][1]
    table = []
    for (solver, links), (times, solutions) in measured.items():
        above = np.array(
            [(s.cost - e.cost) / e.scale for s, e in zip(solutions, exact, strict=True)]
        )
        above = above[~np.isnan(above)]
        table.append(
            [
                f"`{solver}`, `{links}`",
                tally(solutions),
                f"{np.median([s.counts['solves'] for s in solutions]):.0f}",
                f"{np.median(times) * 1e3:.1f} ms",
                f"{(abs(above) <= 1e-4).sum()}",
                *(
                    f"{of(above):+.3%}" if len(above) else ""
                    for of in (np.median, np.mean, furthest)
                ),
            ]
        )
    return table


if __name__ == "__main__":
    header = ["Method", "Statuses", "Solves", "Time", "Within 1e-4", "Median", "Mean", "Furthest"]
    common.print_table(header, rows())
    print(f"\n{near_ties()}")
