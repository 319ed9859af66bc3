"""A policy played over the engine, and the result of that. Runs and sweeps both come here."""

import json
import platform
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from bandit.battery import Charge
from bandit.controllers import SelfUse, Threshold
from bandit.planner import Planner
from bandit.policy import Arms, Known, Outcome
from cran_opt.policies.hindsight import Foresight, Yardstick
from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.runs.job import Job, flow_columns, plain
from cran_opt.scenarios.scenario import named_hashes
from cran_opt.simulation.batteries import Instruction, instruction
from cran_opt.simulation.records import SlotRecord, outcome
from cran_opt.version import __version__
from cran_opt.workers.pool import open_pool
from formulations.errors import InputError

CONTROLLERS = {"self-use": SelfUse, "threshold": Threshold, "planner": Planner}


class Play:
    """One run in progress: a fresh policy, and the engine that it acts on."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.identity = job.identity()  # now, before a user's code can change what it reads
        self.engine = job.engine()
        self._arms: dict[int, Arms] = {}
        self._foresight: Foresight | None = None
        self._warned = False
        self._policy = job.policy.fresh()
        self._policy.start(self.engine.setting)
        self._controller: Any = None
        if (table := job.scenario.battery) and not hasattr(self._policy, "operate"):
            self._controller = CONTROLLERS[table.controller]()
            self._controller.start(self.engine.setting)

    def to_the_end(
        self,
        workers: int,
        stored: Iterable[SlotRecord] = (),
        before: Callable[[int, bool], None] = lambda slot, explores: None,
        after: Callable[[SlotRecord], None] = lambda record: None,
    ) -> None:
        """Replay the `stored` slots and play the rest, calling `before` and `after` around each."""
        engine, options, stored = self.engine, self.job.method, iter(stored)
        with open_pool(workers, threads=options.traits.threads) as pool:
            if isinstance(self._policy, Yardstick):  # no other policy gets the world
                self._foresight = self._policy.foresee(engine.world, options, pool)
            while not engine.done:
                self.buy()
                if (record := next(stored, None)) is not None:
                    self.observe(engine.step(self.order(), stored=record))
                    continue
                before(engine.slot, engine.explores)
                self.observe(record := engine.step(self.order(), pool))
                after(record)

    def buy(self) -> None:
        """Let the policy make the purchases that are due."""
        for known in self.engine.due():
            self._decide(known)

    def order(self, charge: Charge | None = None) -> Instruction | None:
        """What the batteries are to do next: `charge`, or else what their operator says."""
        setting, who = self.engine.setting, ""
        if setting.battery is None:
            if charge is not None:
                raise InputError("The scenario has no batteries to charge. Add a [battery] table.")
            return None
        if charge is None:
            charge = (self._controller or self._policy).operate(self.engine.known())  # type: ignore[union-attr]
            who = f"The policy {self.job.policy.name!r}, in slot {self.engine.slot}: "
        try:
            return instruction(
                charge, setting.rrhs, setting.frames, isinstance(self._policy, Yardstick)
            )
        except InputError as error:
            raise InputError(f"{who}{error}") from None

    def observe(self, record: SlotRecord) -> Outcome:
        """Tell the policy of a slot that has been played."""
        self._count_trials(record)
        if (arms := self._policy.observe(told := outcome(record))) is not None:
            self._keep(record.slot, arms)
        if self._controller:
            self._controller.observe(told)
        return told

    def result(self) -> Result:
        """The slots that are finished."""
        job, records, setting = self.job, self.engine.records, self.engine.setting
        rrhs, has_clock = setting.rrhs, setting.slot_minutes is not None
        sleeps = job.scenario.network.sleep_w is not None
        errors = job.scenario.channel.error_db is not None
        return Result(
            trials=tables.trials_table(records, rrhs, flow_columns(job.scenario), sleeps),
            arms=tables.arms_table(self._arms, rrhs, setting.packages),
            slots=tables.slots_table(records, has_clock, job.method.skips, errors),
            terminals=tables.terminals_table(records, rrhs, errors) if job.terminals else None,
            baseline=tables.baseline_table(records, setting.frames) if job.baseline else None,
            batteries=tables.batteries_table(records, rrhs) if setting.battery else None,
            learner=self._policy,
            scenario=job.scenario,
            info=self._info(),
        )

    def _decide(self, known: Known) -> None:
        plan = self._policy.decide(known)
        try:
            self.engine.commit(plan, hindsight=isinstance(self._policy, Yardstick))
        except InputError as error:
            who = f"The policy {self.job.policy.name!r}, in slot {known.slot}"
            raise InputError(f"{who}: {error}") from None

    def _keep(self, slot: int, arms: Arms) -> None:
        """A copy of the policy's index, since it may go on to change its arrays."""
        who, setting = f"The policy {self.job.policy.name!r}", self.engine.setting
        if not isinstance(arms, Arms):
            raise InputError(f"{who}: observe() must return None or Arms, not {arms!r:.60}.")
        arrays = {name: np.array(value) for name, value in vars(arms).items()}
        for name, array in arrays.items():
            shape = (setting.rrhs, setting.packages + 1)[: 1 if name == "chosen" else 2]
            if array.shape != shape:
                raise InputError(f"{who}: Arms.{name} has shape {array.shape}, but needs {shape}.")
        self._arms[slot] = Arms(**arrays)

    def _count_trials(self, record: SlotRecord) -> None:
        made, allowed = record.trials["trial"].max(), self.engine.setting.trials
        if made > allowed and not self._warned:
            self._warned = True
            warnings.warn(
                f"The policy {self.job.policy.name!r} made {made} trials in a frame of slot "
                f"{record.slot}, but learning.trials is {allowed}, the purchase included. "
                "It learns more than the others. Make fewer, or raise learning.trials.",
                stacklevel=1,
            )

    def _info(self) -> dict[str, Any]:
        """What `run.json` holds, as JSON gives it back."""
        job, foresight, records = self.job, self._foresight, self.engine.records
        unplayed = [""] * (self.engine.period.start - 1)
        info = {
            **self.identity,
            "scenario": job.scenario.name,
            "policy_options": dict(job.policy.options),
            "feedback": job.policy.feedback,
            "finished_slots": len(records),
            "complete": self.engine.done,
            "hindsight": foresight and {"solves": foresight.solves, "note": dict(foresight.note)},
            "versions": {**_versions(), "solver": job.method.solver_version},
            "input_hashes": named_hashes(job.scenario),
            "filled": dict(job.scenario.filled),
            "channel_checksums": unplayed + [record.checksum for record in records],
        }
        if self.engine.frame_checksums:
            info["frame_checksums"] = unplayed + self.engine.frame_checksums
        return json.loads(json.dumps(info, default=plain))


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "pandas", "numba", "cvxpy")
    return {
        "cran-opt": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
