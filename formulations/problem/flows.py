"""A case's flows as arrays. With `x` their watts, RRH n needs `(draw · x)_n` more from the grid."""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.problem.case import Case


class Flows(NamedTuple):
    """F flows, between N RRHs and the outside."""

    ends: Ints
    """F × 2: the source and the sink, from 0. The outside is N."""
    draw: Floats
    """N × F: 1 at the source, and `−efficiency` at the sink."""
    min_w: Floats
    max_w: Floats
    price: Floats

    def gain(self, energy: Floats) -> float:
        """The most that they can earn where a watt is worth `ν`: `Σ max(min_w · g, max_w · g)`.

        Each watt of a flow earns `g = efficiency · ν_sink − ν_source − price`.
        """
        g = -(energy @ self.draw) - self.price
        return float(np.where(g > 0, self.max_w, self.min_w) @ g)

    def drawn_range(self) -> tuple[Floats, Floats]:
        """The least and the most that they can draw at each RRH."""
        low, high = self.draw * self.min_w, self.draw * self.max_w
        return np.minimum(low, high).sum(axis=1), np.maximum(low, high).sum(axis=1)


def flows_of(case: Case) -> Flows:
    """They are built once, for the case and for its copies with other purchases."""
    if "flows" not in case._memo:
        outside, flows = case.rrhs + 1, case.flows
        ends = np.array([(f.source or outside, f.sink or outside) for f in flows], np.int64) - 1
        values = np.array([(f.efficiency, f.min_w, f.max_w, f.price) for f in flows])
        ends, (efficiency, *rest) = ends.reshape(-1, 2), values.reshape(-1, 4).T
        draw, each = np.zeros((outside, len(flows))), np.arange(len(flows))
        draw[ends[:, 0], each], draw[ends[:, 1], each] = 1, -efficiency
        case._memo["flows"] = Flows(ends, draw[:-1], *rest)
    return case._memo["flows"]
