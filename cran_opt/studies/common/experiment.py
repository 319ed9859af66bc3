"""An experiment: the runs behind a study, how many there are, and helpers that list them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cran_opt.policy_lookup import NamedPolicy
from cran_opt.runs.job import Job
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario, world_of
from formulations.arrays import Floats
from formulations.errors import InputError
from formulations.options import SolveOptions


class NotApplicableError(Exception):
    """A figure makes no sense for this scenario, or lacks its data. The text says why."""


@dataclass(frozen=True)
class Size:
    """The seeds of an experiment, and the most slots and frames that it takes of its scenario."""

    seeds: int
    slots: float = math.inf
    frames: float = math.inf

    def cut(self, scenario: Scenario) -> Scenario:
        slots = min(scenario.learning.slots, self.slots)
        frames = min(scenario.learning.frames, self.frames)
        return loading.scenario(scenario, {"learning.slots": slots, "learning.frames": frames})


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """An experiment's size in full and with `--quick`, and whether `--seeds` changes it."""

    full: Size
    quick: Size
    takes_seeds: bool = True


@dataclass(frozen=True, eq=False)
class Variant:
    """One setting of an experiment. Its `values` become columns of the tables of its runs."""

    values: dict[str, Any]
    jobs: list[Job]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The runs of a study."""

    scenario: Scenario
    """The scenario that the caption names, before any value is varied."""
    links: str
    """The link modes that the caption names, such as "exact and reweighted"."""
    variants: list[Variant]
    next_stage: Callable[[Any], "Experiment"] | None = None
    """For tuning runs: a function that takes their `Runs`, and returns the final experiment."""
    tuned: Mapping[str, str] = field(default_factory=dict)
    """The options that each tuned policy was given, in words."""

    @property
    def jobs(self) -> list[Job]:
        return [job for variant in self.variants for job in variant.jobs]


def jobs_for(
    scenario: Scenario,
    policies: Collection[NamedPolicy],
    size: Size,
    links: str,
    first_seed: int = 0,
) -> list[Job]:
    """A run of each policy with each seed. A run that several studies list is done once."""
    options = SolveOptions.of(links=links)
    return [
        Job(scenario=scenario, policy=policy, seed=seed, options=options)
        for seed in range(first_seed, first_seed + size.seeds)
        for policy in policies
    ]


def side_by_side(
    scenario: Scenario, policies: Mapping[str, NamedPolicy], size: Size, links: str
) -> Experiment:
    """The policies on one scenario, with nothing varied."""
    base = size.cut(scenario)
    return Experiment(base, links, [Variant({}, jobs_for(base, policies.values(), size, links))])


def varied(scenario: Scenario, overrides: Mapping[str, Any]) -> Scenario:
    """The scenario with these keys changed. If it refuses them, only this study is skipped."""
    try:
        return loading.scenario(scenario, overrides)
    except InputError as error:  # recorded channels, say, may be too few for more frames
        raise NotApplicableError(str(error).rstrip(".")) from None


def targets_db(scenario: Scenario, steps_db: Sequence[int] = (-8, -5, -2, 1, 4)) -> list[int]:
    """SINR targets at these steps from the scenario's own."""
    centre = round(10 * float(np.log10(first_targets(scenario)).mean()))
    return [centre + step for step in steps_db]


def first_targets(scenario: Scenario) -> Floats:
    """The SINR targets of the first frame, with every terminal active."""
    if not scenario.terminals.information:
        raise NotApplicableError("the scenario has no information terminal")
    everyone = loading.scenario(scenario, {"terminals.active_information": None})
    targets = world_of(everyone, 0).slot(1).frames[0].case.sinr
    if not len(targets):
        raise NotApplicableError("every terminal is idle in the first frame")
    return targets
