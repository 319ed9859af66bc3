"""Entire runs and the command line: `python benchmarks/runs.py [--dk1 SCENARIO.toml]`.

Each time is the median of `--repeats` tries, on fresh seeds, with the compiled code cached.
"""

import argparse
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

import common
import psutil

import cran_opt as co

PROGRAM = Path(sys.executable).with_name("cran-opt")
FULL_CASE = Path(__file__).parent.parent / "tests" / "data" / "cases" / "full.json"
DK1_HOURS = 8102


def from_the_shell(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command, in an empty folder."""
    peak = 0

    def command(folder: str) -> None:
        nonlocal peak
        line = [PROGRAM, *map(str, arguments)]
        process = psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
                process.wait(0.02)
        if process.wait():
            sys.exit(f"{line} failed")

    with tempfile.TemporaryDirectory() as folder:
        return common.seconds(lambda: command(folder)), peak / 1e6


def in_python(slots: int, seed: int, workers: int) -> float:
    scenario = co.scenario("paper", {"learning.slots": slots})
    return common.seconds(lambda: co.run(scenario, seed=seed, workers=workers))


def rows(slots: int, repeats: int, dk1: Path | None) -> Iterator[tuple[str, str, str]]:
    seeds = [secrets.randbelow(10**6) for _ in range(repeats)]
    in_python(1, 0, 1)  # compiles, or loads the cache

    def run(length: int, seed: int) -> tuple[float, float]:
        return from_the_shell("run", "-q", "--seed", seed, "--set", f"learning.slots={length}")

    short = [run(slots, seed) for seed in seeds]
    times, peaks = zip(*short, strict=True)
    yield (
        f"`cran-opt run`, {slots} slots of `paper`, with the comparison and the plot",
        f"{median(times):.1f} s",
        f"{min(times):.1f} to {max(times):.1f} s over seeds {seeds}; {max(peaks):.0f} MB",
    )

    pairs = [(in_python(slots, seed, 1), in_python(slots, seed, 2)) for seed in seeds]
    one, two = sorted(pairs, key=lambda pair: pair[0] / pair[1])[repeats // 2]
    yield (
        "Two workers against one, start-up aside",
        f"{one / two:.2f} ×",
        f"{one:.1f} s, {two:.1f} s",
    )

    (first, small), (longer, large) = short[0], run(10 * slots, seeds[0])
    yield (
        f"{10 * slots} slots against {slots}, from the shell, one try",
        f"{longer / first:.1f} ×",
        f"{longer:.1f} s and {large:.0f} MB; {first:.1f} s and {small:.0f} MB",
    )

    if dk1:
        hours = f"learning.slots={DK1_HOURS}"
        elapsed, peak = from_the_shell("run", dk1.resolve(), "-q", "--set", hours)
        yield f"All {DK1_HOURS:,} hours of DK1, one try", f"{elapsed:.0f} s", f"{peak:.0f} MB"

    for name, arguments in [
        ("`cran-opt --help`", ["--help"]),
        ("`cran-opt solve` on the case `full`", ["solve", FULL_CASE.resolve()]),
    ]:
        tries = [from_the_shell(*arguments)[0] for _ in range(repeats)]
        yield name, f"{median(tries):.2f} s", f"{min(tries):.2f} to {max(tries):.2f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dk1", type=Path, help="the DK1 scenario, with its data downloaded")
    common.print_table(["Work", "Measured", "Detail"], rows(**vars(parser.parse_args())))
