"""An experiment's runs, and how many it has."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cran_opt.runs.job import Job
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario

DK1_HOURS = 8102
"""All that the three DK1 series share. `forecast` was designed on the first half."""


class NotApplicableError(Exception):
    """A figure makes no sense for this scenario, or lacks its data. The text says why."""


@dataclass(frozen=True)
class Size:
    """The seeds of an experiment, and the most slots and frames that it takes of its scenario."""

    seeds: int
    slots: float = math.inf
    frames: float = math.inf

    def cut(self, scenario: Scenario) -> Scenario:
        slots, frames = scenario.learning.slots, scenario.learning.frames
        changes = {"slots": min(slots, self.slots), "frames": min(frames, self.frames)}
        return loading.scenario(scenario, {f"learning.{k}": v for k, v in changes.items()})


FULL = {
    "policies": Size(20),
    "sinr": Size(10, 24, 1),
    "fronthaul": Size(80, 1, 1),
    "settings": Size(10, 30, 4),
    "daily": Size(5, frames=2),
    "tuning": Size(3),
    "solvers": Size(1, frames=3),
    "dk1": Size(3, DK1_HOURS),
    "batteries": Size(5, frames=2),
    "errors": Size(10, 24, 2),
    "sleep": Size(10, 24, 1),
}
QUICK = {
    "policies": Size(3, 24, 2),
    "sinr": Size(2, 12, 1),
    "fronthaul": Size(10, 1, 1),
    "settings": Size(3, 12, 2),
    "daily": Size(3, 48, 1),
    "tuning": Size(1, 24, 2),
    "solvers": Size(1, frames=1),
    "dk1": Size(1, 336, 1),
    "batteries": Size(3, 48, 1),
    "errors": Size(2, 12, 1),
    "sleep": Size(2, 12, 1),
}


@dataclass(frozen=True, eq=False)
class Variant:
    """One setting of an experiment: its values, and its runs."""

    values: dict[str, Any]
    jobs: list[Job]


@dataclass(frozen=True, eq=False)
class Experiment:
    """`scenario` is the one before any value is varied."""

    scenario: Scenario
    links: str
    variants: list[Variant]
    tuned: Mapping[str, str] = field(default_factory=dict)
    """The options that each tuned policy was given, in words."""

    @property
    def jobs(self) -> list[Job]:
        return [job for variant in self.variants for job in variant.jobs]
