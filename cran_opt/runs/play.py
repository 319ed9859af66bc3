"""A policy played over the engine, and the result of that. Runs and sweeps both come here."""

import json
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from bandit.battery import Charge
from bandit.policy import Arms, Known, Outcome, Plan
from cran_opt.engine.batteries import Instruction, instruction
from cran_opt.engine.plans import Purchase, planned
from cran_opt.engine.records import SlotRecord, outcome
from cran_opt.hindsight.benchmark import Foresight, HindsightBenchmark
from cran_opt.policies.controllers import SelfUse, Threshold
from cran_opt.policies.planner import Planner
from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.runs.job import Job, flow_columns, plain
from cran_opt.workers.pool import Pool, open_pool
from formulations.errors import InputError

CONTROLLERS = {"self-use": SelfUse, "threshold": Threshold, "planner": Planner}


class Play:
    """One run in progress: a fresh policy, and the engine that it acts on."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.identity = job.identity()
        self.code_digests = [job.code_digest()]  # now, before a user's code changes what it reads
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

    @property
    def has_hindsight(self) -> bool:
        return isinstance(self._policy, HindsightBenchmark)

    @property
    def has_controller(self) -> bool:
        """Whether the scenario's controller runs the batteries, in place of the policy."""
        return self._controller is not None

    @contextmanager
    def working(self, workers: int) -> Iterator[Pool]:
        """Start the workers, and let a benchmark with hindsight study the run."""
        options = self.job.options
        with open_pool(workers, threads=options.traits.threads) as pool:
            if isinstance(self._policy, HindsightBenchmark):  # no other policy gets the world
                self._foresight = self._policy.foresee(self.engine.world, options, pool)
            yield pool

    def to_the_end(
        self,
        pool: Pool,
        before: Callable[[int, bool], None] = lambda slot, explores: None,
        after: Callable[[SlotRecord], None] = lambda record: None,
    ) -> None:
        """Play the slots that are left, calling `before` and `after` around each."""
        engine = self.engine
        while not engine.done:
            self.buy()
            before(engine.slot, engine.explores)
            self.observe(record := engine.step(self.order(), pool))
            after(record)

    def buy(self) -> None:
        """Let the policy make the purchases that are due."""
        for known in self.engine.due():
            self.commit(known, self.decide(known))

    def decide(self, known: Known) -> Plan:
        return self._policy.decide(known)

    def commit(self, known: Known, plan: Plan) -> None:
        try:
            self.engine.commit(plan, self.has_hindsight)
        except InputError as error:
            raise self._blamed(known, error) from None

    def purchases(self, known: Known, plan: Plan) -> list[Purchase]:
        """What a plan would buy in each frame."""
        try:
            return planned(plan, self.engine.setting, self.has_hindsight)
        except InputError as error:
            raise self._blamed(known, error) from None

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
            return instruction(charge, setting.rrhs, setting.frames, self.has_hindsight)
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
        return Result(
            **self.tables(self.engine.records, tables.TABLES),
            arms=self.arms(),
            learner=self._policy,
            scenario=self.job.scenario,
            info=self._info(),
        )

    def arms(self) -> pd.DataFrame:
        setting = self.engine.setting
        return tables.arms_table(self._arms, setting.rrhs, setting.packages)

    def tables(
        self, records: Sequence[SlotRecord], names: Collection[str]
    ) -> dict[str, pd.DataFrame]:
        """Those of the named tables that this run has and that come from records."""
        job, setting, made = self.job, self.engine.setting, {}
        rrhs, has_clock = setting.rrhs, setting.slot_minutes is not None
        sleeps = job.scenario.network.sleep_w is not None
        errors = job.scenario.channel.error_db is not None
        if "trials" in names:
            made["trials"] = tables.trials_table(records, rrhs, flow_columns(job.scenario), sleeps)
        if "slots" in names:
            made["slots"] = tables.slots_table(records, has_clock, job.options.skips, errors)
        if "terminals" in names and job.terminals:
            made["terminals"] = tables.terminals_table(records, rrhs, errors)
        if "baseline" in names and job.baseline:
            made["baseline"] = tables.baseline_table(records, setting.frames)
        if "batteries" in names and setting.battery:
            made["batteries"] = tables.batteries_table(records, rrhs)
        return made

    def _blamed(self, known: Known, error: InputError) -> InputError:
        return InputError(f"The policy {self.job.policy.name!r}, in slot {known.slot}: {error}")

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
            "code_digests": self.code_digests,
            "feedback": job.policy.feedback,
            "finished_slots": len(records),
            "complete": self.engine.done,
            "hindsight": foresight and {"solves": foresight.solves, "note": dict(foresight.note)},
            "filled": dict(job.scenario.filled),
            "channel_checksums": unplayed + [record.checksum for record in records],
        }
        if self.engine.frame_checksums:
            info["frame_checksums"] = unplayed + self.engine.frame_checksums
        return json.loads(json.dumps(info, default=plain))
