"""A case's flows as arrays.

If the flows carry the watts `x`, then RRH n needs `(draw · x)_n` more from the grid.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.problem.case import Case, Flow


class Flows(NamedTuple):
    """F flows, between N RRHs and the outside."""

    ends: Ints
    """F × 2: the indices of the source and the sink, from 0. The outside has the index N."""
    draw: Floats
    """N × F: 1 at the source, and `−efficiency` at the sink."""
    efficiency: Floats
    min_w: Floats
    max_w: Floats
    price: Floats
    widening: Floats
    """How far a limit that `useful_flows` narrowed must rise for each further watt bought ahead."""

    def earning(self, energy: Floats) -> Floats:
        """Return what each flow earns for a watt, if `energy` is a watt's price `ν` at each RRH.

        g = efficiency · ν_sink − ν_source − price,    with ν = 0 outside
        """
        at_source, at_sink = np.append(energy, 0.0)[self.ends.T]
        return self.efficiency * at_sink - at_source - self.price

    def gain(self, energy: Floats) -> float:
        """Return the most that all flows can earn at the prices `ν`: `Σ max(min_w·g, max_w·g)`."""
        g = self.earning(energy)
        return float(np.where(g > 0, self.max_w, self.min_w) @ g)

    def drawn_range(self) -> tuple[Floats, Floats]:
        """Return the least and the most that the flows can draw at each RRH, net of deliveries."""
        source, sink = self.ends.T
        places = len(self.draw) + 1  # the RRHs, and the outside

        def net_draw(outgoing_w: Floats, incoming_w: Floats) -> Floats:
            drawn_w = np.bincount(source, outgoing_w, places)
            delivered_w = np.bincount(sink, self.efficiency * incoming_w, places)
            return (drawn_w - delivered_w)[:-1].astype(float)

        return net_draw(self.min_w, self.max_w), net_draw(self.max_w, self.min_w)


def flows_of(case: Case) -> Flows:
    """Return a case's flows with their limits as given, which may be infinite.

    Solvers and bounds take `flow_limits.useful_flows` instead. The arrays are built once, and are
    shared by the case's copies with other purchases.
    """
    if "flows" not in case._memo:
        case._memo["flows"] = _as_arrays(case.flows, case.rrhs)
    return case._memo["flows"]


@lru_cache(maxsize=2)
def _as_arrays(flows: tuple[Flow, ...], rrhs: int) -> Flows:
    """The cache lets frames with the same flows share `draw`, which takes 16 MB at 128 RRHs."""
    count = len(flows)
    sources = [rrhs if flow.source is None else flow.source - 1 for flow in flows]
    sinks = [rrhs if flow.sink is None else flow.sink - 1 for flow in flows]
    ends = np.array(list(zip(sources, sinks, strict=True)), np.int64).reshape(count, 2)
    values = np.array([(flow.efficiency, flow.min_w, flow.max_w, flow.price) for flow in flows])
    efficiency, min_w, max_w, price = values.reshape(count, 4).T

    draw = np.zeros((rrhs + 1, count))  # the last row is the outside's, and is dropped
    draw[ends[:, 0], np.arange(count)] = 1
    draw[ends[:, 1], np.arange(count)] = -efficiency
    arrays = Flows(ends, draw[:-1], efficiency, min_w, max_w, price, widening=np.zeros(count))
    for array in arrays:
        array.setflags(write=False)
    return arrays
