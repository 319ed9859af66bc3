"""`terminals.overload`: what is served in a frame whose targets cannot all be met.

The choice is made on the frame as it is drawn, with nothing bought and the batteries idle, and
always by the native solver. So it depends on no policy and on none of a run's solver options,
apart from whether the fronthaul counts. Runs that are compared thus serve the same terminals.
"""

from dataclasses import dataclass

import numpy as np

from formulations.admit import can_serve, largest_servable_set
from formulations.arrays import Bools, numbers
from formulations.max_min import largest_factor
from formulations.options import SolveOptions
from formulations.problem.case import Case, unchecked, with_terminals


@dataclass(frozen=True, eq=False)
class Service:
    """The information terminals that a frame serves, and the factor on their SINR targets."""

    terminals: Bools
    factor: float = 1.0

    def applied_to(self, case: Case) -> Case:
        served = with_terminals(case, self.terminals)
        return unchecked(vars(served) | {"sinr": numbers("sinr", self.factor * served.sinr)})


@dataclass(frozen=True)
class OverloadRule:
    """`mode` is "outage", "drop" or "scale"."""

    mode: str
    has_fronthaul: bool

    def service(self, case: Case) -> Service | None:
        """What to serve, or None to leave the frame as it is."""
        if self.mode == "outage" or not len(case.sinr):
            return None
        options = SolveOptions.of(links="exact" if self.has_fronthaul else "all")
        if self.mode == "drop":
            terminals, _ = largest_servable_set(case, options)
            return None if terminals.all() else Service(terminals)
        if can_serve(case, options):
            return None
        factor = largest_factor(case, np.inf, options).factor
        if not 0 < factor < 1:  # at 0 it is not the SINR targets that make this an outage
            return None
        return Service(np.ones(len(case.sinr), bool), factor)
