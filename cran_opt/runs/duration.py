"""Warn before a run that will take hours, and name the faster choice."""

import time
import warnings

from cran_opt.hindsight.benchmark import HindsightBenchmark
from cran_opt.runs.job import Job
from formulations.problem.case import Case
from formulations.problem.fronthaul import can_overload

_LONG_SECONDS = 3600.0
_STEADY_SECONDS = 30.0  # by then start-up no longer distorts a run's pace
# Solves with fixed links behind a trial whose fronthaul binds: typical at the paper's size.
_SOLVES = {"exact": 50, "reweighted": 10}


class DurationWatch:
    """Warns once: from the solver's own estimate before the first solve, or later from the pace."""

    def __init__(self, job: Job, case: Case, workers: int) -> None:
        self._job, self._case, self._workers = job, case, workers
        self._binds = can_overload(case)
        self._first: tuple[int, float] | None = None
        self._warned = False
        if isinstance(
            job.policy.fresh(), HindsightBenchmark
        ):  # it solves every frame before slot 1
            self._check(job.scenario.learning.slots * self._slot_seconds(trials=2))

    def slot_starts(self, slot: int, explores: bool) -> None:
        learning = self._job.scenario.learning
        left = learning.slots - slot + 1
        if self._first is None:
            self._first = slot, time.monotonic()
            self._check(left * self._slot_seconds(learning.trials if explores else 1))
        elif (elapsed := time.monotonic() - self._first[1]) > _STEADY_SECONDS:
            self._check(left * elapsed / (slot - self._first[0]))

    def _slot_seconds(self, trials: int) -> float:
        """Rough, and 0 for a solver that gives no estimate."""
        job = self._job
        solves = job.scenario.learning.frames * (trials + job.baseline)
        solves *= _SOLVES.get(job.options.links, 1) if self._binds else 1
        return solves * job.options.traits.estimate_seconds(self._case) / self._workers

    def _check(self, seconds: float) -> None:
        if self._warned or seconds < _LONG_SECONDS:
            return
        self._warned = True
        method, faster = self._job.options, []
        if method.solver_name != "native":
            faster.append("the solver 'native', which solves the same problem")
        if method.links != "all" and self._binds:
            faster.append("links 'all', which leaves out the fronthaul limit")
        faster.append("a smaller learning.slots or learning.frames")
        hours = seconds / 3600
        length = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
        warnings.warn(
            f"With the solver {method.solver_name!r} this run will take hours (roughly {length}). "
            f"Faster: {'; or '.join(faster)}.",
            stacklevel=1,
        )
