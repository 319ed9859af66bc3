"""What the user asked of `cran-opt figures`, from which each study makes its experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cran_opt.catalogue import BUILT_IN
from cran_opt.policy_lookup import NamedPolicy, find_policies
from cran_opt.scenarios.scenario import Scenario
from cran_opt.studies.common.experiment import (
    Experiment,
    NotApplicableError,
    Size,
    Sizes,
    side_by_side,
)
from formulations.errors import InputError

SIZES = Sizes(full=Size(seeds=20), quick=Size(seeds=3, slots=24, frames=2))
"""Of `all_policies`."""
PAPER_SIZES = Sizes(full=Size(seeds=10), quick=SIZES.quick)
"""Of `papers_policies`. Fewer seeds keep `cran-opt figures paper` to a few minutes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """The options of the command that decide which runs are made."""

    scenario: Scenario
    quick: bool = False
    seeds: int | None = None
    added: Sequence[str] = ()
    """Users' policies, as `file.py:Class`. Their options are in this scenario's `[policy]`."""
    dk1_scenario: Scenario | None = None

    def size(self, sizes: Sizes) -> Size:
        size = sizes.quick if self.quick else sizes.full
        if self.seeds and sizes.takes_seeds:
            return replace(size, seeds=self.seeds)
        return size

    @property
    def size_of_all_policies(self) -> Size:
        return self.size(SIZES)

    @cached_property
    def policies(self) -> dict[str, NamedPolicy]:
        """The built-in policies and the user's, by name."""
        by_name = {}
        for policy in _built_in_and(self.added, self.scenario):
            if policy.name in by_name:
                raise InputError(
                    f"Two policies are called {policy.name!r}. The built-in ones are always there, "
                    "and each of yours needs a `name` or a class name of its own."
                )
            by_name[policy.name] = policy
        return by_name

    def named(self, *built_in: str) -> dict[str, NamedPolicy]:
        """These built-in policies, and the user's."""
        return {name: each for name, each in self.policies.items() if name in built_in or each.own}

    def policies_on(self, scenario: Scenario) -> dict[str, NamedPolicy]:
        """The policies for another scenario, from which the built-in ones take their options."""
        users = {name: policy for name, policy in self.policies.items() if policy.own}
        return {policy.name: policy for policy in _built_in_and([], scenario)} | users


def all_policies(request: Request) -> Experiment:
    """Every policy on the user's scenario, with exact links. Several studies draw these runs."""
    require_no_batteries(request.scenario)
    return side_by_side(request.scenario, request.policies, request.size_of_all_policies, "exact")


def papers_policies(request: Request) -> Experiment:
    """The paper's algorithm and its baselines. These runs are among those of `all_policies`."""
    policies = request.named("none", "cmab", "ascending", "descending", "best-fixed")
    if request.scenario.battery:
        del policies["best-fixed"]  # it cannot run them
    return side_by_side(request.scenario, policies, request.size(PAPER_SIZES), "exact")


def require_no_batteries(scenario: Scenario) -> None:
    if scenario.battery:
        raise NotApplicableError("it needs best-fixed, which cannot run the scenario's batteries")


def _built_in_and(added: Sequence[str], scenario: Scenario) -> list[NamedPolicy]:
    """The built-in policies, then `added`. Unless `[policy]` says, `fixed` buys package J/2."""
    table = scenario.policy
    if not table.keys() & {"packages", "ahead_w"}:
        learning, network = scenario.learning, scenario.network
        # Were it to break the grid cap, no frame would be left to compare the policies on.
        at_the_cap = network.grid_cap_w / (network.rrhs * learning.package_w)
        table["packages"] = int(min(learning.packages, at_the_cap) / 2)
    # These two are for batteries, and have figures of their own.
    names = [name for name in BUILT_IN if name not in ("planner", "balanced")]
    return find_policies([*names, *added], table)
