"""How far `reweighted` and `all` land from `exact`: `python benchmarks/links.py`.

The cases are the first frames of 100 `paper` layouts.
"""

import common
import numpy as np
from solver import frames, tally, timed


def rows(count: int = 100) -> list[list[str]]:
    cases = frames(0, count)
    timed(cases[:1])
    measured = {links: timed(cases, links=links) for links in ("exact", "reweighted", "all")}
    exact = measured["exact"][1]
    table = []
    for links, (times, solutions) in measured.items():
        above = np.array(
            [(s.cost - e.cost) / e.scale for s, e in zip(solutions, exact, strict=True)]
        )
        above = above[~np.isnan(above)]
        table.append(
            [
                f"`{links}`",
                tally(solutions),
                f"{np.median([s.counts['solves'] for s in solutions]):.0f}",
                f"{np.median(times) * 1e3:.1f} ms",
                f"{(abs(above) <= 1e-4).sum()}",
                *(f"{x:+.3%}" for x in (np.median(above), above.mean(), max(above, key=abs))),
            ]
        )
    return table


if __name__ == "__main__":
    header = ["Links", "Statuses", "Solves", "Time", "Within 1e-4", "Median", "Mean", "Furthest"]
    common.print_table(header, rows())
