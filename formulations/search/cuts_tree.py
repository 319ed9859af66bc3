"""Nodes that cover every choice, so that the least of their bounds is proven."""

import numpy as np

from formulations.arrays import Ints
from formulations.problem.case import Case
from formulations.search.cuts import OFF, ON, OPEN
from formulations.search.cuts_relaxation import Nodes, Relaxation

BATCH = 32
"""Nodes tightened at once, or fewer where they are large."""


def batch_size(case: Case, choices: int) -> int:
    """`choices` is M, those of each RRH."""
    entries = choices * (case.channel.size + len(case.sinr) ** 2)
    return int(np.clip(2e6 // (entries + 1), 1, BATCH))


class CutTree:
    def __init__(self, root: Nodes) -> None:
        self._room, self._count = root.copy(), len(root)

    @property
    def nodes(self) -> Nodes:
        return self._room[: self._count]

    def lowest(self, cutoff: float, most: int) -> Ints:
        """The places of the open nodes with the lowest bounds."""
        nodes = self.nodes
        (places,) = ((nodes["bound"] <= cutoff) & ~nodes["settled"]).nonzero()
        return places[np.argsort(nodes["bound"][places], kind="stable")[:most]]

    def split(self, places: Ints, relaxation: Relaxation) -> None:
        """Branch each node on its open choice with the highest score.

        One child takes the node's place, and the other goes at the end. Both start from its cut.
        """
        nodes, count = self._room[places], len(places)
        score = np.nan_to_num(relaxation.branching_score(nodes["state"], nodes["amplitude"]))
        score = np.where(nodes["state"] == OPEN, score, -1)
        _, rrhs, choices = score.shape
        rrh, choice = divmod(score.reshape(count, rrhs * choices).argmax(axis=1), choices)
        both = np.concatenate([nodes, nodes])
        both["state"][np.arange(count), rrh, choice] = ON
        both["state"][np.arange(count) + count, rrh, choice] = OFF
        both["bound"] = np.fmax(both["bound"], relaxation.rebound(both))
        if self._count + count > len(self._room):
            self._room = np.resize(self._room, 2 * (self._count + count))
        self._room[np.r_[places, self._count : self._count + count]] = both
        self._count += count
