"""What the environment and datasets cost beside their solves: `python benchmarks/learning.py`."""

import argparse
import secrets
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import common
import numpy as np

import cran_opt as co

PEAK = """
import resource, sys
from cran_opt.cli.main import main
main(sys.argv[1:], standalone_mode=False)
unit = 1 if sys.platform == "darwin" else 1024
print(unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def solving_s(cases: list[co.Case], links: str) -> float:
    return common.seconds(lambda: all(co.solve(case, links=links) for case in cases))


def environment(name: str, links: str) -> tuple[str, ...]:
    """Entire episodes, resets included, against `solve` on the same cases and purchases."""
    env, pairs = co.Env(name, links=links), []
    learning = co.scenario(name).learning

    def episode(seed: int, actions: np.ndarray) -> None:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)

    for seed in secrets.SystemRandom().sample(range(10**6), 10):
        actions = np.random.default_rng(seed).uniform(-1, 1, (learning.slots, 3))
        step_s = common.seconds(partial(episode, seed, actions))
        bought = env.result().trials["ahead_w"].to_numpy().reshape(-1, 3)
        cases = [
            c.replace(ahead_w=w) for c, w in zip(co.cases(name, seed=seed), bought, strict=True)
        ]
        pairs.append((step_s / learning.slots, solving_s(cases, links) / learning.slots))
    step_s, solves_s = (statistics.mean(each) for each in zip(*pairs, strict=True))
    times = f"{1e3 * step_s:.2f} ms; its {learning.frames} solves {1e3 * solves_s:.2f} ms"
    return f"An `Env` step of `{name}`, links `{links}`", f"{step_s / solves_s:.2f} ×", times


def datasets(count: int, file: Path) -> Iterator[tuple[str, ...]]:
    for new_layouts, workers in ((False, 1), (False, 2), (True, 1)):
        options = {"count": count, "seed": secrets.randbelow(10**6), "new_layouts": new_layouts}
        make = partial(co.dataset, "paper", links="all", workers=workers, out=file, **options)
        pairs = [
            (solving_s(co.cases("paper", **options), "all"), common.seconds(make)) for _ in range(3)
        ]
        solves_s, made_s = map(min, zip(*pairs, strict=True))
        what = f"{count:,} `paper` samples with fixed links, saved, on {workers} of the cores"
        times = f"{made_s:.1f} s; its solves on one {solves_s:.1f} s"
        yield (
            f"{what}, each a new layout" if new_layouts else what,
            f"{made_s / solves_s:.2f} ×",
            times,
        )
    command = ["dataset", f"--count={count}", "--links=all", f"--out={file}", "--quiet"]
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command]).split()[-1]) / 1e6
    size = file.stat().st_size / 1e6
    yield (
        "That command's peak memory",
        f"{peak / size:.1f} ×",
        f"{peak:.0f} MB; its file {size:.0f} MB",
    )


def same_bits(links: str) -> tuple[str, ...]:
    cases, fields = co.cases("paper", 500), ("beams", "energy_beams", "cost", "lower_bound")
    alone = [co.solve(case, links=links) for case in cases]
    same = sum(
        all(np.array_equal(getattr(one, name), getattr(other, name)) for name in fields)
        for workers in (1, 2, 5)
        for one, other in zip(
            alone, co.solve_many(cases, links=links, workers=workers), strict=True
        )
    )
    return (
        f"`solve_many` on 1, 2 and 5 workers, links `{links}`",
        "",
        f"{same:,} of 1,500 equal `solve` bit for bit",
    )


def rows(count: int) -> Iterator[tuple[str, ...]]:
    co.solve(co.cases("paper", 1)[0])  # loads the solver
    for name in ("paper", "daily"):
        yield from (environment(name, links) for links in ("all", "exact"))
    with tempfile.TemporaryDirectory() as folder:
        yield from datasets(count, Path(folder) / "data.npz")
    yield from map(same_bits, ("all", "exact"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="samples in a dataset")
    common.print_table(["Work", "Ratio", "Measured"], rows(parser.parse_args().count))
