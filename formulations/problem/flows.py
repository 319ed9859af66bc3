"""A case's flows as arrays. With `x` their watts, RRH n needs `(draw · x)_n` more from the grid."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from formulations.arrays import Floats, Ints
from formulations.problem.case import Case, Flow


class Flows(NamedTuple):
    """F flows, between N RRHs and the outside."""

    ends: Ints
    """F × 2: the source and the sink, from 0. The outside is N."""
    draw: Floats
    """N × F: 1 at the source, and `−efficiency` at the sink."""
    efficiency: Floats
    min_w: Floats
    max_w: Floats
    price: Floats
    widening: Floats
    """What a limit that `useful_flows` narrowed must gain for each further watt bought ahead."""

    def earning(self, energy: Floats) -> Floats:
        """Each one's gain a watt at prices `ν`: `g = efficiency · ν_sink − ν_source − price`."""
        source, sink = np.append(energy, 0.0)[self.ends.T]
        return self.efficiency * sink - source - self.price

    def gain(self, energy: Floats) -> float:
        """The most that they can earn at those prices: `Σ max(min_w · g, max_w · g)`."""
        g = self.earning(energy)
        return float(np.where(g > 0, self.max_w, self.min_w) @ g)

    def drawn_range(self) -> tuple[Floats, Floats]:
        """The least and the most that they can draw at each RRH."""
        (source, sink), places = self.ends.T, len(self.draw) + 1

        def drawn(sent_w: Floats, delivering_w: Floats) -> Floats:
            delivered_w = np.bincount(sink, self.efficiency * delivering_w, places)
            return (np.bincount(source, sent_w, places) - delivered_w)[:-1].astype(float)

        return drawn(self.min_w, self.max_w), drawn(self.max_w, self.min_w)


def flows_of(case: Case) -> Flows:
    """With the limits as given, which may be infinite. Solvers and bounds take `useful_flows`.

    They are built once, for the case and for its copies with other purchases.
    """
    if "flows" not in case._memo:
        case._memo["flows"] = _as_arrays(case.flows, case.rrhs)
    return case._memo["flows"]


@lru_cache(maxsize=2)
def _as_arrays(flows: tuple[Flow, ...], rrhs: int) -> Flows:
    """Frames with the same lines share these, since `draw` takes 16 MB at 128 RRHs."""
    outside = rrhs + 1
    ends = np.array([(f.source or outside, f.sink or outside) for f in flows], np.int64) - 1
    values = np.array([(f.efficiency, f.min_w, f.max_w, f.price) for f in flows])
    ends, (efficiency, min_w, max_w, price) = ends.reshape(-1, 2), values.reshape(-1, 4).T
    draw, each = np.zeros((outside, len(flows))), np.arange(len(flows))
    draw[ends[:, 0], each], draw[ends[:, 1], each] = 1, -efficiency
    arrays = Flows(ends, draw[:-1], efficiency, min_w, max_w, price, np.zeros(len(flows)))
    for array in arrays:
        array.setflags(write=False)
    return arrays
