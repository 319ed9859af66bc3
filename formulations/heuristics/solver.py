"""`zf`, `rzf` and `mrt` as solvers. They give no dual point, so they prove nothing."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from formulations.arrays import Bools, Complexes
from formulations.heuristics import directions
from formulations.heuristics.powers import NoPowersError, cheapest_powers
from formulations.problem import families
from formulations.problem.case import Case
from formulations.problem.interface import Answer, Traits


@dataclass(frozen=True)
class Heuristic:
    """A beam for each terminal, of either kind, in the direction that the rule `name` gives."""

    name: str
    regularization: float | None = None
    """α for `rzf`, in 1/W. By default `I / Σ_i p_i`, where terminal i alone would take `p_i`."""

    traits = Traits(load=partial(import_module, "scipy.optimize"))

    def solve_fixed(self, case: Case, links: Bools) -> Answer:
        aims, terminals = self._directions(case, links), len(case.sinr)
        sizes = np.linalg.norm(aims, axis=1)
        for i in np.flatnonzero(sizes[:terminals] == 0):
            cause = "too few antennas to null the others" if self.name == "zf" else "no signal"
            return Answer(
                reason=f"{self.name} has no beam for terminal {i + 1}: its links have {cause}"
            )
        aims = aims[sizes > 0] / sizes[sizes > 0, None]
        try:
            beams = aims * np.sqrt(cheapest_powers(case, aims))[:, None]
        except NoPowersError as error:
            return Answer(reason=f"in the directions of {self.name}, {error}")
        energy = beams[terminals:]
        return Answer(beams=beams[:terminals], energy_beams=energy[energy.any(axis=1)])

    def _directions(self, case: Case, links: Bools) -> Complexes:
        """An energy beam carries no data, so it uses every antenna."""
        rule, h = getattr(directions, self.name), families.sinr(case).columns
        antennas = links.repeat(case.antennas, axis=0).T
        alone_w = case.sinr @ (1 / (np.abs(h * antennas) ** 2).sum(axis=1).clip(1e-300))
        alpha = self.regularization or len(h) / (alone_w or 1.0) or 1.0
        information = np.zeros_like(h)
        for i, used in enumerate(antennas):
            information[i, used] = rule(h[i, used], h[np.arange(len(h)) != i][:, used], alpha)
        harvest = families.harvest(case)
        energy = [rule(g, h, alpha) for g in harvest.columns] if harvest else []
        return np.vstack([information, *energy])
