"""All that decides a run's tables."""

import json
import platform
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from typing import Any

from bandit.exploration import Reward, saving
from cran_opt.engine.engine import Engine
from cran_opt.engine.frame import Rules
from cran_opt.engine.plans import PackageSizes
from cran_opt.policy_lookup import OWN, NamedPolicy
from cran_opt.results.identity import BUILT_IN_REWARD, FUNCTION, digest_of, scenario_identity
from cran_opt.scenarios.limits import MAX_TABLE_ROWS
from cran_opt.scenarios.scenario import Scenario, functions_of, world_of
from cran_opt.usercode.fingerprint import fingerprint
from cran_opt.usercode.origin import OURS
from cran_opt.usercode.source_digest import source_digest
from cran_opt.version import __version__
from formulations.errors import InputError
from formulations.options import SolveOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One run, checked and ready. Cloudpickle can send it to a worker."""

    scenario: Scenario
    policy: NamedPolicy
    seed: int
    options: SolveOptions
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

    @property
    def has_own_solver(self) -> bool:
        return type(self.options.solver).__module__.partition(".")[0] not in OURS

    @property
    def has_functions(self) -> bool:
        """Whether the scenario calls functions of the user's."""
        return bool(functions_of(self.scenario))

    def identity(self) -> dict[str, Any]:
        """What the run is asked to be, as JSON gives it back. `differences` compares two."""
        identity = {
            **scenario_identity(self.scenario),
            "seed": int(self.seed),
            "policy": self.policy.name,
            "policy_kind": self.policy.kind,
            "policy_options": dict(self.policy.options),
            "reward": BUILT_IN_REWARD if self.reward is None else OWN,
            "solver": self.options.solver_name,
            "method": self.options.settings(),
            "baseline": bool(self.baseline),
            "terminals": bool(self.terminals),
            "versions": {**_versions(), "solver": self.options.solver_version},
        }
        if self.scenario.battery:
            identity["batteries"] = True
        if self.period:
            identity["period"] = [self.period[0], self.period[-1]]
        return json.loads(json.dumps(identity, default=plain))

    def code_digest(self) -> str:
        """Of the code that only solves can test: ours, the solver, and the scenario's.

        A stored run is solved again in full, once, if it has not been seen with this digest.
        """
        solver = self.options.solver if self.has_own_solver else type(self.options.solver).__name__
        scenario = functions_of(self.scenario), self.scenario._defaults
        return f"{our_digest()}-{fingerprint([solver, str(self.options.solver_version), scenario])}"

    def reward_function(self) -> Reward:
        return self.reward or partial(saving, unit=self.scenario.learning.reward_unit)

    def engine(self) -> Engine:
        """The run before its first slot."""
        learning = self.scenario.learning
        rules = Rules(
            options=self.options,
            menu=PackageSizes(self.scenario.network.rrhs, learning.packages, learning.package_w),
            reward=self.reward_function(),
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
    if hasattr(value, "tolist"):
        return value.tolist()
    return FUNCTION if callable(value) else repr(value)


def our_digest() -> str:
    """The start of a `code_digest`: of this release, its source and the libraries under it."""
    return digest_of([source_digest(), _versions()])


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "pandas", "numba", "cvxpy")
    return {
        "cran-opt": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
