"""All that decides a run's tables."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

from bandit.exploration import Reward, saving
from cran_opt.policies.catalogue import NamedPolicy
from cran_opt.scenarios.limits import MAX_TABLE_ROWS
from cran_opt.scenarios.scenario import Scenario, functions_of, world_of
from cran_opt.simulation.engine import Engine
from cran_opt.simulation.frame import Rules
from cran_opt.simulation.plans import Menu
from cran_opt.usercode.fingerprint import deep_fingerprint, fingerprint
from cran_opt.usercode.origin import is_users_module
from formulations.errors import InputError
from formulations.options import SolveOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One run, checked and ready. Cloudpickle can send it to a worker."""

    scenario: Scenario
    policy: NamedPolicy
    seed: int
    method: SolveOptions
    reward: Reward | None = None
    """A user's function in place of equation (17)."""
    baseline: bool = False
    terminals: bool = False
    period: range | None = None
    """The slots to play, where those are not all."""

    def __post_init__(self) -> None:
        world_of(self.scenario, self.seed)  # it checks the seed
        if self.reward is not None and not callable(self.reward):
            raise InputError(
                f"reward must be a function reward(trial, first), not {self.reward!r:.60}."
            )
        learning, terminals = self.scenario.learning, self.scenario.terminals
        trials = learning.slots * learning.frames * learning.trials
        rows = trials * (terminals.information + terminals.energy)
        if self.terminals and rows > MAX_TABLE_ROWS:
            raise InputError(
                f"The terminals table could have {rows:,} rows. The limit is {MAX_TABLE_ROWS:,}. "
                "Use fewer slots, frames or trials, or do without it."
            )

    def identity(self) -> dict[str, Any]:
        """What two runs must share to be the same run, as JSON gives it back."""
        identity = {
            "scenario_fingerprint": self.scenario.fingerprint(),
            "seed": int(self.seed),
            "policy": self.policy.name,
            "policy_fingerprint": self.policy.fingerprint,
            "reward_fingerprint": "" if self.reward is None else fingerprint(self.reward),
            "solver": self.method.solver_name,
            "method": self.method.settings(),
            "baseline": bool(self.baseline),
            "terminals": bool(self.terminals),
        }
        if self.scenario.battery:
            identity["batteries"] = True
        if self.policy.made:
            identity["options"] = json.dumps(self.policy.options, sort_keys=True, default=plain)
        if self.period:
            identity["period"] = [self.period[0], self.period[-1]]
        if code := self.code():
            identity["code"] = code
        return json.loads(json.dumps(identity, default=repr))

    def code(self) -> dict[str, str]:
        """A deep fingerprint of each part that is the user's own."""
        parts = {
            "reward": self.reward,
            "scenario": functions_of(self.scenario) or None,
            "solver": self.method.solver
            if is_users_module(type(self.method.solver).__module__)
            else None,
        }
        code = {name: deep_fingerprint(part) for name, part in parts.items() if part is not None}
        return code | ({"policy": self.policy.code} if self.policy.code else {})

    def engine(self) -> Engine:
        """The run before its first slot."""
        learning = self.scenario.learning
        rules = Rules(
            method=self.method,
            menu=Menu(self.scenario.network.rrhs, learning.packages, learning.package_w),
            reward=self.reward or partial(saving, unit=learning.reward_unit),
            baseline=self.baseline,
            terminals=self.terminals,
            battery=world_of(self.scenario, 0).battery,
            flow_columns=flow_columns(self.scenario),
        )
        return Engine(self.scenario, self.seed, rules, self.period or range(1, learning.slots + 1))


def flow_columns(scenario: Scenario) -> tuple[str, ...]:
    """Those that its features add to the trials."""
    return (
        ("charge_w", "discharge_w") * bool(scenario.battery)
        + ("sent_w", "received_w") * bool(scenario.sharing)
        + ("emissions_g",) * (scenario.market.carbon_g_kwh is not None)
    )


def plain(value: Any) -> Any:
    """What JSON takes in place of a value that it cannot hold."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)
