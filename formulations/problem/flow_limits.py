"""Limits on flows that are too wide to bind, brought down to what the flows can usefully carry.

A bound loses `max_w · g` on a flow that earns `g` a watt, so a limit of 1e9 W would turn the
rounding in `g` into a gap, and no limit at all into no bound. Solvers and bounds therefore work
with narrower limits, which leave the optimum as it is.

Take any beams with their cheapest flows, and split what the wide flows carry into paths and
circles. A path starts at a surplus or at a source without limit, such as the spot market. It ends
at a need, a sale or a flow to the outside. If no path or circle earns without limit, then at no
extra cost a path

- that starts at a source without limit, and meets no need, can be dropped;
- that starts there and meets a need can take the cheapest way to that RRH;
- that starts at a surplus carries no more than that surplus.

So no wide flow has to carry more than all surpluses, and all needs with the losses on their way.
"""

import math

import numpy as np

from formulations.arrays import Bools, Floats
from formulations.errors import InputError
from formulations.problem.case import Case, least_draw_w
from formulations.problem.flows import Flows, flows_of

_MARGIN = 16  # a narrowed limit stays far from binding, so its multiplier stays near 0
_ROUNDING = 1e-13  # of the highest spot price: a gain below this is a tie


def useful_flows(case: Case) -> Flows:
    """The case's flows with finite limits, under which any beams cost what they did.

    Raises `InputError` if flows without a limit could earn without end.
    """
    if not case.flows:
        return flows_of(case)
    if "own_w" not in case._memo:
        case._memo["own_w"] = _own_size_w(case)
    # Rounded up, so that most of a frame's trials have the same limits, and share their bounds.
    _, exponent = math.frexp(case._memo["own_w"] + sum(case.ahead_w.tolist()))
    key = f"flows for 2^{exponent} W"
    if key not in case._memo:
        case._memo[key] = _narrowed(case, 2.0**exponent)
    return case._memo[key]


def useful_transmit_w(case: Case, cost: float, scale: float) -> Floats:
    """Power limits under which the optimum is as it was, given beams with this cost and scale.

    Wide flows must be able to feed full power, so huge power limits keep them huge. But at any
    prices `π_sell ≤ ν ≤ π_spot`, beams cost at least `silent + Σ ν_n P_n / amplifier_efficiency_n`.
    The prices used are those of the cheapest ways, at which wide flows earn nothing.
    """
    flows = useful_flows(case)
    wide = flows.max_w - flows.min_w > _MARGIN * (_own_size_w(case) + case.ahead_w.sum())
    wide &= flows.ends[:, 1] < case.rrhs
    ways = _cheapest_ways(flows, wide, case.price_spot, _ROUNDING * case.price_spot.max())
    if not wide.any() or ways is None or not scale:
        return case.max_transmit_w
    price = ways[0].clip(case.price_sell)
    silent = case.price_ahead @ case.ahead_w + case.price_renewable @ case.renewable_w
    silent += price @ (least_draw_w(case) - case.renewable_w - case.ahead_w) - flows.gain(price)
    with np.errstate(divide="ignore"):
        most_w = _MARGIN * (cost - silent + scale) * case.amplifier_efficiency / price
    return np.minimum(most_w, case.max_transmit_w)


def _own_size_w(case: Case) -> float:
    """The renewable supply, and roughly the consumption: as if each terminal were alone."""
    gain = (np.abs(np.vstack([case.channel, case.energy_channel])) ** 2).sum(axis=1)
    wanted_w = np.append(case.sinr * case.noise_w, case.min_harvest_w)
    radiated_w = min((wanted_w[gain > 0] / gain[gain > 0]).sum(), case.max_transmit_w.sum())
    return float(case.renewable_w.sum() + case.circuit_w.sum() + radiated_w)


def _narrowed(case: Case, size_w: float) -> Flows:
    """`size_w` is at least all renewable supply and all purchases ahead.

    Spot purchases count as one more flow, the last, whose limit is the grid cap.
    """
    flows = flows_of(case)
    width_w = np.append(flows.max_w - flows.min_w, case.grid_cap_w)
    size_w += flows.min_w.sum()
    wide = width_w > _MARGIN * size_w
    while wide[:-1].any():
        narrowest_w = width_w[wide].min()
        sent = _sent_for_a_watt(case, wide[:-1], buying=wide[-1])
        if sent is None:  # some of these limits do bind, so try without the narrowest
            if narrowest_w == np.inf:
                raise InputError(
                    "The cost has no minimum: flows with max_w = inf can get power for less than "
                    "they earn with it, as by buying at one RRH and selling at another. "
                    "Give those flows a finite max_w."
                )
            wide &= width_w / 10 > narrowest_w
            continue
        surplus_w = size_w + width_w[~wide].sum()
        needs_w = surplus_w + (case.max_transmit_w / case.amplifier_efficiency).sum()
        needs_w += case.circuit_w.sum()
        laps = _laps(flows, wide[:-1])
        most_w = _MARGIN * (laps * surplus_w + sent * needs_w)
        if most_w <= narrowest_w:
            max_w = np.where(wide[:-1], flows.min_w + most_w, flows.max_w)
            return flows._replace(max_w=max_w, widening=np.where(wide[:-1], laps, 0.0))
        wide &= width_w > most_w
    return flows


def _sent_for_a_watt(case: Case, wide: Bools, buying: bool) -> float | None:
    """The most that enters these flows for a watt that reaches an RRH by its cheapest way.

    It is 0 if the spot market is the only source without limit, and each RRH does best to buy
    for itself. None means that these flows, had they no limit, could earn without end.
    """
    flows, tie = flows_of(case), _ROUNDING * case.price_spot.max()
    source, sink = flows.ends.T
    leaving = wide & (sink == case.rrhs)
    lossless_lines = wide & ~leaving & (source < case.rrhs) & (flows.efficiency == 1)
    if _cheapest_ways(flows, lossless_lines, np.zeros(case.rrhs), tie) is None:
        return None
    spot = case.price_spot if buying else np.full(case.rrhs, np.inf)
    ways = _cheapest_ways(flows, wide & ~leaving, spot, tie)
    if ways is None:
        return None
    price, sent = ways
    pays_to_sell = price < case.price_sell - tie
    pays_to_leave = price[source[leaving]] + flows.price[leaving] < -tie
    if pays_to_sell.any() or pays_to_leave.any():
        return None
    if (price < spot).any() or (wide & (source == case.rrhs)).any():
        return float(sent.max())
    return 0.0


def _cheapest_ways(
    flows: Flows, used: Bools, price: Floats, tie: float
) -> tuple[Floats, Floats] | None:
    """The least price of a watt at each RRH, and the watts sent for it, by Bellman and Ford.

        price_sink ≤ (price_source + price_f) / efficiency_f,    with a price of 0 outside

    None if the prices never settle, which takes a circle that earns.
    """
    (source, sink), efficiency = flows.ends[used].T, flows.efficiency[used]
    price, sent = np.append(price, 0.0), np.ones(len(price) + 1)
    for _ in range(len(price) + 1):
        offer = (price[source] + flows.price[used]) / efficiency
        (better,) = (offer < price[sink] - tie).nonzero()
        if not len(better):
            return price[:-1], sent[:-1]
        better = better[np.argsort(offer[better], kind="stable")]
        best = better[np.unique(sink[better], return_index=True)[1]]
        price[sink[best]], sent[sink[best]] = offer[best], sent[source[best]] / efficiency[best]
    return None


def _laps(flows: Flows, wide: Bools) -> float:
    """How often a watt of surplus may pass one line: once, unless lines are paid to carry it.

    It may then go round until it is lost, which takes up to `1 / (1 − efficiency)` laps.
    """
    lines = wide & (flows.ends < len(flows.draw)).all(axis=1)
    if not (flows.price[lines] < 0).any():
        return 1.0
    return float(1 / (1 - flows.efficiency[lines & (flows.efficiency < 1)].max(initial=0)))
