"""Hard link searches, on fresh layouts: `python benchmarks/searches.py [--seed S]`."""

import argparse
import secrets
from collections.abc import Iterator
from statistics import median

import common
import numpy as np
from solver import frames, tally

import cran_opt as co


def row(work: str, cases: list[co.Case], gap: float | None) -> list[str]:
    """The root's gap is that of the first solve's bound, against the best links found at last."""
    found: list[co.Solution] = []
    time = common.seconds(lambda: found.extend(co.solve_many(cases, gap=gap)))
    roots = co.solve_many(cases, max_nodes=1)
    gaps = [[(s.cost - r.lower_bound) / s.scale, s.gap] for s, r in zip(found, roots, strict=True)]
    at_root, at_end = np.array([each for each in gaps if not np.isnan(each[1])]).T
    shown = (f"{median(each):.2%}, {max(each):.2%}" for each in (at_root, at_end))
    return [work, tally(found), *shown, f"{time / len(cases):.1f} s"]


def cell_free(seed: int, count: int, target_db: float) -> list[co.Case]:
    network = {"rrhs": 16, "antennas": 1, "site_distance_m": 100, "circuit_w": 0}
    network["fronthaul_bps_hz"] = 2.01 * np.log2(1 + 10 ** (target_db / 10))
    terminals = {"information": 8, "energy": 0, "sinr_db": target_db}
    changes = {"network": network, "terminals": terminals, "supply.renewable_w": 0}
    return [co.cases(co.scenario("small", changes), 1, seed + k)[0] for k in range(count)]


def rows(seed: int) -> Iterator[list[str]]:
    for target_db in (0, 3, 6):
        work = f"16 single-antenna RRHs, 8 terminals at {target_db} dB, 2 links each"
        yield row(work, cell_free(seed, 20, target_db), None)
    room = 5.01 * np.log2(101)
    cases = frames(seed, 40, 7, terminals__information=14, network__fronthaul_bps_hz=room)
    yield row("7 RRHs, 14 + 6 terminals, 5 links each, to 1%", cases, 1e-2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="the first")
    seed = parser.parse_args().seed
    print(f"Seeds from {seed}")
    common.print_table(["Work", "Statuses", "Gap at the root", "At the end", "Time"], rows(seed))
