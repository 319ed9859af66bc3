"""Bound a node's descendants from its own dual point, with no further solve.

Taking links from terminal i loosens its dual constraint, so `λ_i` can rise, by a *gain*. A higher
`λ_i` only helps the other constraints, so gains add up: every link set under a solved node costs
at least the node's bound plus `Σ_i gain_i(links of i)`. The least such sum that fits the fronthaul
is bounded in turn by putting a *toll* on each RRH's capacity.

Gains are tabulated for every *pattern*: a subset of the few *contested* RRHs, as bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Bools, Floats, Ints
from formulations.jit import inlined, kernel

States = NDArray[np.int8]
REMOVED, FREE, KEPT = range(3)
"""The state of a link in a node."""

MAX_CONTESTED = 7


class Fronthaul(NamedTuple):
    rates: Floats
    capacity: Floats


class Gains(NamedTuple):
    """What the last solve says about links, and room to work."""

    contested: Ints
    table: Floats  # I × patterns
    power: Floats  # N × I: P_ni, which orders links where the gains say nothing
    tolls: Floats  # for each contested RRH
    pattern_toll: Floats
    worth: Floats  # of each terminal's link at the RRH ranked last, per unit of rate
    order: Ints  # that RRH's free links, best first


def make_gains(rrhs: int, terminals: int) -> Gains:
    contested = min(rrhs, MAX_CONTESTED)
    return Gains(
        np.zeros(contested, np.int64),
        np.zeros((terminals, 2**contested)),
        np.zeros((rrhs, terminals)),
        np.zeros(contested),
        np.zeros(2**contested),
        np.zeros(terminals),
        np.zeros(terminals, np.int64),
    )


@kernel
def overload(fronthaul: Fronthaul, links: Bools, n: int) -> float:
    """By how much RRH n's links exceed its fronthaul."""
    load = 0.0
    for i in range(len(fronthaul.rates)):
        load += fronthaul.rates[i] * links[n, i]
    return load - fronthaul.capacity[n]


@kernel
def room_left(fronthaul: Fronthaul, state: States, n: int) -> float:
    """RRH n's fronthaul less its kept links."""
    room = fronthaul.capacity[n]
    for i in range(len(fronthaul.rates)):
        room -= fronthaul.rates[i] * (state[n, i] == KEPT)
    return room


@kernel
def choose_contested(fronthaul: Fronthaul, links: Bools, gains: Gains) -> bool:
    """List the most overloaded RRHs. False if none is, so that the links fit."""
    contested = gains.contested
    for place in range(len(contested)):
        contested[place], most = -1, -np.inf
        for n in range(len(links)):
            new = True
            for earlier in range(place):
                new &= contested[earlier] != n
            if new and (contested[place] < 0 or overload(fronthaul, links, n) > most):
                contested[place], most = n, overload(fronthaul, links, n)
    return overload(fronthaul, links, contested[0]) > 0


@inlined
def _cheapest(gains: Gains, state: States, i: int, rate: float, on: int, off: int) -> float:
    """The least gain plus toll over terminal i's patterns, with the bits `on` and `off` forced."""
    kept, free = on, 0
    for place in range(len(gains.contested)):
        link = state[gains.contested[place], i]
        kept |= (link == KEPT) << place
        free |= (link == FREE) << place
    free &= ~(on | off)
    least, subset = np.inf, free
    while True:
        least = min(least, gains.table[i, kept | subset] + rate * gains.pattern_toll[kept | subset])
        if subset == 0:
            return least
        subset = (subset - 1) & free


@kernel
def _set_toll(gains: Gains, place: int, toll: float) -> None:
    gains.tolls[place] = toll
    for bit in range(len(gains.tolls)):
        for below in range(1 << bit):
            gains.pattern_toll[below | 1 << bit] = gains.pattern_toll[below] + gains.tolls[bit]


@kernel
def rank_links(fronthaul: Fronthaul, gains: Gains, state: States, n: int) -> int:
    """Order RRH n's free links by what losing them would cost. Return their number."""
    bit, toll = 0, 0.0
    for place in range(len(gains.contested)):
        if gains.contested[place] == n:
            bit, toll = 1 << place, gains.tolls[place]
    count, worth, order = 0, gains.worth, gains.order
    for i in range(len(worth)):
        if state[n, i] != FREE:
            continue
        rate = fronthaul.rates[i]
        loss = _cheapest(gains, state, i, rate, 0, bit) - _cheapest(gains, state, i, rate, bit, 0)
        worth[i] = max(loss / rate + toll, 0.0) + 1e-30 * gains.power[n, i]
        place = count
        while place > 0 and worth[order[place - 1]] < worth[i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
        count += 1
    return count


@kernel
def _clearing_toll(fronthaul: Fronthaul, gains: Gains, state: States, n: int) -> float:
    """The toll at which the links that want RRH n just fill it."""
    room = room_left(fronthaul, state, n)
    for place in range(rank_links(fronthaul, gains, state, n)):
        i = gains.order[place]
        if fronthaul.rates[i] > room:
            # Where it is full already, any toll up to the last link's worth is as good. The middle
            # leaves the other RRHs' tolls room to move.
            full = place > 0 and room < 1e-6 * fronthaul.rates[i]
            return (gains.worth[i] + gains.worth[gains.order[place - full]]) / 2
        room -= fronthaul.rates[i]
    return 0.0


@kernel
def clear_tolls(gains: Gains) -> None:
    for place in range(len(gains.tolls)):
        _set_toll(gains, place, 0.0)


@kernel
def least_gain(fronthaul: Fronthaul, gains: Gains, state: States) -> float:
    """A lower bound on the gain of every link set under `state` that fits.

    Any tolls give one. Each call first improves the last ones, one RRH at a time.
    """
    for place in range(len(gains.contested)):
        _set_toll(gains, place, _clearing_toll(fronthaul, gains, state, gains.contested[place]))
    gain = 0.0
    for i in range(len(fronthaul.rates)):
        gain += _cheapest(gains, state, i, fronthaul.rates[i], 0, 0)
    for place in range(len(gains.contested)):
        if gains.tolls[place] > 0:
            # The last factor keeps rounding on the safe side.
            gain -= gains.tolls[place] * fronthaul.capacity[gains.contested[place]] * (1 + 1e-13)
    return max(gain, 0.0)
