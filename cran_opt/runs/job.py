"""A job: all that decides a run's tables. `run`, sweeps and studies each make jobs."""

import json
import platform
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from typing import Any

from bandit.exploration import Reward, saving
from cran_opt.engine.frame import FrameRules
from cran_opt.engine.plans import PackageSizes
from cran_opt.policy_lookup import OWN, NamedPolicy
from cran_opt.results.identity import BUILT_IN_REWARD, FUNCTION, digest_of, scenario_identity
from cran_opt.results.tables import flow_columns
from cran_opt.scenarios.limits import MAX_TABLE_ROWS
from cran_opt.scenarios.scenario import Scenario, functions_of, world_of
from cran_opt.usercode.fingerprint import fingerprint
from cran_opt.usercode.origin import OURS
from cran_opt.usercode.source_digest import source_digest
from cran_opt.version import __version__
from cran_opt.workers.pool import default_workers
from formulations.arrays import is_integer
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
    def slots_to_play(self) -> range:
        if self.period is None:
            return range(1, self.scenario.learning.slots + 1)
        return self.period

    @property
    def has_own_solver(self) -> bool:
        """Whether the solver is one that the user wrote."""
        return type(self.options.solver).__module__.partition(".")[0] not in OURS

    @property
    def has_functions(self) -> bool:
        """Whether the scenario calls functions of the user's."""
        return bool(functions_of(self.scenario))

    def identity(self) -> dict[str, Any]:
        """What the run is asked to be, as plain values. `differences` compares two of these."""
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
        return as_json_values(identity)

    def code_digest(self) -> str:
        """A digest of the code that only solves can test: ours, the solver, and the scenario's.

        A stored run is solved again in full, once, if it has not been seen with this digest.
        """
        solver = self.options.solver if self.has_own_solver else type(self.options.solver).__name__
        scenario_code = (functions_of(self.scenario), self.scenario._defaults)
        users_digest = fingerprint([solver, str(self.options.solver_version), scenario_code])
        return f"{our_digest()}-{users_digest}"

    def reward_function(self) -> Reward:
        """The user's reward, or else equation (17)."""
        if self.reward is not None:
            return self.reward
        return partial(saving, unit=self.scenario.learning.reward_unit)

    def frame_rules(self) -> FrameRules:
        network, learning = self.scenario.network, self.scenario.learning
        return FrameRules(
            options=self.options,
            package_sizes=PackageSizes(network.rrhs, learning.packages, learning.package_w),
            reward=self.reward_function(),
            battery=world_of(self.scenario, self.seed).battery,
            has_flows=bool(flow_columns(self.scenario)),
            baseline=self.baseline,
            terminals=self.terminals,
        )

    def worker_count(self, asked: int | None) -> int:
        """How many workers share out a slot's frames: those asked for, or by default the cores."""
        if asked is None:
            first_case = world_of(self.scenario, self.seed).slot(1, 1).frames[0].case
            asked = default_workers(self.options.traits, first_case)
        return min(int(asked), self.scenario.learning.frames)


def period_of(scenario: Scenario, start_slot: Any, slots: Any) -> range | None:
    """A job's `period`, from a user's first slot and number of slots."""
    total = scenario.learning.slots
    if not is_integer(start_slot, 1, total):
        raise InputError(
            f"start_slot is {start_slot!r:.40}, but must be an integer from 1 to the scenario's "
            f"{total:,}. For a longer run, raise learning.slots."
        )
    left = total - int(start_slot) + 1
    if slots is None:
        slots = left
    if not is_integer(slots, 1, left):
        raise InputError(
            f"slots is {slots!r:.40}, but must be an integer from 1 to the {left:,} that "
            f"are left from slot {start_slot}. For a longer run, raise learning.slots."
        )
    if slots == total:
        return None
    return range(int(start_slot), int(start_slot) + int(slots))


def as_json_values(values: dict[str, Any]) -> dict[str, Any]:
    """The values as they come back from a JSON file, so that they compare equal to stored ones."""

    def stand_in(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        return FUNCTION if callable(value) else repr(value)

    return json.loads(json.dumps(values, default=stand_in))


def our_digest() -> str:
    """The first part of a `code_digest`. It covers this release, its source and its libraries."""
    return digest_of([source_digest(), _versions()])


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "pandas", "numba", "cvxpy")
    return {
        "cran-opt": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
