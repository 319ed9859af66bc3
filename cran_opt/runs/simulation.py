"""A run in progress. `Simulation` alone steps a run, and all else is a loop over it.

A user's own loop makes the decisions itself:

    while not simulation.done:
        for known in simulation.due():
            simulation.commit(Plan(ahead_w=...))
        outcome = simulation.step()

`run` and a sweep leave them to the job's policy. This is the loop over slots of Algorithm 2:

    while not simulation.done:
        simulation.buy()
        simulation.play_slot(pool=pool)

A replay, which is how a run resumes, hands over each stored record with `finish_slot`.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import pandas as pd

from bandit.battery import Charge
from bandit.exploration import Reward
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.engine.batteries import Instruction, instruction_of
from cran_opt.engine.engine import Engine
from cran_opt.engine.frame import FailedSolveError
from cran_opt.engine.records import SlotRecord, outcome_of
from cran_opt.files.text import PathLike
from cran_opt.policy_lookup import NamedPolicy
from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.runs.job import Job, as_json_values, period_of
from cran_opt.runs.one_at_a_time import OneAtATime
from cran_opt.runs.solve_error import solve_error
from cran_opt.runs.trader import Trader
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.workers.pool import THIS_THREAD, Pool, open_pool
from formulations.errors import InputError
from formulations.options import SolveOptions, SolverKeywords, check_keywords
from formulations.problem.interface import Solver


class _UsersLoop(Policy):
    """Stands for the policy in a run whose purchases come from a user's own loop."""

    def decide(self, known: Known) -> Plan:
        raise NotImplementedError


class Simulation:
    """A run, one slot at a time: `commit` a plan for each slot that is `due`, then `step`.

    It plays `slots` slots from `start_slot` on, by default to the scenario's end. A slot's draws
    are the same wherever the run starts. The other arguments are those of `run`.
    """

    def __init__(
        self,
        scenario: Scenario | PathLike = "paper",
        seed: int = 0,
        solver: str | Solver = "native",
        links: str = "exact",
        *,
        gap: float | None = None,
        on_failure: str = "stop",
        reward: Reward | None = None,
        baseline: bool = False,
        terminals: bool = False,
        start_slot: int = 1,
        slots: int | None = None,
        **solver_keywords: Unpack[SolverKeywords],
    ) -> None:
        check_keywords(Simulation, solver_keywords)
        scenario = loading.scenario(scenario)
        job = Job(
            scenario=scenario,
            policy=NamedPolicy("agent", {}, True, _UsersLoop()),
            seed=seed,
            options=SolveOptions.of(solver, links, gap, on_failure=on_failure, **solver_keywords),
            reward=reward,
            baseline=baseline,
            terminals=terminals,
            period=period_of(scenario, start_slot, slots),
        )
        self._start(job)

    def _start(self, job: Job) -> None:
        self.job = job
        self.identity = job.identity()
        # Take the digest now, since running a user's code may change the variables that it covers.
        self.code_digests = [job.code_digest()]
        self.engine = Engine(job.scenario, job.seed, job.frame_rules(), job.slots_to_play)
        # The trader calls the policy and the battery controller.
        self.trader = Trader(job, self.engine.setting)
        self.records: list[SlotRecord] = []
        self._one_at_a_time = OneAtATime("Simulation")

    # The public methods

    @property
    def setting(self) -> Setting:
        """The constants that a policy is told."""
        return self.engine.setting

    @property
    def slot(self) -> int:
        """The next slot to be played."""
        return self.engine.slot

    @property
    def done(self) -> bool:
        return self.engine.done

    def due(self) -> list[Known]:
        """What is known of each slot that must be bought before the next step, in order."""
        with self._one_at_a_time:
            return self.engine.due()

    def commit(self, plan: Plan) -> None:
        """Book a purchase for the first slot that is due."""
        with self._one_at_a_time:
            self.engine.commit(plan, self.trader.has_hindsight)

    def known(self) -> Known:
        """What is known as the next slot starts, such as the batteries' charge."""
        with self._one_at_a_time:
            return self.engine.known()

    def step(self, charge: Charge | None = None) -> Outcome:
        """Play the next slot. After a `SolveError` it is still the next one.

        Without a `charge`, the scenario's controller runs any batteries.
        """
        try:
            with self._one_at_a_time:
                return self.play_slot(charge)
        except FailedSolveError as failure:
            message = failure.described(self.job.options)
            raise solve_error(failure, message, self.result()) from None

    def result(self) -> Result:
        """The slots played so far, as `run` gives them."""
        policy = self.trader.policy
        with self._one_at_a_time:
            return Result(
                **self.tables(self.records, tables.TABLES),
                learner=None if isinstance(policy, _UsersLoop) else policy,
                scenario=self.job.scenario,
                info=self._info(),
            )

    # What the package's own loops use besides

    @classmethod
    def for_job(cls, job: Job) -> "Simulation":
        """A run before its first slot, with the job's policy ready to trade."""
        simulation = cls.__new__(cls)
        simulation._start(job)
        return simulation

    @contextmanager
    def workers(self, count: int) -> Iterator[Pool]:
        """Start the workers. A benchmark with hindsight first uses them to study the run."""
        with open_pool(count, threads=self.job.options.traits.threads) as pool:
            self.trader.look_ahead(self.engine.world, pool)
            yield pool

    def buy(self) -> None:
        """Let the job's policy make the purchases that are due."""
        for known in self.due():
            self.commit(self.trader.decide(known))

    def play_slot(self, charge: Charge | None = None, pool: Pool = THIS_THREAD) -> Outcome:
        """The work of `step`, on a pool's workers. A failure is left to the caller to report."""
        self.engine.require_ready()
        record = self.engine.solve_slot(self.battery_instruction(charge), pool)
        return self.finish_slot(record)

    def battery_instruction(self, charge: Charge | None = None) -> Instruction | None:
        """What the batteries are to do in the next slot: `charge`, or else what the trader says."""
        setting = self.setting
        if setting.battery is None:
            if charge is not None:
                raise InputError("The scenario has no batteries to charge. Add a [battery] table.")
            return None
        if charge is None:
            charge = self.trader.operate(self.engine.known())
        return instruction_of(charge, setting.rrhs, setting.frames, self.trader.has_hindsight)

    def finish_slot(self, record: SlotRecord) -> Outcome:
        """Keep the next slot's record, which was solved or stored, and tell the policy of it."""
        record = self.engine.advance(record)
        self.records.append(record)
        outcome = outcome_of(record)
        self.trader.observe(outcome)
        return outcome

    def tables(
        self, records: Sequence[SlotRecord], names: Collection[str]
    ) -> dict[str, pd.DataFrame]:
        """Those of the named tables that this run has, made from these records."""
        job, setting = self.job, self.setting
        scenario = job.scenario
        by_name = {}
        if "trials" in names:
            by_name["trials"] = tables.trials_table(records, scenario)
        if "arms" in names:
            by_name["arms"] = tables.arms_table(self.trader.arms, setting.rrhs, setting.packages)
        if "slots" in names:
            by_name["slots"] = tables.slots_table(records, scenario, job.options.skips)
        if "terminals" in names and job.terminals:
            by_name["terminals"] = tables.terminals_table(records, scenario)
        if "baseline" in names and job.baseline:
            by_name["baseline"] = tables.baseline_table(records, setting.frames)
        if "batteries" in names and setting.battery:
            by_name["batteries"] = tables.batteries_table(records, setting.rrhs)
        return by_name

    def _info(self) -> dict[str, Any]:
        """What `run.json` holds."""
        hindsight = None
        if foresight := self.trader.foresight:
            hindsight = {"solves": foresight.solves, "note": dict(foresight.note)}
        before_the_start = [""] * (self.engine.period.start - 1)
        info = {
            **self.identity,
            "scenario": self.job.scenario.name,
            "code_digests": self.code_digests,
            "feedback": self.job.policy.feedback,
            "finished_slots": len(self.records),
            "complete": self.done,
            "hindsight": hindsight,
            "filled": dict(self.job.scenario.filled),
            "channel_checksums": before_the_start + [record.checksum for record in self.records],
        }
        frame_checksums = [record.frame_checksums for record in self.records]
        if any(frame_checksums):
            info["frame_checksums"] = before_the_start + frame_checksums
        return as_json_values(info)
