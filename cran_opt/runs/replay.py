"""Play a stored run again with today's code, to find out whether that gives the same tables.

Reading code cannot see the weights or files that it loads, so this tests behaviour. Each slot
starts from the stored state and ends with its stored record, so rounding never builds up.

Most of it needs no solve: given the stored outcomes, the policy must decide and explore as it
did, the reward must be what it was, and the scenario must draw the same. Only the solver and the
accounts need solves, which `Depth` keeps few unless the code behind them has changed.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandit.policy import Explorer, Known, Plan, Trial
from cran_opt.engine.batteries import Instruction
from cran_opt.engine.frame import FailedSolveError
from cran_opt.engine.plans import PackageSizes, purchases_of
from cran_opt.engine.records import NO_PACKAGE, SlotRecord, outcome_of
from cran_opt.policy_lookup import find_policies
from cran_opt.progress import counting
from cran_opt.results.identity import Part
from cran_opt.runs import agreement
from cran_opt.runs.agreement import EXACT, ROUNDING, SOLVED, close
from cran_opt.runs.job import Job
from cran_opt.runs.simulation import Simulation
from cran_opt.runs.stored import StoredRun
from cran_opt.workers.pool import THIS_THREAD, Pool

_SAMPLED_SHARE_OF_SOLVES = 0.07
_FEWEST_SAMPLED_SLOTS = 6
_REPEATS_TO_FIND_RANDOMNESS = 3
_TABLES_OF_SOLVES = ("slots", "baseline")
# Optimal beams need not be unique, so neither are these columns, nor the table `terminals`.
_COLUMNS_OF_BEAMS = ["missed", "served_terminals"]


class OtherTablesError(Exception):
    """Today's code would not give the stored tables. The text says where and why."""

    def __init__(self, reason: str, part: Part = "other") -> None:
        super().__init__(reason)
        self.part = part


class Difference(NamedTuple):
    """What an `OtherTablesError` says, as a value that a worker can send back."""

    reason: str
    part: Part = "other"


@dataclass(frozen=True, kw_only=True)
class Depth:
    """How much of a stored run is played again."""

    policy: bool
    """Whether the policy is asked for its decisions, in every slot."""
    solves: Literal["none", "sample", "all"]
    """A sample is the paid trials of the slots that `sampled_slots` gives."""

    @classmethod
    def of(cls, job: Job, is_same_code: bool) -> "Depth | None":
        """What a finished run needs: nothing if it has only our code, and that is unchanged."""
        if not is_same_code:
            return cls(policy=True, solves="all")
        if job.has_own_solver or job.has_functions:
            return cls(policy=job.policy.own, solves="sample")
        if job.policy.own or job.reward:
            return cls(policy=job.policy.own, solves="none")
        return None


def check(
    job: Job, stored: StoredRun, depth: Depth, workers: int = 1, progress: bool = False
) -> None:
    """Raise `OtherTablesError` unless the job would give a finished run's tables today."""
    if not depth.policy:  # the purchases are the stored ones, and no code of the policy runs
        job = replace(job, policy=find_policies(["none"], {})[0])
    job = replace(job, baseline=job.baseline and depth.solves == "all", terminals=False)
    simulation = Simulation.for_job(job)
    records = stored.records(job)
    with simulation.workers(workers) as pool:
        replay = Replay(
            simulation,
            records,
            depth,
            pool,
            checks_all_draws=job.has_functions,
            had_hindsight=stored.had_hindsight,
        )
        replay.play(replay.require_same_decision, progress)
    if depth.policy:
        arms = simulation.tables(records, ["arms"])["arms"]
        _require_same_table("arms", arms, stored.tables["arms"], ROUNDING)
    if depth.solves == "all":
        for name, table in simulation.tables(records, ["trials", "slots", "batteries"]).items():
            table = table.drop(columns=_COLUMNS_OF_BEAMS, errors="ignore")
            _require_same_table(name, table, stored.tables[name], EXACT)
        replay.compare_tables_of_solves(stored.tables)


def resume(
    simulation: Simulation,
    records: Sequence[SlotRecord],
    is_same_code: bool,
    pool: Pool,
    progress: bool,
) -> None:
    """Bring a new simulation to the end of its stored slots, or raise `OtherTablesError`."""
    if len(records) > len(simulation.job.slots_to_play):
        raise OtherTablesError(f"it has {len(records):,} slots, which is more than the scenario")
    needed = Depth.of(simulation.job, is_same_code)
    # The policy is always asked, since that is how it learns again what it had learned.
    depth = Depth(policy=True, solves=needed.solves if needed else "none")
    replay = Replay(simulation, records, depth, pool)
    if needed is None and simulation.trader.has_hindsight:
        # A benchmark plans with a solver, which may pick another optimum on another processor.
        replay.play(lambda decision: None)
    else:
        replay.play(replay.require_same_decision, progress)
    if not is_same_code:
        replay.compare_tables_of_solves(simulation.tables(simulation.records, _TABLES_OF_SOLVES))


def sampled_slots(slots: int, frames: int, solves: int, seed: int) -> set[int]:
    """One slot at random from each of some equal stretches of a run that took so many solves.

    A fixed step could keep in time with the day. Each seed has other slots, so the runs of a
    sweep cover more between them, and the same ones each time, so a refusal stays a refusal.
    """
    count = max(_FEWEST_SAMPLED_SLOTS, round(_SAMPLED_SHARE_OF_SOLVES * solves / frames))
    edges = np.linspace(1, slots + 1, min(count, slots) + 1).round().astype(int)
    return set(np.random.default_rng(seed).integers(edges[:-1], edges[1:]).tolist())


class Decision(NamedTuple):
    """Something that the policy chose today, beside what was stored."""

    slot: int
    if_it_differs: str
    """What a refusal says that the policy now does, such as "makes another purchase"."""
    today: Any
    stored: Any
    unit: float = 0.0
    """A size below which rounding is no longer relative."""
    by_controller: bool = False
    """Whether the scenario's controller chose it, since the policy does not run the batteries."""


Listener = Callable[[Decision], None]


class Replay:
    """A loop that leads a new simulation through stored slots, and checks each on the way."""

    def __init__(
        self,
        simulation: Simulation,
        records: Sequence[SlotRecord],
        depth: Depth,
        pool: Pool = THIS_THREAD,
        *,
        checks_all_draws: bool = True,
        had_hindsight: bool = False,
    ) -> None:
        """`had_hindsight` says that a benchmark made the records, where `none` stands in for it."""
        self._simulation = simulation
        self._job = simulation.job
        self._records = records
        self._depth = depth
        self._pool = pool
        self._checks_all_draws = checks_all_draws
        self._had_hindsight = had_hindsight or simulation.trader.has_hindsight
        self._explorers: dict[int, Explorer | None] = {}  # by the slot's number
        self._solved_alike: list[SlotRecord] = []  # today's, where it had the stored answers

    def play(self, on_decision: Listener, progress: bool = False) -> None:
        """Play every stored slot, and hand each decision of the policy's to `on_decision`."""
        slots_to_solve = self._slots_to_solve()
        is_long = self._depth.solves == "all"
        with counting("stored slot", len(self._records), 0, progress and is_long) as count_one:
            for record in self._records:
                self._play_slot(record, record.slot in slots_to_solve, on_decision)
                count_one()

    def _play_slot(self, record: SlotRecord, solves: bool, on_decision: Listener) -> None:
        simulation, depth = self._simulation, self._depth
        if self._checks_all_draws or solves:
            inputs, checksum = simulation.engine.draws()
            _require_none(agreement.other_draws(inputs, checksum, record), record, "draws")
        for known in simulation.due():
            self._buy(known, on_decision)
        if depth.policy:
            self._ask_for_battery_instruction(record, on_decision)
        if self._job.reward or depth.solves == "all":
            self._check_rewards(record)
        if depth.policy:
            self._ask_for_trials(record, on_decision)
        if solves:
            self._solve_again(record)
        if depth.policy:
            simulation.finish_slot(record)
        else:  # no policy needs to be told, which saves most of the time
            simulation.engine.advance(record)

    def require_same_decision(self, decision: Decision) -> None:
        """Refuse the run if the policy decided otherwise than it did."""
        share = SOLVED if self._simulation.trader.has_hindsight else ROUNDING
        if close(decision.today, decision.stored, share, decision.unit):
            return
        battery = self._job.scenario.battery
        if decision.by_controller and battery:
            who = f"the scenario's controller {battery.controller!r}"
            reason = f"in slot {decision.slot}, {who} now {decision.if_it_differs}"
            raise OtherTablesError(reason, "controller")
        raise OtherTablesError(self._why_the_policy_differs(decision), "policy")

    def compare_tables_of_solves(self, stored: Mapping[str, pd.DataFrame]) -> None:
        """Compare the counts and the baseline, in the slots that had the stored answers again."""
        slots = [record.slot for record in self._solved_alike]
        for name, table in self._simulation.tables(self._solved_alike, _TABLES_OF_SOLVES).items():
            table = table.drop(columns=["cost", "trial_cost", *_COLUMNS_OF_BEAMS], errors="ignore")
            same_slots = stored[name][stored[name]["slot"].isin(slots)]
            _require_same_table(name, table, same_slots, SOLVED)

    def _slots_to_solve(self) -> set[int]:
        slots = len(self._records)
        if self._depth.solves == "all":
            return set(range(1, slots + 1))
        if self._depth.solves == "sample":
            solves = sum(record.solves for record in self._records)
            return sampled_slots(slots, self._simulation.setting.frames, solves, self._job.seed)
        return set()

    # The policy's decisions

    def _buy(self, known: Known, on_decision: Listener) -> None:
        """Ask the policy for a purchase, and book the stored one."""
        simulation = self._simulation
        if known.slot > len(self._records):  # a gate asks for slots after the stored ones
            if self._depth.policy:
                simulation.commit(simulation.trader.decide(known))
            return
        record = self._records[known.slot - 1]
        explore = None
        if self._depth.policy:
            plan = simulation.trader.decide(known)
            self._report_purchase(plan, record, on_decision)
            self._explorers[known.slot] = plan.explore
            if self._depth.solves == "all":
                explore = plan.explore
        paid = record.paid
        if paid["package"][0, 0] == NO_PACKAGE:
            stored_plan = Plan(ahead_w=paid["ahead_w"], explore=explore)
        else:
            stored_plan = Plan(packages=paid["package"][0], explore=explore)
        simulation.engine.commit(stored_plan, hindsight=True)  # watts are stored for each frame

    def _report_purchase(self, plan: Plan, record: SlotRecord, on_decision: Listener) -> None:
        setting, paid = self._simulation.setting, record.paid
        purchases = purchases_of(plan, setting, self._simulation.trader.has_hindsight)
        ahead_w = [purchase.ahead_w for purchase in purchases]
        packages = purchases[0].packages
        if packages is None:
            packages = np.full(setting.rrhs, NO_PACKAGE)
        words = "makes another purchase"
        on_decision(Decision(record.slot, words, ahead_w, paid["ahead_w"], setting.package_w))
        on_decision(Decision(record.slot, words, packages, paid["package"][0]))

    def _ask_for_battery_instruction(self, record: SlotRecord, on_decision: Listener) -> None:
        if not record.batteries.size:
            return
        today = self._simulation.battery_instruction()
        if today is None:
            return
        slot, stored = record.slot, record.batteries
        words = "runs the batteries otherwise"
        by_controller = self._simulation.trader.controller is not None
        price = float(np.abs(record.trials["price_spot"]).max())
        package_w = self._simulation.setting.package_w
        on_decision(Decision(slot, words, today.value, stored["value"], price, by_controller))
        on_decision(
            Decision(slot, words, today.mean_power_w, stored["power_w"], package_w, by_controller)
        )

    def _ask_for_trials(self, record: SlotRecord, on_decision: Listener) -> None:
        """An explorer that is answered with the stored trials must ask for just those."""
        setting = self._simulation.setting
        explore = self._explorers.pop(record.slot)
        words = "makes other trials"
        if explore is None:  # then each frame has its paid trial alone
            on_decision(Decision(record.slot, words, setting.frames, len(record.trials)))
            return
        for first, *others in outcome_of(record).trials:
            if first.feasible:
                asked = _super_arms_asked_for(explore, first, others, PackageSizes.of(setting))
                stored = [trial.packages for trial in others]
                on_decision(Decision(record.slot, words, asked, stored))

    def _why_the_policy_differs(self, decision: Decision) -> str:
        name, slot = self._job.policy.name, decision.slot
        if not self._job.policy.own:
            return f"in slot {slot}, {name!r} now {decision.if_it_differs}"
        with suppress(Exception):  # the outcomes of purchases that it did not make may upset it
            if not self._policy_repeats_itself():
                return (
                    f"the policy {name!r} does not repeat itself. Told the same outcomes twice, it "
                    "decided differently, so it draws from a generator of its own that is not "
                    "seeded, or keeps state outside itself. Take all its randomness from "
                    "setting.rng"
                )
        return (
            f"in slot {slot}, the policy {name!r} now {decision.if_it_differs}. Its code, its "
            "attributes or a file that it reads has changed, or it was made with a generator that "
            "is not seeded"
        )

    def _policy_repeats_itself(self) -> bool:
        first = self._decisions_of_a_new_policy()
        repeats = range(_REPEATS_TO_FIND_RANDOMNESS)
        return all(self._decisions_of_a_new_policy() == first for _ in repeats)

    def _decisions_of_a_new_policy(self) -> list[bytes]:
        job = replace(self._job, policy=self._job.policy.made_again(), reward=None)
        depth = Depth(policy=True, solves="none")
        decisions: list[bytes] = []
        replay = Replay(Simulation.for_job(job), self._records, depth, checks_all_draws=False)
        replay.play(lambda decision: decisions.append(np.asarray(decision.today, float).tobytes()))
        return decisions

    # The rewards and the solves

    def _check_rewards(self, record: SlotRecord) -> None:
        reward = self._job.reward_function()
        today, stored = [], []
        for trials in outcome_of(record).trials:
            for number, trial in enumerate(trials, 1):
                if not trial.feasible:
                    continue
                # A reward function is shown a trial before that has its reward.
                shown = replace(trial, reward=np.full(len(trial.reward), np.nan))
                first = shown if number == 1 else trials[0]
                today.append(np.ravel(reward(shown, first)))
                stored.append(trial.reward)
        if not close(today, stored, ROUNDING, unit=ROUNDING):
            raise OtherTablesError(f"slot {record.slot} now has other rewards")

    def _solve_again(self, stored: SlotRecord) -> None:
        engine, job = self._simulation.engine, self._job
        inputs = engine.draws().inputs
        try:
            today = engine.solve_slot(self._stored_instruction(stored), self._pool)
        except FailedSolveError as failure:
            reason = f"a solve of slot {stored.slot} now fails: {failure.reason.rstrip('.')}"
            raise OtherTablesError(reason, "solves") from None

        difference = agreement.other_solutions(today, stored, inputs, job.has_own_solver)
        if difference and job.has_own_solver:
            difference += f", so the solver {job.options.solver_name!r} may have changed"
        _require_none(difference, stored, "solves")
        if battery := engine.setting.battery:
            wh_per_w = battery.slot_hours / battery.discharge_efficiency
            _require_none(agreement.other_charge(today, stored, wh_per_w), stored, "solves")
        if agreement.has_same_solutions(today, stored):
            self._solved_alike.append(today)

    def _stored_instruction(self, record: SlotRecord) -> Instruction | None:
        """What the batteries were told in a stored slot."""
        if not record.batteries.size:
            return None
        power_w = record.batteries["power_w"]
        if self._had_hindsight:  # each frame had a power of its own, and only their mean is stored
            paid = record.flows[record.is_paid]
            power_w = paid["charge_w"] - paid["discharge_w"]
        return Instruction(record.batteries["value"], power_w)


class _EndOfTrials(BaseException):
    """Leaves an explorer, even one that catches every `Exception`."""


def _super_arms_asked_for(
    explore: Explorer, first: Trial, stored: list[Trial], sizes: PackageSizes
) -> list[Any]:
    """The super arms that an explorer tries, up to the first that is not the stored one."""
    asked: list[Any] = []

    def evaluate(packages: ArrayLike) -> Trial:
        index = len(asked)
        asked.append(sizes.purchase(packages).packages)
        if index >= len(stored) or (asked[index] != stored[index].packages).any():
            raise _EndOfTrials
        return stored[index]

    with suppress(_EndOfTrials):
        explore(first, evaluate)
    return asked


def _require_none(difference: str, record: SlotRecord, part: Part) -> None:
    """Refuse the run if `agreement` has found a difference in this slot."""
    if difference:
        raise OtherTablesError(f"slot {record.slot} now has {difference}", part)


def _require_same_table(name: str, today: pd.DataFrame, stored: pd.DataFrame, share: float) -> None:
    if difference := agreement.other_column(today, stored, share):
        slot, column = difference
        raise OtherTablesError(f"slot {slot} now has other {column} in the table {name}")
