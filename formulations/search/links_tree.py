"""The tree of the branch and bound over links.

A *node* says of each link whether it is removed, kept or still free. Its solve uses every link that
is not removed, and ignores the fronthaul, so it gives a bound. A driver calls `next_links` for the
links to solve. It reports the result to `record_leaf` if they fit, or else to `record_branch`.

The nodes always cover the link sets that fit, so the least of their bounds is a proven bound.
Closed ones are kept: each bound is linear in the purchases, so the next trial re-prices them all,
and solves only those that fall below its own best cost.
"""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Bools, Floats, Ints
from formulations.jit import kernel
from formulations.search.links_bounds import (
    FREE,
    KEPT,
    REMOVED,
    Fronthaul,
    Gains,
    States,
    least_gain,
    rank_links,
    reset_multipliers,
    room_left,
)


class Tree(NamedTuple):
    state: States  # nodes × N × I
    bound: Floats
    slope: Floats  # nodes × N: of each bound, in the purchases
    settled: Bools  # solved in this trial, with nothing to branch on
    root: States  # N × I
    counters: Ints  # by the names below
    scalars: Floats  # likewise


NODES, CURRENT, NEXT, INCUMBENT, SOLVES, MAX_SOLVES, FIRST_SOLVES = range(7)
"""The number of nodes; the node being solved, the next of a dive and the best, each −1 if there is
none; and the solves made in this trial, allowed in it, and made in the frame's first search."""

CUTOFF, BEST_COST, GAP = range(3)
"""A node is closed once its bound is above the cutoff: the best cost less the gap or, with no
link set known, the bound that proves infeasibility."""

SOLVE, FINISHED, NEEDS_ROOM = range(3)
"""What `next_links` asks of its driver."""


@kernel
def _propagate(fronthaul: Fronthaul, state: States, n: int) -> bool:
    """Remove RRH n's free links that no longer fit, and keep them all if all fit.

    False if that leaves a terminal with no link.
    """
    room, wanted, served = room_left(fronthaul, state, n), 0.0, True
    for i in range(len(fronthaul.rates)):
        if state[n, i] == FREE and fronthaul.rates[i] > room:
            state[n, i] = REMOVED
        if state[n, i] == FREE:
            wanted += fronthaul.rates[i]
    for i in range(len(fronthaul.rates)):
        if state[n, i] == FREE and wanted <= room:
            state[n, i] = KEPT
        linked = False
        for other in range(len(state)):
            linked |= state[other, i] != REMOVED
        served &= linked
    return served


@kernel
def _copy_node(tree: Tree, source: int, node: int) -> None:
    tree.bound[node], tree.settled[node] = tree.bound[source], tree.settled[source]
    for n in range(tree.state.shape[1]):
        tree.slope[node, n] = tree.slope[source, n]
        for i in range(tree.state.shape[2]):
            tree.state[node, n, i] = tree.state[source, n, i]


@kernel
def _start_over_if_stale(tree: Tree) -> None:
    """Go back to the root, beside the best links, if re-pricing opened too many nodes.

    Each would need a solve of its own, while one solve near the root closes many.
    """
    counters, reopened = tree.counters, 0
    for node in range(counters[NODES]):
        if tree.bound[node] <= tree.scalars[CUTOFF]:
            reopened += 1
    if 2 * reopened <= counters[FIRST_SOLVES]:
        return
    counters[NODES], counters[NEXT] = 1, -1
    if counters[INCUMBENT] >= 0:
        _copy_node(tree, counters[INCUMBENT], 1)
        counters[NODES], counters[INCUMBENT] = 2, 1
    tree.bound[0], tree.settled[0] = -np.inf, False
    for n in range(tree.state.shape[1]):
        for i in range(tree.state.shape[2]):
            tree.state[0, n, i] = tree.root[n, i]


@kernel
def next_links(tree: Tree, links: Bools) -> int:
    """Write the link set to solve next: where a dive goes on, else the lowest open bound."""
    counters = tree.counters
    if counters[NODES] + links.shape[1] + 1 > len(tree.bound):  # a split adds one for each terminal
        return NEEDS_ROOM
    is_later_trial = counters[FIRST_SOLVES] > 0
    if is_later_trial and counters[SOLVES] == 1 and counters[MAX_SOLVES] > 1:
        _start_over_if_stale(tree)
    node = counters[NEXT]
    if node < 0 or tree.bound[node] > tree.scalars[CUTOFF]:
        node, lowest = -1, tree.scalars[CUTOFF]
        for other in range(counters[NODES]):
            if tree.bound[other] <= lowest and not tree.settled[other]:
                node, lowest = other, tree.bound[other]
    if node < 0 or counters[SOLVES] >= counters[MAX_SOLVES]:
        return FINISHED
    counters[CURRENT], counters[NEXT] = node, -1
    counters[SOLVES] += 1
    for n in range(links.shape[0]):
        for i in range(links.shape[1]):
            links[n, i] = tree.state[node, n, i] != REMOVED
    return SOLVE


@kernel
def raise_bound(tree: Tree, node: int, bound: float, slope: Floats) -> None:
    """A node keeps the best bound that it has met, so one whose solve fails keeps its parent's."""
    if bound > tree.bound[node]:
        tree.bound[node] = bound
        for n in range(len(slope)):
            tree.slope[node, n] = slope[n]


@kernel
def record_leaf(tree: Tree, bound: float, slope: Floats, cost: float, scale: float) -> bool:
    """Take the result for links that fit. True if they are the best so far."""
    node, scalars = tree.counters[CURRENT], tree.scalars
    raise_bound(tree, node, bound, slope)
    # One that was cut short opens again if the cutoff rises.
    tree.settled[node] = tree.bound[node] <= scalars[CUTOFF] or cost < scalars[BEST_COST]
    if not cost < scalars[BEST_COST]:
        return False
    tree.counters[INCUMBENT] = node
    scalars[BEST_COST], scalars[CUTOFF] = cost, cost - 0.999 * scalars[GAP] * scale
    return True


@kernel
def _tightest_rrh(gains: Gains, state: States) -> int:
    """The RRH to decide next: the one with free links and the highest multiplier."""
    chosen, highest = -1, -np.inf
    for n in range(len(state)):
        multiplier = -1.0
        for place in range(len(gains.overloaded)):
            if gains.overloaded[place] == n:
                multiplier = gains.multipliers[place]
        for i in range(state.shape[1]):
            if state[n, i] == FREE and multiplier > highest:
                chosen, highest = n, multiplier
    return chosen


@kernel
def record_branch(
    tree: Tree, fronthaul: Fronthaul, gains: Gains, bound: float, slope: Floats
) -> None:
    """Take the result for links that overload a fronthaul, and split the node.

    One RRH keeps its most valuable links in turn. Each time, the sets without that link become a
    new node. What remains is the most promising, and is solved next.
    """
    node = tree.counters[CURRENT]
    state = tree.state[node]
    reset_multipliers(gains)
    for _ in range(3):
        raise_bound(tree, node, bound + least_gain(fronthaul, gains, state), slope)
    n = _tightest_rrh(gains, state)
    while tree.bound[node] <= tree.scalars[CUTOFF] and rank_links(fronthaul, gains, state, n):
        i = gains.order[0]
        without = tree.counters[NODES]
        _copy_node(tree, node, without)
        tree.state[without, n, i], state[n, i] = REMOVED, KEPT
        for child in (without, node):
            gain = np.inf
            if _propagate(fronthaul, tree.state[child], n):
                gain = least_gain(fronthaul, gains, tree.state[child])
            raise_bound(tree, child, bound + gain, slope)
        if tree.bound[without] < np.inf:  # otherwise it is infeasible, and its place is used again
            tree.counters[NODES] += 1
    tree.counters[NEXT] = node
