"""`links="nearest"`: each RRH serves its strongest terminals, as far as its fronthaul allows."""

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.problem.case import Case
from formulations.problem.fronthaul import capacity, usable_links
from formulations.proof.audit import rrh_powers


def nearest_links(case: Case) -> Bools:
    """By `‖h_ni‖²`. A terminal that no RRH takes joins its strongest one that can make room."""
    strength, usable = rrh_powers(case, case.channel), usable_links(case)
    links, room, rates = np.zeros_like(usable), capacity(case), case.rates
    for n, ranked in enumerate(np.argsort(-strength, kind="stable")):
        for i in ranked[usable[n, ranked]]:
            links[n, i] = links[n] @ rates + rates[i] <= room[n]
    for i in np.flatnonzero(~links.any(axis=0)):
        for n in np.argsort(-strength[:, i], kind="stable"):
            taken = _with_room(links, n, room[n] - rates[i], rates, strength[n])
            if usable[n, i] and taken @ rates + rates[i] <= room[n]:
                links[n], links[n, i] = taken, True
                break
    return links


def _with_room(links: Bools, rrh: int, most: float, rates: Floats, strength: Floats) -> Bools:
    """An RRH's links, less its weakest to terminals that have others, down to a load of `most`."""
    kept, spare = links[rrh].copy(), links.sum(axis=0) > 1
    for i in np.argsort(strength, kind="stable"):
        kept[i] &= not (spare[i] and kept @ rates > most)
    return kept
