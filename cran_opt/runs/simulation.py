"""A run whose loop is the caller's own."""

import threading
from dataclasses import replace
from typing import Any, Unpack

from bandit.battery import Charge
from bandit.exploration import Reward
from bandit.policy import Known, Outcome, Plan, Policy, Setting
from cran_opt.engine.frame import FailedSolveError
from cran_opt.files.text import PathLike
from cran_opt.policy_lookup import NamedPolicy
from cran_opt.results.result import Result
from cran_opt.runs.job import Job
from cran_opt.runs.play import Play
from cran_opt.runs.run import SolveError
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.options import SolveOptions, SolverKeywords, check_keywords
from formulations.problem.interface import Solver


class _Caller(Policy):
    """Stands in the result for whoever commits the purchases."""

    def decide(self, known: Known) -> Plan:
        raise NotImplementedError


class OneAtATime:
    """Refuses a call that begins before another has ended. A copy of it is free."""

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return OneAtATime, (self._name,)

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            raise InputError(
                f"This {self._name} is still in another call, and its slots are played in order. "
                "Give each thread its own."
            )

    def __exit__(self, *error: object) -> None:
        self._lock.release()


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
            policy=self._buyer(scenario),
            seed=seed,
            options=SolveOptions.of(solver, links, gap, on_failure=on_failure, **solver_keywords),
            reward=reward,
            baseline=baseline,
            terminals=terminals,
            period=_period(start_slot, slots, scenario.learning.slots),
        )
        self._play = Play(job)
        self._engine = self._play.engine
        self._one_at_a_time = OneAtATime("Simulation")

    def _buyer(self, scenario: Scenario) -> NamedPolicy:
        return NamedPolicy("agent", {}, True, _Caller())

    @property
    def setting(self) -> Setting:
        """The constants that a policy is told."""
        return self._engine.setting

    @property
    def slot(self) -> int:
        """The next slot to be played."""
        return self._engine.slot

    @property
    def done(self) -> bool:
        return self._engine.done

    def due(self) -> list[Known]:
        """What is known of each slot that must be bought before the next step, in order."""
        with self._one_at_a_time:
            return self._engine.due()

    def commit(self, plan: Plan) -> None:
        """Book a purchase for the first slot that is due."""
        with self._one_at_a_time:
            self._engine.commit(plan)

    def known(self) -> Known:
        """What is known as the next slot starts, such as the batteries' charge."""
        with self._one_at_a_time:
            return self._engine.known()

    def step(self, charge: Charge | None = None) -> Outcome:
        """Play the next slot. After a `SolveError` it is still the next one.

        Without a `charge`, the scenario's controller runs any batteries.
        """
        try:
            with self._one_at_a_time:
                self._engine.require_purchases()
                return self._play.observe(self._engine.step(self._play.order(charge)))
        except FailedSolveError as failed:
            message = failed.described(self._play.job.options)
            raise SolveError._of(failed, message, self.result()) from None

    def result(self) -> Result:
        """The slots played so far, as `run` gives them."""
        with self._one_at_a_time:
            return replace(self._play.result(), learner=None)


def _period(start: Any, count: Any, total: int) -> range | None:
    if not is_integer(start, 1, total):
        raise InputError(
            f"start_slot is {start!r:.40}, but must be an integer from 1 to the scenario's "
            f"{total:,}. For a longer run, raise learning.slots."
        )
    left = total - int(start) + 1
    if count is not None and not is_integer(count, 1, left):
        raise InputError(
            f"slots is {count!r:.40}, but must be an integer from 1 to the {left:,} that "
            f"are left from slot {start}. For a longer run, raise learning.slots."
        )
    period = range(int(start), int(start + (count or left)))
    return period if len(period) < total else None
