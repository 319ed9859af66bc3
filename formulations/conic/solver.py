"""A cvxpy solver, given problem (16) in the form that suits it."""

from dataclasses import dataclass

from formulations import memory
from formulations.arrays import Bools
from formulations.conic import resources
from formulations.conic.backend import Backend
from formulations.conic.dual import DualProgram
from formulations.conic.parametrised import seconds_compiling
from formulations.conic.primal import PrimalProgram
from formulations.conic.scaling import Scaled
from formulations.conic.second_order import solve_iterated
from formulations.conic.semidefinite import solve_semidefinite
from formulations.problem.case import Case
from formulations.problem.interface import Answer, LinkWeights, Traits

_TAKE_THE_PRIMAL = ("clarabel", "scs")  # they factor the whole system, so the dual saves nothing


@dataclass(frozen=True)
class ConicSolver:
    """It holds only settings. Compiled programs are shared, and keep nothing from a solve."""

    backend: Backend

    @property
    def name(self) -> str:
        return self.backend.name

    @property
    def version(self) -> str:
        return self.backend.version

    @property
    def traits(self) -> Traits:
        return Traits(
            weighted=True,
            estimate_bytes=self.estimate_bytes,
            estimate_seconds=self.estimate_seconds,
            seconds_compiling=seconds_compiling,
        )

    def solve_fixed(self, case: Case, links: Bools) -> Answer:
        """The cheapest beams that use no link outside `links`."""
        return self.solve_weighted(case, links, None)

    def solve_weighted(self, case: Case, links: Bools, weights: LinkWeights | None) -> Answer:
        """The same, with the weighted link powers of one round of reweighting."""
        needed, free = self.estimate_bytes(case, links), memory.bytes_free()
        if needed > free:
            return Answer(reason=resources.too_large(self.name, needed, free))
        scaled = Scaled(case, links, weights)
        if not self.backend.semidefinite:
            return solve_iterated(self.backend, scaled)
        form = PrimalProgram if self.name in _TAKE_THE_PRIMAL else DualProgram
        return solve_semidefinite(self.backend, form, scaled)

    def estimate_bytes(self, case: Case, links: Bools | None = None) -> float:
        """Roughly the peak memory of a process that makes one solve."""
        links = case.allowed_links if links is None else links
        return resources.bytes_needed(self.name, self.backend.semidefinite, case, links)

    def estimate_seconds(self, case: Case) -> float:
        """Roughly the time of one solve with the links fixed."""
        return resources.seconds_needed(self.name, self.backend.semidefinite, case)
