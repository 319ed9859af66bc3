"""The one way for a policy to see the future. It is for yardsticks, which no one could run live."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bandit.policy import Policy
from cran_opt.workers import Pool
from cran_opt.world import World
from formulations.method import Method


@dataclass(frozen=True, kw_only=True)
class Foresight:
    """What looking ahead took, and what it proved."""

    solves: int
    note: Mapping[str, Any] = field(default_factory=dict)
    """Saved in `run.json`, so it holds only what JSON can. Summaries show its entry "text"."""


class Yardstick(Policy):
    """A policy that studies the whole run first. Its plans may buy for each frame apart."""

    @abstractmethod
    def foresee(self, world: World, method: Method, pool: Pool) -> Foresight:
        """Called once, after `start`, and again when a run resumes. `pool` has the run's workers.

        A task for the pool must be picklable, and its result must not depend on the worker.
        """
