"""Sweeps: two workers against one, the driver's time and memory for each run, and reopening.

python benchmarks/sweeps.py [--seconds S] [--runs N] [--reopening]
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import common
import psutil

import cran_opt as co
from bandit.cmab import Cmab
from cran_opt.policy_lookup import find_policies
from cran_opt.runs.job import Job
from cran_opt.sweeps import scheduling
from cran_opt.workers import long_calls
from formulations.options import SolveOptions
from formulations.registry import get_solver

SWEEP = [sys.executable, "-c", "from cran_opt.cli.main import main; main()", "sweep", "paper", "-q"]
Row = tuple[str, str, str]


def from_the_shell(seeds: int, workers: int) -> float:
    """The seconds of a whole `paper` sweep, start-up and summary included."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*SWEEP, f"--seeds={seeds}", f"--workers={workers}", f"--out={folder}"]
        return common.seconds(lambda: subprocess.run(command, check=True, capture_output=True))


@contextmanager
def dask_scheduler() -> Iterator[str]:
    """The address of a scheduler with one worker, each in a process of its own."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        file = Path(folder, "scheduler.json")
        shared = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        for role in (["scheduler", "--port=0"], ["worker", "--nthreads=1", "--no-nanny"]):
            command = [sys.executable, "-m", "dask", *role, *shared, f"--scheduler-file={file}"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        while not (file.exists() and file.read_text().rstrip().endswith("\n}")):
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"]


def drive(runs: int, answer: object, scheduler: str | None) -> tuple[float, float, float]:
    """The seconds a run, and the MB after a tenth and after all, when workers take no time.

    Every task is pickled and sent as usual, and a real `paper` run's files come back and are
    stored. Only the solving is left out, so the rate is the most that one driver can keep up.
    """
    marks, put = [], scheduling.Store.put

    def marking(*arguments: object) -> None:
        put(*arguments)  # type: ignore[arg-type]
        marks.append((time.perf_counter(), psutil.Process().memory_info().rss / 1e6))

    def kept(*_: object) -> object:
        return sys.modules["builtins"].kept_reply  # type: ignore[attr-defined]

    def keep(reply: object = answer) -> None:
        sys.modules["builtins"].kept_reply = reply  # type: ignore[attr-defined]

    class Instant(long_calls.Worker):
        def start(self) -> None:
            if not self.started:
                super().start()
                self.call(keep)

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(scheduling.Store, "put", marking))
        stack.enter_context(mock.patch.object(scheduling, "perform_call", kept))
        if scheduler:
            from distributed import Client

            client = stack.enter_context(Client(scheduler, set_as_default=False))
            client.wait_for_workers(1)
            client.run(keep)
            co.sweep("paper", seeds=runs, scheduler=client)
        else:
            stack.enter_context(mock.patch.object(long_calls, "Worker", Instant))
            co.sweep("paper", seeds=runs, workers=2)
    (start, early_mb), (end, late_mb) = marks[runs // 10], marks[-1]
    return (end - start) / (runs - 1 - runs // 10), early_mb, late_mb


class OwnPolicy(co.Policy):
    def decide(self, known: co.Known) -> co.Plan:
        return co.Plan(packages=self.setting.rng.integers(5))


class OwnCmab(Cmab):
    """A user's policy that explores."""


class OwnSolver:
    """A user's solver that is as fast as ours."""

    solve_fixed = get_solver("native").solve_fixed


def reopening(seeds: int = 3) -> Iterator[Row]:
    """The processor time of a `paper` sweep on one worker, and of the same call again."""
    co.sweep("small", workers=1)  # loads the solver
    sweeps: dict[str, dict[str, Any]] = {
        "`cmab`": {},
        "A user's policy that explores": {"policies": OwnCmab},
        "A user's policy that does not": {"policies": OwnPolicy},
        "The same, with links `all`": {"policies": OwnPolicy, "links": "all"},
        "`cmab` with a user's solver, links `all`": {"solver": OwnSolver(), "links": "all"},
    }
    for name, arguments in sweeps.items():
        with tempfile.TemporaryDirectory() as folder:
            marks = [time.process_time()]
            for _ in range(2):
                co.sweep("paper", seeds=seeds, workers=1, out=folder, **arguments)
                marks.append(time.process_time())
        running, again = marks[1] - marks[0], marks[2] - marks[1]
        yield name, f"{running:.2f} s, {again:.2f} s", f"{again / running:.1%}"


def rows(budget: float, runs: int) -> Iterator[Row]:
    co.sweep("small", workers=1)  # loads the solver
    job = Job(
        scenario=co.scenario("paper"),
        policy=find_policies(["cmab"], {})[0],
        seed=0,
        options=SolveOptions.of(),
    )
    start = time.perf_counter()
    answer = scheduling.perform({"policy": "cmab", "seed": 0}, job)
    one_run = time.perf_counter() - start
    megabytes = sum(map(len, answer.tables.values())) / 1e6
    yield "One `paper` run on one core", f"{one_run:.1f} s, {megabytes:.2f} MB of Parquet", ""

    with ExitStack() as stack:
        for name in ("local workers", "Dask"):
            scheduler = stack.enter_context(dask_scheduler()) if name == "Dask" else None
            each, early_mb, late_mb = drive(runs, answer, scheduler)
            yield (
                f"The driver's time for each run, {name}",
                f"{1000 * each:.1f} ms",
                f"feeds {one_run / each:,.0f} workers",
            )
            yield (
                f"The driver's memory after {runs // 10:,} and {runs:,} runs, {name}",
                f"{early_mb:.0f} MB, {late_mb:.0f} MB",
                f"{late_mb / early_mb:.2f} ×",
            )

    seeds = 2 * max(1, math.floor(budget / one_run / 2))
    one, two = from_the_shell(seeds, 1), from_the_shell(seeds, 2)
    yield (
        f"{seeds} `paper` runs from the shell, one worker and two",
        f"{one:.1f} s, {two:.1f} s",
        f"{one / two:.2f} ×",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=75, help="for the sweep on one worker")
    parser.add_argument("--runs", type=int, default=1000, help="for the driver's cost")
    parser.add_argument("--reopening", action="store_true", help="time only the reopening")
    arguments = parser.parse_args()
    if not arguments.reopening:
        common.print_table(("Work", "Measured", "Ratio"), rows(arguments.seconds, arguments.runs))
    common.print_table(("Sweep", "Running, and reopening", "Share"), reopening())
