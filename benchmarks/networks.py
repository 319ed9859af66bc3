"""Channel errors and sleep, on fresh layouts: `python -m benchmarks.networks [--seed S]`."""

import argparse
import secrets
from collections.abc import Iterator
from functools import partial

from benchmarks import common  # isort: skip

import numpy as np

import cran_opt as co
from benchmarks.checking import subsets


def layouts(name: str, changes: dict, seed: int, count: int) -> list[co.Case]:
    scenario = co.scenario(name, changes)
    return [co.cases(scenario, 1, seed + k)[0] for k in range(count)]


def networks(rrhs: int, terminals: int, seed: int, count: int) -> Iterator[tuple[str, list]]:
    """`dense` at night, and the usual setting of group-sparse beamforming. All can be served."""
    size = {"network.rrhs": rrhs, "supply.renewable_w": 0, "terminals.information": terminals}
    size |= {"terminals.active_information": terminals}
    usual = {
        "network": {"layout": "uniform", "site_distance_m": 2150 / rrhs**0.5, "sleep_w": 4.3},
        "network.circuit_w": 10 + np.arange(rrhs),
        "network.max_transmit_w": 1,
        "terminals.noise_dbm": -102,
        "channel": {"path_loss_db": [148.1, 37.6], "antenna_gain_dbi": 16, "shadowing_db": 8},
    }
    for name, changes in {"`dense`": size, "unequal RRHs": size | usual}.items():
        cases = layouts("dense", changes, seed, 4 * count)
        served = [each for each in cases if co.solve(each.replace(sleep_w=None)).cost < np.inf]
        yield name, served[:count]


def errors(seed: int) -> list[str]:
    both = [layouts("paper", each, seed, 200) for each in ({}, {"channel.error_db": -30})]
    times = np.array(
        [
            [common.seconds(partial(co.solve, each.replace(), links="all")) for each in pair]
            for pair in zip(*both, strict=True)
            if all(co.solve(each, links="all").status == "optimal" for each in pair)
        ]
    )
    exact, estimated = np.median(times, axis=0) * 1e3
    work = "A `paper` solve with errors of −30 dB, against one without"
    return [work, f"{estimated / exact:.2f} ×", f"{estimated:.2f} ms, {exact:.2f} ms"]


def solving(cases: list[co.Case]) -> float:
    return common.seconds(lambda: [co.solve(case) for case in cases])


def against_subsets(seed: int) -> Iterator[list[str]]:
    """The subsets' cases are made beforehand. A good baseline skips those with too few antennas."""
    for name, cases in networks(10, 15, seed, 20):
        times = []
        for case in cases:
            needed, every = (case.sinr / (1 + case.sinr)).sum(), list(subsets(case))
            enough = [s for s in subsets(case) if s.antennas @ s.allowed_links[:, 0] > needed]
            times.append([solving([case]), solving(every), solving(enough)])
        ours, every, counted = np.mean(times, axis=0)
        proven = sum(co.solve(case).status == "optimal" for case in cases)
        yield [
            f"Sleep at 10 RRHs and 15 terminals, {name}, against every subset",
            f"{every / ours:.0f} ×",
            f"{ours * 1e3:.0f} ms ({proven} of {len(cases)} proven), {every:.2f} s; "
            f"{counted / ours:.0f} × against the subsets with enough antennas, {counted:.2f} s",
        ]


def at_the_limit(seed: int) -> Iterator[list[str]]:
    for name, cases in networks(20, 20, seed, 20):
        found: list[co.Solution] = []
        seconds = common.seconds(lambda: found.extend(map(co.solve, cases)))  # noqa: B023
        usual = [co.solve(case, links="reweighted") for case in cases]
        above = [(u.cost - s.cost) / s.scale for u, s in zip(usual, found, strict=True)]
        gaps = [each.gap for each in found]
        yield [
            f"Sleep at 20 RRHs and 20 terminals, {name}: median proven gap",
            f"{np.median(gaps):.2%}",
            f"worst {max(gaps):.1%}, {sum(s.status == 'optimal' for s in found)} of {len(found)} "
            f"optimal, {seconds / len(found):.1f} s each; the heuristic costs {min(above):.1%} to "
            f"{max(above):.1%} more, median {np.median(above):.1%}",
        ]


def rows(seed: int) -> Iterator[list[str]]:
    yield errors(seed)
    yield from against_subsets(seed)
    yield from at_the_limit(seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    seed = parser.parse_args().seed
    print(f"Seed {seed}")
    common.print_table(["Work", "Measured", "Detail"], rows(seed))
