"""The audit and the certificate as compiled loops, for the native solver's answers.

They share no code with that solver. `audit.py` and `certificate.py` define them, and the tests
hold each to its NumPy twin. Beams that do not pass here go to that twin, which says why.
"""

import numpy as np

from formulations.arrays import Bools, Complexes, Floats, Ints
from formulations.jit import entry_point, kernel
from formulations.problem.case import Case, least_draw_w
from formulations.problem.dispatch import NO_FLOWS, settled
from formulations.problem.families import stack_of
from formulations.problem.flow_limits import useful_flows
from formulations.problem.flows import flows_of
from formulations.problem.fronthaul import overloaded
from formulations.problem.interface import DualPoint
from formulations.proof import audit as plain

_NO_ERRORS = np.zeros((0, 0))


def audit(
    case: Case,
    beams: Complexes,
    energy_beams: Complexes,
    fronthaul: bool = True,
    offered_w: Floats | None = None,
) -> plain.Audit:
    radiated, flow_w, drawn_w = np.concatenate([beams, energy_beams]), NO_FLOWS, NO_FLOWS
    if case.flows:
        flow_w = settled(case, plain.rrh_powers(case, radiated).sum(axis=1), offered_w)
        drawn_w = flows_of(case).draw @ flow_w
    transmit_w, sinr = np.zeros(case.rrhs), np.empty(len(beams))
    harvest_w, links = np.empty(len(case.min_harvest_w)), np.empty(case.allowed_links.shape, bool)
    variance = _NO_ERRORS if case.error_variance is None else case.error_variance
    cost, scale, violation = _measure(
        *(transmit_w, sinr, harvest_w, links, radiated, case.antennas, case.allowed_links),
        *(case.channel, case.noise_w, variance, case.sinr),
        *(case.energy_channel, case.harvest_efficiency, case.min_harvest_w, case.max_transmit_w),
        *(case.amplifier_efficiency, case.circuit_w, least_draw_w(case), drawn_w),
        *(case.renewable_w, case.ahead_w, float(case.grid_cap_w)),
        *(case.price_renewable, case.price_ahead, case.price_spot, case.price_sell),
    )
    excesses = [violation, *(each for check in plain.CHECKS for each, _ in check(case, radiated))]
    passed = all(each <= plain.TOLERANCE for each in excesses)
    if not passed or (fronthaul and overloaded(case, links).any()):
        return plain.audit(case, beams, energy_beams, fronthaul, offered_w)
    if case.flows:
        cost += float(flows_of(case).price @ flow_w)
    return plain.Audit(transmit_w, flow_w, sinr, harvest_w, links, cost, scale, max(excesses))


def lower_bound(case: Case, links: Bools, dual: DualPoint) -> float:
    """For a case with no sleep, and a dual point of the right shapes."""
    stack = stack_of(case)
    rows, y = stack.rows, stack.multipliers(dual)
    count, antennas = rows.columns.shape
    room = np.empty((2 * count + 1, antennas + 2 * count), complex)
    bound = _prove(
        *(room, np.empty(case.rrhs), links, y, dual.energy, dual.power, dual.cap),
        *(rows.columns, rows.row, rows.weight, rows.per_watt, rows.bound, case.sinr, case.antennas),
        *(case.amplifier_efficiency, case.circuit_w, case.max_transmit_w),
        *(case.renewable_w, case.ahead_w, float(case.grid_cap_w)),
        *(case.price_renewable, case.price_ahead, case.price_spot, case.price_sell),
    )
    if case.flows and bound > -np.inf:
        bound -= useful_flows(case).gain(dual.energy)
    return bound


@kernel
def _inner(one: Complexes, other: Complexes, length: int) -> complex:
    """`oneᴴ other`."""
    total = 0j
    for k in range(length):
        total += one[k].conjugate() * other[k]
    return total


@kernel
def _square(value: complex) -> float:
    return value.real**2 + value.imag**2


@kernel
def _worse(worst: float, excess: float) -> float:
    """The larger of the two. An overflow gives NaN, which counts as infinite."""
    if np.isnan(excess):
        return np.inf
    return max(worst, excess)


@entry_point(written=4, brief=True)
def _measure(
    transmit_w: Floats, sinr: Floats, harvest_w: Floats, links: Bools,
    radiated: Complexes, antennas: Ints, allowed: Bools,
    h: Complexes, noise_w: Floats, variance: Floats, target: Floats,
    g: Complexes, harvest_efficiency: Floats, min_harvest_w: Floats, max_transmit_w: Floats,
    efficiency: Floats, circuit_w: Floats, silent_w: Floats, drawn_w: Floats,
    renewable_w: Floats, ahead_w: Floats, cap_w: float,
    renewable: Floats, ahead: Floats, spot: Floats, sell: Floats,
) -> tuple[float, float, float]:  # fmt: skip
    """Fills the first four. Returns the cost, the scale and the worst excess."""
    worst, first, size = 0.0, 0, radiated.shape[1]
    cost = scale = bought_w = all_consumed_w = 0.0
    for n in range(len(antennas)):
        for j in range(len(radiated)):
            linked = False
            for a in range(first, first + antennas[n]):
                transmit_w[n] += _square(radiated[j, a])
                linked |= radiated[j, a] != 0
            if j < len(h):
                links[n, j] = linked
                if linked and not allowed[n, j]:
                    worst = _worse(worst, 1.0)
        first += antennas[n]
        worst = _worse(worst, transmit_w[n] / max_transmit_w[n] - 1)
        consumed_w = transmit_w[n] / efficiency[n] + circuit_w[n]
        consumed_w = silent_w[n] if transmit_w[n] == 0 else consumed_w
        need_w = consumed_w - renewable_w[n] + (drawn_w[n] if len(drawn_w) else 0.0)
        short_w = need_w - ahead_w[n]
        cost += ahead[n] * ahead_w[n] + (spot[n] if short_w > 0 else sell[n]) * short_w
        cost += renewable[n] * renewable_w[n]
        scale += spot[n] * consumed_w
        bought_w += max(need_w, ahead_w[n])
        all_consumed_w += consumed_w
    if cap_w < np.inf:
        worst = _worse(worst, (bought_w - cap_w) / (cap_w or all_consumed_w + 1e-300))
    for i in range(len(h)):
        disturbance = noise_w[i]
        for n in range(variance.shape[1]):
            disturbance += variance[i, n] * transmit_w[n]
        for j in range(len(radiated)):
            if j != i:
                disturbance += _square(_inner(h[i], radiated[j], size))
        sinr[i] = _square(_inner(h[i], radiated[i], size)) / disturbance
        worst = _worse(worst, 1 - sinr[i] / target[i])
    for k in range(len(g)):
        harvest_w[k] = 0
        for j in range(len(radiated)):
            harvest_w[k] += harvest_efficiency[k] * _square(_inner(g[k], radiated[j], size))
        worst = _worse(worst, (min_harvest_w[k] - harvest_w[k]) / (min_harvest_w[k] + 1e-300))
    return cost, scale, worst


@kernel
def _definite(room: Complexes, length: int, plus: int, minus: int) -> bool:
    """Take the first rows out of the others, and put `chol(I − GᴴG)` behind the rows of `G`."""
    for p in range(plus):
        size = _inner(room[p], room[p], length).real
        for t in range(p + 1, len(room)):
            along = _inner(room[p], room[t], length) * (1 / size)
            for k in range(length):
                room[t, k] -= along * room[p, k]
    for t in range(plus, len(room)):
        for m in range(min(t + 1 - plus, minus)):
            g = room[plus + m]
            on_diagonal = t == plus + m
            rest = (1.0 if on_diagonal else 0.0) - _inner(g, room[t], length)
            rest -= _inner(g[length:], room[t, length:], m)
            if not on_diagonal:
                room[t, length + m] = rest * (1 / g[length + m].real)
            elif rest.real > 0:
                room[t, length + m] = rest * rest.real**-0.5
            else:
                return False
    return True


@kernel
def _holds_on(
    room: Complexes, roots: Floats, links: Bools, leader: int, y: Floats,
    columns: Complexes, row: Ints, weight: Floats, target: Floats, antennas: Ints,
) -> bool:  # fmt: skip
    """`A ≻ 0` on a terminal's antennas, and so is `Z_i` for all with those. −1 stands for all.

    The rows are those of `certificate._inverse_forms`: `(P, I)`, `(G, 0)` and each `(h_i, 0)`.
    """
    count, plus, size = len(columns), 0, 0
    for t in range(count):
        if weight[t] > 0:
            plus += 1
    for n in range(len(antennas)):
        if leader < 0 or links[n, leader]:
            size += antennas[n]
    length, placed, asked = size + plus, 0, count
    for t in range(count):
        vector = room[placed if weight[t] > 0 else plus + t - placed]
        root, source, k, largest = np.sqrt(y[row[t]] * abs(weight[t])), 0, 0, 0.0
        own = t < len(target)
        for n in range(len(antennas)):
            linked = leader < 0 or links[n, leader]
            own = own and links[n, t] == linked
            if linked:
                for a in range(antennas[n]):
                    room[asked, k] = columns[t, source + a] * roots[n]
                    vector[k] = room[asked, k] * root
                    largest = max(largest, _square(vector[k]))
                    k += 1
            source += antennas[n]
        for k in range(size, length):
            vector[k] = room[asked, k] = 0
        if weight[t] > 0:
            vector[size + placed] = 1
            placed += 1
        if own and largest > 1:  # (h_i, 0) is as far as (0, e_i) / √λ_i, which is then exact
            for k in range(length):
                room[asked, k] = 0
            room[asked, size + t] = 1 / root
        room[asked, -1] = t
        if own:
            asked += 1
    if not _definite(room[:asked], length, plus, count - plus):
        return False
    for place in range(count, asked):
        i, reach = int(room[place, -1].real), _inner(room[place], room[place], size + count).real
        if not target[i] / reach - y[i] * (1 + target[i]) > 0:
            return False
    return True


@entry_point(written=2, brief=True)
def _prove(
    room: Complexes, roots: Floats, links: Bools,
    y: Floats, energy: Floats, power: Floats, cap: float,
    columns: Complexes, row: Ints, weight: Floats, per_watt: Floats, limit: Floats,
    target: Floats, antennas: Ints,
    efficiency: Floats, circuit_w: Floats, max_transmit_w: Floats,
    renewable_w: Floats, ahead_w: Floats, cap_w: float,
    renewable: Floats, ahead: Floats, spot: Floats, sell: Floats,
) -> float:  # fmt: skip
    """The dual objective without the flows, or −∞ at a point that is not feasible."""
    holds, bound, bought_w = 0 <= cap < np.inf, 0.0, 0.0
    for r in range(len(y)):
        holds = holds and 0 <= y[r] < np.inf
        bound -= y[r] * limit[r]
    for n in range(len(antennas)):
        price = energy[n] / efficiency[n] + power[n]
        for r in range(len(y)):
            price += y[r] * per_watt[r, n]
        holds &= 0 <= power[n] < np.inf and sell[n] <= energy[n] <= spot[n] + cap and price > 0
        roots[n] = 1 / np.sqrt(price)
        bound += energy[n] * (circuit_w[n] - renewable_w[n] - ahead_w[n])
        bound += ahead[n] * ahead_w[n] + renewable[n] * renewable_w[n]
        bound -= power[n] * max_transmit_w[n]
        bought_w += ahead_w[n]
    if cap > 0:
        bound -= cap * (cap_w - bought_w)
    # Check all antennas, as −1, and then each set of links that no earlier terminal has.
    for i in range(-1, len(target)):
        new = True
        for earlier in range(-1, i):
            same = True
            for n in range(len(antennas)):
                same &= links[n, i] == (earlier < 0 or links[n, earlier])
            new &= not same
        if holds and new:
            holds = _holds_on(room, roots, links, i, y, columns, row, weight, target, antennas)
    return bound if holds else -np.inf
