"""Solve in another process, so that a crash, a hang or a lack of memory costs only that solve."""

import contextlib
import os
import statistics
import sys
import time
from typing import Any

import cloudpickle
import psutil
from loky.backend import get_context

from cran_opt.workers import ONE_BLAS_THREAD
from cran_opt.workers.pool import follow_driver
from formulations.options import SolveOptions
from formulations.problem.case import Case
from formulations.solve import Subproblem

Row = dict[str, Any]

_SETUP_SECONDS = 600.0  # compiling the native solver does not count against the time limit
_QUICK_SECONDS, _REPEATS = 0.05, 5
_POLL_SECONDS = 0.05


class _Lost(Exception):
    """The process gave no answer. The message says why."""


class Isolated:
    """One method in a process of its own, which starts on demand and again after it is lost."""

    def __init__(self, method: SolveOptions, time_limit_s: float, memory_limit: float) -> None:
        self._method, self._time_limit_s, self._memory_limit = method, time_limit_s, memory_limit
        self._process: Any = None

    def solve(self, case: Case) -> Row:
        """The measured columns of one row."""
        started_s = 0.0
        try:
            if self._process is None:
                started_s = self._start()
            self._pipe.send(case)
            row = self._receive(self._time_limit_s)
        except (_Lost, OSError) as error:
            self.close()
            return {"status": "failed", "reason": str(error)}
        return row | {"setup_s": row["setup_s"] + started_s}

    def close(self) -> None:
        """End the process, and any that the solver started."""
        if self._process is not None:
            for member in self._family():
                with contextlib.suppress(psutil.Error):
                    member.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def _start(self) -> float:
        try:
            method = cloudpickle.dumps(self._method)
        except Exception as error:  # users' objects raise what they like
            raise _Lost(f"the solver cannot be sent to another process: {error}") from None
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        process = context.Process(
            target=_serve, args=(theirs, method, os.getpid()), env=ONE_BLAS_THREAD
        )
        process.start()
        self._process = process
        theirs.close()
        return self._receive(max(_SETUP_SECONDS, self._time_limit_s))

    def _receive(self, limit_s: float) -> Any:
        """The next result. Each repeat of a solve sends None, which sets the clock back."""
        deadline = time.monotonic() + limit_s
        while not self._pipe.poll(_POLL_SECONDS):
            if time.monotonic() > deadline:
                raise _Lost(f"stopped at the time limit of {limit_s:g} s")
            if self._bytes_used() > self._memory_limit:
                raise _Lost(f"stopped at the memory limit of {self._memory_limit / 1e9:.2g} GB")
        try:
            message = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(5)
            raise _Lost(f"the solver's process died, with code {self._process.exitcode}") from None
        if isinstance(message, str):
            raise _Lost(message)
        return self._receive(limit_s) if message is None else message

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            if self._process.is_alive():
                process = psutil.Process(self._process.pid)
                return [*process.children(recursive=True), process]
        return []

    def _bytes_used(self) -> int:
        with contextlib.suppress(psutil.Error):
            return sum(member.memory_info().rss for member in self._family())
        return 0


def _serve(pipe: Any, pickled_method: bytes, driver: int) -> None:
    """Send the set-up time, then a row for each case. Text in their place is an error."""
    follow_driver(driver)
    os.dup2(2, 1)  # what a solver prints is not a result
    try:
        start = time.perf_counter()
        method = cloudpickle.loads(pickled_method)
        method.prepare(lambda message: print(message, file=sys.stderr))
        pipe.send(time.perf_counter() - start)
        while True:
            pipe.send(_measure(method, pipe.recv(), pipe))
    except BaseException as error:
        with contextlib.suppress(OSError):
            pipe.send(f"{type(error).__name__}: {error}")


def _measure(method: SolveOptions, case: Case, pipe: Any) -> Row:
    """Solve, with the time spent on compiling models apart. A quick solve is timed again."""
    compiling = getattr(method.solver, "seconds_compiling", lambda: 0.0)
    compiled_before, start = compiling(), time.perf_counter()
    solution = Subproblem(case, method).solve(case.ahead_w)
    setup_s = compiling() - compiled_before
    times = [time.perf_counter() - start - setup_s]
    while times[0] < _QUICK_SECONDS and len(times) < _REPEATS and solution.status != "failed":
        pipe.send(None)
        start = time.perf_counter()
        Subproblem(case, method).solve(case.ahead_w)
        times.append(time.perf_counter() - start)
    measures = ("cost", "lower_bound", "gap", "scale", "violation")
    return {name: getattr(solution, name) for name in measures} | {
        "status": str(solution.status),
        "reason": "" if solution.status == "optimal" else solution.message,
        "solves": solution.counts.get("solves"),
        "setup_s": setup_s,
        "solve_s": statistics.median(times),
    }
