"""Play a stored run again with today's code, to find out whether that gives the same tables.

Reading code cannot see the weights or files that it loads, so this tests behaviour. Each slot
starts from the stored state and ends with its stored record, so rounding never builds up.

Most of it needs no solve: given the stored outcomes, the policy must decide and explore as it
did, the reward must be what it was, and the scenario must draw the same. Only the solver and the
accounts need solves, which `Depth` keeps few unless the code behind them has changed.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandit.policy import Explorer, Known, Plan, Trial
from cran_opt.engine.batteries import Instruction
from cran_opt.engine.frame import FailedSolveError
from cran_opt.engine.plans import PackageSizes
from cran_opt.engine.records import NO_PACKAGE, SlotRecord, outcome
from cran_opt.policy_lookup import find_policies
from cran_opt.results.identity import Part
from cran_opt.runs import agreement
from cran_opt.runs.agreement import EXACT, ROUNDING, SOLVED, close
from cran_opt.runs.job import Job
from cran_opt.runs.play import Play
from cran_opt.runs.stored import StoredRun
from cran_opt.workers.pool import THIS_THREAD, Pool

_SAMPLED_SHARE_OF_SOLVES = 0.07
_FEWEST_SAMPLED_SLOTS = 6
_REPEATS = 3
_SOLVED_TABLES = ("slots", "baseline")
# Optimal beams need not be unique, so neither are these columns, nor the table `terminals`.
_OF_BEAMS = ["missed", "served_terminals"]
_UNSEEDED = (
    "the policy {name!r} does not repeat itself. Told the same outcomes twice, it decided "
    "differently, so it draws from a generator of its own that is not seeded, or keeps state "
    "outside itself. Take all its randomness from setting.rng"
)


class OtherTablesError(Exception):
    """Today's code would not give the stored tables. The text says where and why."""

    def __init__(self, reason: str, part: Part = "other") -> None:
        super().__init__(reason)
        self.part = part


class Difference(NamedTuple):
    """The same news, as a worker sends it back."""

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


def check(job: Job, stored: StoredRun, depth: Depth, workers: int = 1) -> None:
    """Raise `OtherTablesError` unless the job would give these tables today."""
    if not depth.policy:  # the purchases are the stored ones, and no code of the policy runs
        job = replace(job, policy=find_policies(["none"], {})[0])
    job = replace(job, baseline=job.baseline and depth.solves == "all", terminals=False)
    play, records = Play(job), stored.records(job)
    with play.working(workers) as pool:
        replay = Replay(
            play, records, depth, pool, draws=job.has_functions, hindsight=stored.had_hindsight
        )
        replay.run()
    if depth.policy:
        _compare("arms", play.arms(), stored.tables["arms"], ROUNDING)
    if depth.solves == "all":
        rebuilt = play.tables(records, ["trials", "slots", "batteries"])
        for name, table in rebuilt.items():
            _compare(
                name, table.drop(columns=_OF_BEAMS, errors="ignore"), stored.tables[name], EXACT
            )
        replay.compare_solved(stored.tables)


def resume(play: Play, records: Sequence[SlotRecord], is_same_code: bool, pool: Pool) -> None:
    """Bring a fresh run to the end of its stored slots, or raise `OtherTablesError`."""
    if len(records) > len(play.engine.period):
        raise OtherTablesError(f"it has {len(records):,} slots, which is more than the scenario")
    depth = Depth.of(play.job, is_same_code)
    replay = Replay(
        play, records, Depth(policy=True, solves=depth.solves if depth else "none"), pool
    )
    # A benchmark plans with a solver, which may pick another optimum on another processor.
    replay.run(trusts_policy=depth is None and play.has_hindsight)
    if not is_same_code:
        replay.compare_solved(play.tables(play.engine.records, _SOLVED_TABLES))


def sampled_slots(slots: int, frames: int, solves: int, seed: int) -> set[int]:
    """One slot at random from each of some equal stretches of a run that took so many solves.

    A fixed step could keep in time with the day. Each seed has other slots, so the runs of a
    sweep cover more between them, and the same ones each time, so a refusal stays a refusal.
    """
    count = max(_FEWEST_SAMPLED_SLOTS, round(_SAMPLED_SHARE_OF_SOLVES * solves / frames))
    edges = np.linspace(1, slots + 1, min(count, slots) + 1).round().astype(int)
    return set(np.random.default_rng(seed).integers(edges[:-1], edges[1:]).tolist())


class _Decision(NamedTuple):
    """Something that the policy chose today, beside what was stored."""

    slot: int
    what: str
    today: Any
    stored: Any
    unit: float = 0.0
    """A size below which rounding is no longer relative."""
    by_controller: bool = False
    """Whether the scenario's controller chose it, since the policy does not run the batteries."""


class _EndOfTrials(BaseException):
    """Leaves an explorer, even one that catches every `Exception`."""


class Replay:
    """A fresh run, led through stored slots."""

    def __init__(
        self,
        play: Play,
        records: Sequence[SlotRecord],
        depth: Depth,
        pool: Pool = THIS_THREAD,
        *,
        draws: bool = True,
        hindsight: bool = False,
    ) -> None:
        """`draws` checks every slot's draws. `hindsight` says that a benchmark made the records."""
        self._hindsight = hindsight or play.has_hindsight
        self._play, self._engine, self._job = play, play.engine, play.job
        self._records, self._depth, self._pool, self._draws = records, depth, pool, draws
        self._explorers: dict[int, Explorer | None] = {}
        self._solved_alike: list[SlotRecord] = []
        self._slots_to_solve = set(range(1, len(records) + 1)) if depth.solves == "all" else set()
        if depth.solves == "sample":
            frames, solves = self._engine.setting.frames, sum(each.solves for each in records)
            self._slots_to_solve = sampled_slots(len(records), frames, solves, self._job.seed)

    def run(self, trusts_policy: bool = False) -> None:
        share = SOLVED if self._play.has_hindsight else ROUNDING
        for slot, what, today, stored, unit, by_controller in self._decisions():
            if trusts_policy or close(today, stored, share, unit):
                continue
            if by_controller and (battery := self._job.scenario.battery):
                who = f"the scenario's controller {battery.controller!r}"
                raise OtherTablesError(f"in slot {slot}, {who} now {what}", "controller")
            raise OtherTablesError(self._why_the_policy_differs(slot, what), "policy")

    def compare_solved(self, tables: Mapping[str, pd.DataFrame]) -> None:
        """The counts and the baseline, in the slots whose trials had the stored answers again."""
        slots = [record.slot for record in self._solved_alike]
        for name, table in self._play.tables(self._solved_alike, _SOLVED_TABLES).items():
            table = table.drop(columns=["cost", "trial_cost", *_OF_BEAMS], errors="ignore")
            _compare(name, table, tables[name][tables[name]["slot"].isin(slots)], SOLVED)

    def _decisions(self) -> Iterator[_Decision]:
        """Play every slot. What is not the policy's doing is checked on the way."""
        for record in self._records:
            if self._draws or record.slot in self._slots_to_solve:
                self._require(record, agreement.other_draws(*self._engine.draws(), record), "draws")
            for known in self._engine.due():
                yield from self._buy(known)
            order = self._stored_order(record)
            if self._depth.policy and order and (today := self._play.order()):
                yield from self._orders(record, today)
            if self._job.reward or self._depth.solves == "all":
                self._check_rewards(record)
            if self._depth.policy:
                yield from self._explored(record)
            if record.slot in self._slots_to_solve:
                self._solve(record, order)
            record = self._engine.take(record)
            if self._depth.policy:
                self._play.observe(record)

    def _buy(self, known: Known) -> Iterator[_Decision]:
        """Ask the policy, and book what was stored. A gate may ask for slots after those."""
        if known.slot > len(self._records):
            if self._depth.policy:
                self._play.commit(known, self._play.decide(known))
            return
        trials, setting = self._records[known.slot - 1].trials, self._engine.setting
        paid, explore = trials[trials["trial"][:, 0] == 1], None
        if self._depth.policy:
            plan = self._play.decide(known)
            purchases = self._play.purchases(known, plan)
            packages = purchases[0].packages
            if packages is None:
                packages = np.full(setting.rrhs, NO_PACKAGE)
            ahead_w = [purchase.ahead_w for purchase in purchases]
            what = "makes another purchase"
            yield _Decision(known.slot, what, ahead_w, paid["ahead_w"], setting.package_w)
            yield _Decision(known.slot, what, packages, paid["package"][0])
            self._explorers[known.slot] = plan.explore
            explore = plan.explore if self._depth.solves == "all" else None
        if paid["package"][0, 0] == NO_PACKAGE:
            self._engine.commit(Plan(ahead_w=paid["ahead_w"], explore=explore), hindsight=True)
        else:
            self._engine.commit(Plan(packages=paid["package"][0], explore=explore))

    def _stored_order(self, record: SlotRecord) -> Instruction | None:
        if not record.batteries.size:
            return None
        value, power_w = record.batteries["value"], record.batteries["power_w"]
        if self._hindsight:  # each frame had a power of its own, and only their mean is stored
            paid = record.flows[record.trials["trial"][:, 0] == 1]
            power_w = paid["charge_w"] - paid["discharge_w"]
        return Instruction(value, power_w)

    def _orders(self, record: SlotRecord, today: Instruction) -> Iterator[_Decision]:
        what, stored = "runs the batteries otherwise", record.batteries
        power_w = np.atleast_2d(today.power_w).mean(axis=0)
        price = float(np.abs(record.trials["price_spot"]).max())
        package_w, by_controller = self._engine.setting.package_w, self._play.has_controller
        yield _Decision(record.slot, what, today.value, stored["value"], price, by_controller)
        yield _Decision(record.slot, what, power_w, stored["power_w"], package_w, by_controller)

    def _explored(self, record: SlotRecord) -> Iterator[_Decision]:
        """Answered with the stored trials, the explorer must ask for just those."""
        explore, what = self._explorers.pop(record.slot), "makes other trials"
        if explore is None:
            yield _Decision(record.slot, what, self._engine.setting.frames, len(record.trials))
            return
        for first, *others in outcome(record).trials:
            if first.feasible:
                asked = _asked_for(explore, first, others, PackageSizes.of(self._engine.setting))
                yield _Decision(record.slot, what, asked, [trial.packages for trial in others])

    def _check_rewards(self, record: SlotRecord) -> None:
        reward, today, stored = self._job.reward_function(), [], []
        for made in outcome(record).trials:
            for trial in made:
                if trial.feasible:
                    bare = replace(trial, reward=np.full(len(trial.reward), np.nan))
                    today.append(np.ravel(reward(bare, bare if trial is made[0] else made[0])))
                    stored.append(trial.reward)
        if not close(today, stored, ROUNDING, unit=ROUNDING):
            self._require(record, "other rewards", "other")

    def _solve(self, stored: SlotRecord, order: Instruction | None) -> None:
        inputs, _ = self._engine.draws()
        try:
            today = self._engine.solve(order, self._pool)
        except FailedSolveError as failed:
            reason = f"a solve of slot {stored.slot} now fails: {failed.reason.rstrip('.')}"
            raise OtherTablesError(reason, "solves") from None
        is_own = self._job.has_own_solver
        if found := agreement.other_solutions(today, stored, inputs, same_powers=is_own):
            cause = f", so the solver {self._job.options.solver_name!r} may have changed"
            self._require(stored, found + cause if is_own else found, "solves")
        if battery := self._engine.setting.battery:
            wh_per_w = battery.slot_hours / battery.discharge_efficiency
            self._require(stored, agreement.other_charge(today, stored, wh_per_w), "solves")
        if agreement.has_same_solutions(today, stored):
            self._solved_alike.append(today)

    def _require(self, record: SlotRecord, difference: str, part: Part) -> None:
        if difference:
            raise OtherTablesError(f"slot {record.slot} now has {difference}", part)

    def _why_the_policy_differs(self, slot: int, what: str) -> str:
        name = self._job.policy.name
        if not self._job.policy.own:
            return f"in slot {slot}, {name!r} now {what}"
        with suppress(Exception):  # the outcomes of purchases that it did not make may upset it
            if not self._repeats_itself():
                return _UNSEEDED.format(name=name)
        return (
            f"in slot {slot}, the policy {name!r} now {what}. Its code, its attributes or a file "
            "that it reads has changed, or it was made with a generator that is not seeded"
        )

    def _repeats_itself(self) -> bool:
        def decisions() -> list[bytes]:
            play = Play(replace(self._job, policy=self._job.policy.made_again(), reward=None))
            again = Replay(play, self._records, Depth(policy=True, solves="none"), draws=False)
            return [np.asarray(each.today, float).tobytes() for each in again._decisions()]

        first = decisions()
        return all(decisions() == first for _ in range(_REPEATS))


def _asked_for(
    explore: Explorer, first: Trial, others: list[Trial], menu: PackageSizes
) -> list[Any]:
    """The super arms that an explorer tries, up to the first that is not the stored one."""
    asked: list[Any] = []

    def evaluate(packages: ArrayLike) -> Trial:
        asked.append(menu.order(packages).packages)
        if len(asked) > len(others) or (asked[-1] != others[len(asked) - 1].packages).any():
            raise _EndOfTrials
        return others[len(asked) - 1]

    with suppress(_EndOfTrials):
        explore(first, evaluate)
    return asked


def _compare(name: str, today: pd.DataFrame, stored: pd.DataFrame, share: float) -> None:
    if found := agreement.other_column(today, stored, share):
        raise OtherTablesError(f"slot {found[0]} now has other {found[1]} in the table {name}")
