"""Bound a node's descendants from its own dual point, with no further solve.

Taking links from terminal i loosens its dual constraint, so `λ_i` can rise, by a *gain*. A higher
`λ_i` only helps the other constraints, so gains add up: every link set under a solved node costs
at least the node's bound plus `Σ_i gain_i(links of i)`. The least such sum that fits the fronthaul
is bounded in turn by Lagrangian relaxation, with a *fronthaul multiplier* on each RRH's capacity.

Gains are tabulated for every *pattern*. That is a subset of the few most overloaded RRHs, written
as an integer: bit k is set if the terminal keeps its link to the RRH `overloaded[k]`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.arrays import Bools, Floats, Ints
from formulations.jit import inlined, kernel

States = NDArray[np.int8]
REMOVED, FREE, KEPT = range(3)
"""The state of a link in a node."""

MAX_OVERLOADED = 7


class Fronthaul(NamedTuple):
    rates: Floats
    capacity: Floats


class Gains(NamedTuple):
    """What the last solve says about links, and room to work."""

    overloaded: Ints  # the RRHs that patterns are made of, the most overloaded first
    table: Floats  # I × patterns
    power: Floats  # N × I: P_ni, which orders links where the gains say nothing
    multipliers: Floats  # for each overloaded RRH
    pattern_multiplier: Floats  # for each pattern, the sum of its RRHs' multipliers
    worth: Floats  # of each terminal's link at the RRH ranked last, per unit of rate
    order: Ints  # that RRH's free links, best first


def make_gains(rrhs: int, terminals: int) -> Gains:
    overloaded = min(rrhs, MAX_OVERLOADED)
    return Gains(
        np.zeros(overloaded, np.int64),
        np.zeros((terminals, 2**overloaded)),
        np.zeros((rrhs, terminals)),
        np.zeros(overloaded),
        np.zeros(2**overloaded),
        np.zeros(terminals),
        np.zeros(terminals, np.int64),
    )


@kernel
def overload(fronthaul: Fronthaul, links: Bools, n: int) -> float:
    """By how much RRH n's links exceed its fronthaul."""
    load = 0.0
    for i in range(len(fronthaul.rates)):
        if links[n, i]:
            load += fronthaul.rates[i]
    return load - fronthaul.capacity[n]


@kernel
def room_left(fronthaul: Fronthaul, state: States, n: int) -> float:
    """RRH n's fronthaul less its kept links."""
    room = fronthaul.capacity[n]
    for i in range(len(fronthaul.rates)):
        if state[n, i] == KEPT:
            room -= fronthaul.rates[i]
    return room


@kernel
def find_overloaded(fronthaul: Fronthaul, links: Bools, gains: Gains) -> bool:
    """List the most overloaded RRHs. False if none is, so that the links fit."""
    overloaded = gains.overloaded
    for place in range(len(overloaded)):
        overloaded[place], most = -1, -np.inf
        for n in range(len(links)):
            new = True
            for earlier in range(place):
                new &= overloaded[earlier] != n
            if new and (overloaded[place] < 0 or overload(fronthaul, links, n) > most):
                overloaded[place], most = n, overload(fronthaul, links, n)
    return overload(fronthaul, links, overloaded[0]) > 0


@inlined
def is_linked(gains: Gains, pattern: int, n: int) -> bool:
    """Whether a pattern keeps the link to RRH n. It keeps those to all RRHs that are not listed."""
    for place in range(len(gains.overloaded)):
        if gains.overloaded[place] == n:
            return (pattern >> place) & 1 == 1
    return True


@inlined
def _cheapest(gains: Gains, state: States, i: int, rate: float, on: int, off: int) -> float:
    """The least `gain + rate · multipliers` over the patterns that `state` allows terminal i.

    The bits in `on` are forced to 1, and those in `off` to 0.
    """
    kept, free = on, 0
    for place in range(len(gains.overloaded)):
        link = state[gains.overloaded[place], i]
        if link == KEPT:
            kept |= 1 << place
        elif link == FREE:
            free |= 1 << place
    free &= ~(on | off)
    least, subset = np.inf, free
    while True:
        pattern = kept | subset
        least = min(least, gains.table[i, pattern] + rate * gains.pattern_multiplier[pattern])
        if subset == 0:
            return least
        subset = (subset - 1) & free  # the next smaller subset of the free bits


@kernel
def _set_multiplier(gains: Gains, place: int, multiplier: float) -> None:
    """Set one RRH's fronthaul multiplier, and add up each pattern's again."""
    gains.multipliers[place] = multiplier
    sums = gains.pattern_multiplier
    for bit in range(len(gains.multipliers)):
        for below in range(1 << bit):
            sums[below | 1 << bit] = sums[below] + gains.multipliers[bit]


@kernel
def rank_links(fronthaul: Fronthaul, gains: Gains, state: States, n: int) -> int:
    """Order RRH n's free links by what losing them would cost. Return their number."""
    bit, multiplier = 0, 0.0
    for place in range(len(gains.overloaded)):
        if gains.overloaded[place] == n:
            bit, multiplier = 1 << place, gains.multipliers[place]
    count, worth, order = 0, gains.worth, gains.order
    for i in range(len(worth)):
        if state[n, i] != FREE:
            continue
        rate = fronthaul.rates[i]
        loss = _cheapest(gains, state, i, rate, 0, bit) - _cheapest(gains, state, i, rate, bit, 0)
        worth[i] = max(loss / rate + multiplier, 0.0) + 1e-30 * gains.power[n, i]
        place = count
        while place > 0 and worth[order[place - 1]] < worth[i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
        count += 1
    return count


@kernel
def _clearing_multiplier(fronthaul: Fronthaul, gains: Gains, state: States, n: int) -> float:
    """The multiplier at which the links that want RRH n just fill it."""
    room = room_left(fronthaul, state, n)
    for place in range(rank_links(fronthaul, gains, state, n)):
        i = gains.order[place]
        if fronthaul.rates[i] > room:
            if place > 0 and room < 1e-6 * fronthaul.rates[i]:
                # It is full already, so any multiplier up to the last link's worth is as good. The
                # middle leaves the other RRHs' multipliers room to move.
                return (gains.worth[i] + gains.worth[gains.order[place - 1]]) / 2
            return gains.worth[i]
        room -= fronthaul.rates[i]
    return 0.0


@kernel
def reset_multipliers(gains: Gains) -> None:
    for place in range(len(gains.multipliers)):
        _set_multiplier(gains, place, 0.0)


@kernel
def least_gain(fronthaul: Fronthaul, gains: Gains, state: States) -> float:
    """A lower bound on the gain of every link set under `state` that fits.

    Any multipliers give one. Each call first improves the last ones, one RRH at a time.
    """
    for place in range(len(gains.overloaded)):
        n = gains.overloaded[place]
        _set_multiplier(gains, place, _clearing_multiplier(fronthaul, gains, state, n))
    gain = 0.0
    for i in range(len(fronthaul.rates)):
        gain += _cheapest(gains, state, i, fronthaul.rates[i], 0, 0)
    for place in range(len(gains.overloaded)):
        if gains.multipliers[place] > 0:
            # The last factor keeps rounding on the safe side.
            capacity = fronthaul.capacity[gains.overloaded[place]]
            gain -= gains.multipliers[place] * capacity * (1 + 1e-13)
    return max(gain, 0.0)
