"""A Gymnasium environment. Importing this registers it as `CranOpt-v0`."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit.policy import Known, Outcome, Policy
from cran_opt.engine.gate import Lead
from cran_opt.engine.records import FAILED, PRICES
from cran_opt.files.text import PathLike
from cran_opt.hindsight.benchmark import HindsightBenchmark
from cran_opt.policies.agent import (
    LIMIT,
    NEEDS_A_BUYER,
    Agent,
    Observation,
    Observer,
    action_size,
    decisions,
)
from cran_opt.policy_lookup import NamedPolicy, PolicyLike, find_policies
from cran_opt.results.result import Result
from cran_opt.runs.simulation import OneAtATime, Simulation
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from formulations.arrays import Floats, is_integer, one_each
from formulations.errors import InputError
from formulations.problem.supply import bill

_Base: Any = object  # so that `from cran_opt import *` works without the extra
if find_spec("gymnasium"):
    import gymnasium

    _Base = gymnasium.Env
    gymnasium.register("CranOpt-v0", "cran_opt.gym:Env")


class _Episode(Simulation):
    """With no buyer, each slot is bought and played in one step, and a lead holds the news back."""

    def __init__(self, buyer: NamedPolicy | None, *arguments: Any, **options: Any) -> None:
        self._given = buyer
        super().__init__(*arguments, **options)
        if not buyer:
            self._engine.gate = Lead(1)
        # Learners bootstrap from the observation that ends an episode, so it is the next slot's.
        self._engine.last_bought = min(self._engine.period.stop, self.setting.slots)

    def _buyer(self, scenario: Scenario) -> NamedPolicy:
        return replace(self._given, name="agent") if self._given else super()._buyer(scenario)

    def next_known(self) -> Known | None:
        """What the agent is to act on, once any buyer has bought. None at the scenario's end."""
        if self.slot > self.setting.slots:
            return None
        if self._given:
            self._play.buy()
        return self.known()

    @property
    def stored_wh(self) -> Floats:
        return self._engine.stored_wh

    def failures(self) -> int:
        """The frames of the last slot that were skipped."""
        rows = self._engine.records[-1].trials[:, 0]
        return int(np.count_nonzero(rows["status"] == FAILED))


class Env(_Base):
    """One step buys a slot's power and plays that slot.

    The action has a number in [−1, 1] for each RRH, for 0 to J·ΔE watts. The reward is minus the
    slot's bill, over `reward_unit`. The observation holds only what a policy may know. With
    batteries the action has N more numbers, for their power.

    Args:
        policy: A policy that buys, so that the action is the batteries' power alone.
        start_slot: An episode's first slot. `reset(options=...)` can change it, and `slots`.
        slots: An episode's length, by default to the scenario's end.
        outage_cost: The bill of a frame that is not served, in the market's currency. By default
            the most that any beams could have cost in it.
        render_mode: Ignored: `result().plot()` draws an episode.
        options: Those of `Simulation`, such as `links`.
    """

    def __init__(
        self,
        scenario: Scenario | PathLike = "paper",
        *,
        policy: PolicyLike | None = None,
        start_slot: int = 1,
        slots: int | None = None,
        outage_cost: float | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if _Base is object:
            raise InputError("Env needs Gymnasium: pip install gymnasium, or our extra [gym].")
        if "seed" in options:
            raise InputError("An Env takes its seed in reset(seed=...).")
        if outage_cost is not None:
            outage_cost = one_each("outage_cost", outage_cost, 1, "network").item()
        self._scenario, self._outage_cost = loading.scenario(scenario), outage_cost
        self._options = {"start_slot": start_slot, "slots": slots, **options}
        self._policy = _checked_buyer(policy, self._scenario)
        self._buys = policy is None
        self._episode = _Episode(self._policy, self._scenario, **self._options)
        self._known: Known | None = None
        self._one_at_a_time = OneAtATime("Env")
        self._observer = Observer(setting := self._episode.setting, self._buys)
        self.action_space = gymnasium.spaces.Box(-1, 1, (action_size(setting, self._buys),))
        self.observation_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (len(self._observer.names),))

    @property
    def observation_names(self) -> tuple[str, ...]:
        """Of each entry of an observation."""
        return self._observer.names

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode with the draws of `run(seed=seed)`, or without a seed with new ones."""
        if not isinstance(options, Mapping | None):
            raise InputError(
                f"reset's options must be a dictionary, such as {{'start_slot': 5}}, "
                f"not {options!r:.60}."
            )
        if unknown := set(options or ()) - {"start_slot", "slots"}:
            raise InputError(
                f"reset takes the options start_slot and slots, not {unknown.pop()!r}."
            )
        if seed is not None and not is_integer(seed, 0):
            raise InputError(f"The seed is {seed!r:.40}, but must be an integer, 0 or more.")
        with self._one_at_a_time:
            super().reset(seed=None if seed is None else int(seed))
            seed = int(self.np_random.integers(2**62) if seed is None else seed)
            return self._begin(seed, {**self._options, **(options or {})}), {"seed": seed}

    def _begin(self, seed: int, options: dict[str, Any]) -> Observation:
        self._episode = _Episode(self._policy, self._scenario, seed, **options)
        self._observer = Observer(self._episode.setting, self._buys)
        self._unheard: deque[Outcome] = deque()
        self._known = self._episode.next_known()
        assert self._known is not None
        return self._observer.observation(self._known)

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """An episode is never terminated. It is truncated after its last slot."""
        with self._one_at_a_time:
            return self._step(action)

    def _step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episode, setting, known = self._episode, self._episode.setting, self._known
        if known is None or episode.done:
            raise InputError("The episode has ended, or has not begun. Call reset().")
        plan, charge = decisions(action, setting, self._buys)
        if self._buys:
            episode.commit(plan)
        self._known = None
        outcome = episode.step(charge)
        self._unheard.append(outcome)
        if len(self._unheard) >= (setting.lead_slots if self._buys else 1):
            self._observer.take_in(self._unheard.popleft())
        self._known = episode.next_known()

        bills, failures = outcome.cost.sum(axis=1), episode.failures()
        if unserved := len(bills) - int(np.count_nonzero(outcome.served)):
            bills = np.where(outcome.served, bills, self._unserved_bills(outcome))
        cost = float(bills.mean())
        info = {
            "slot": known.slot,
            "cost": cost,
            "outages": unserved - failures,
            "failures": failures,
        }
        observation = self._observer.observation(
            self._known or replace(known, stored_wh=episode.stored_wh)
        )
        return observation, -cost / setting.reward_unit, False, episode.done, info

    def result(self) -> Result:
        """The episode so far, as `run` gives it."""
        return self._episode.result()

    def as_policy(self, act: Callable[[Observation], ArrayLike], name: str = "agent") -> Policy:
        """A policy for `run` and `sweep`, whose action in each slot is `act(observation)`.

        For Stable-Baselines3, that is `lambda observation: model.predict(observation)[0]`.
        """
        if not callable(act):
            raise InputError(f"as_policy needs a function act(observation), not {act!r:.60}.")
        return Agent(
            act, name, self.observation_names, self._policy.fresh() if self._policy else None
        )

    def _unserved_bills(self, outcome: Outcome) -> Floats | float:
        """The bill is convex in the need, so it is highest at no power or at full power."""
        if self._outage_cost is not None:
            return self._outage_cost
        network = self._scenario.network
        awake_w = np.subtract(network.circuit_w, outcome.renewable_w)
        full_w = awake_w + np.divide(network.max_transmit_w, network.amplifier_efficiency)
        sleep_w = network.circuit_w if network.sleep_w is None else network.sleep_w
        idle_w = np.subtract(sleep_w, outcome.renewable_w)
        given = {name: getattr(outcome, name) for name in ("ahead_w", "renewable_w", *PRICES)}
        return np.maximum(bill(need_w=idle_w, **given), bill(need_w=full_w, **given)).sum(axis=1)


def _checked_buyer(policy: PolicyLike | None, scenario: Scenario) -> NamedPolicy | None:
    has_lead = scenario.battery and scenario.learning.lead_slots > 1
    if policy is None:
        if scenario.market.gate_closure or has_lead:
            raise InputError(NEEDS_A_BUYER)
        return None
    if not scenario.battery:
        raise InputError(
            "With a policy to buy, the agent runs the batteries. Add a [battery] table."
        )
    [found] = find_policies([policy], scenario.policy)
    if isinstance(found.fresh(), HindsightBenchmark):
        raise InputError(f"{found.name} knows the future, so it cannot buy for an agent.")
    return found
