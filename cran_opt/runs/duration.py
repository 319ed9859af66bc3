"""Warn before a run that will take hours, and name the faster choice."""

import time
import warnings

from cran_opt.runs.simulation import Simulation
from formulations.problem.fronthaul import can_overload

_LONG_SECONDS = 3600.0
_STEADY_SECONDS = 30.0  # by then start-up no longer distorts the time per slot
# Solves with fixed links behind a trial whose fronthaul binds: typical at the paper's size.
_SOLVES_PER_TRIAL = {"exact": 50, "reweighted": 10}


class DurationWatch:
    """Warns once: from the solver's estimate before the first solve, or later from the clock."""

    def __init__(self, simulation: Simulation, workers: int) -> None:
        self._simulation = simulation
        self._job = simulation.job
        self._workers = workers
        self._first_case = simulation.engine.draws().inputs.frames[0].case
        self._fronthaul_binds = can_overload(self._first_case)
        self._first_slot: int | None = None
        self._start_seconds = 0.0
        self._has_warned = False
        if simulation.trader.has_hindsight:  # it solves every frame before slot 1
            self._warn_if_long(simulation.setting.slots * self._estimated_slot_seconds(trials=2))

    def slot_starts(self) -> None:
        """Call this once the next slot has been bought."""
        setting, slot = self._simulation.setting, self._simulation.slot
        slots_left = setting.slots - slot + 1
        if self._first_slot is None:
            self._first_slot = slot
            self._start_seconds = time.monotonic()
            trials = setting.trials if self._simulation.engine.explores else 1
            self._warn_if_long(slots_left * self._estimated_slot_seconds(trials))
            return
        elapsed = time.monotonic() - self._start_seconds
        if elapsed > _STEADY_SECONDS:
            self._warn_if_long(slots_left * elapsed / (slot - self._first_slot))

    def _estimated_slot_seconds(self, trials: int) -> float:
        """A rough figure, which is 0 for a solver that gives no estimate."""
        options = self._job.options
        if self._job.baseline:
            trials += 1
        solves = self._simulation.setting.frames * trials
        if self._fronthaul_binds:
            solves *= _SOLVES_PER_TRIAL.get(options.links, 1)
        return solves * options.traits.estimate_seconds(self._first_case) / self._workers

    def _warn_if_long(self, seconds: float) -> None:
        if self._has_warned or seconds < _LONG_SECONDS:
            return
        self._has_warned = True
        options = self._job.options
        faster = []
        if options.solver_name != "native":
            faster.append("the solver 'native', which solves the same problem")
        if options.links != "all" and self._fronthaul_binds:
            faster.append("links 'all', which leaves out the fronthaul limit")
        faster.append("a smaller learning.slots or learning.frames")
        hours = seconds / 3600
        length = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
        warnings.warn(
            f"With the solver {options.solver_name!r} this run will take hours (roughly {length}). "
            f"Faster: {'; or '.join(faster)}.",
            stacklevel=1,
        )
