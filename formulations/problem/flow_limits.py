"""Lower the limits on flows that are too wide to bind, to what the flows can usefully carry.

A bound loses `max_w · g` on a flow that earns `g` a watt, so a limit of 1e9 W would turn the
rounding in `g` into a gap, and no limit at all into no bound. Solvers and bounds therefore work
with narrower limits, which leave the optimum as it is. A flow is *wide* if its limit is far above
the network's own supply and consumption.

Take any beams with their cheapest flows, and split what the wide flows carry into paths and
circles. A path starts at a surplus or at a source without limit, such as the spot market. It ends
at a need, a sale or a flow to the outside. If no path or circle earns without limit, then at no
extra cost a path

- that starts at a source without limit, and meets no need, can be dropped;
- that starts there and meets a need can take the cheapest path to that RRH;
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
    """Return the case's flows with finite limits, under which any beams cost what they did.

    Raises `InputError` if flows without a limit could earn without end.
    """
    if not case.flows:
        return flows_of(case)
    if "network_size_w" not in case._memo:
        case._memo["network_size_w"] = _network_size_w(case)
    # The size is rounded up to a power of two. Most of a frame's trials then have the same limits,
    # and can share their bounds.
    _, exponent = math.frexp(case._memo["network_size_w"] + sum(case.ahead_w.tolist()))
    key = f"flows for 2^{exponent} W"
    if key not in case._memo:
        case._memo[key] = _narrow_limits(case, 2.0**exponent)
    return case._memo[key]


def useful_transmit_w(case: Case, cost: float, scale: float) -> Floats:
    """Return lower power limits that leave the optimum as it is, given beams of this cost.

    Wide flows must be able to feed full power, so huge power limits keep them huge. But at any
    prices `π_sell ≤ ν ≤ π_spot`, beams cost at least

        silent_cost + Σ ν_n P_n / amplifier_efficiency_n

    so better beams than the given ones have a bounded `P_n`. The prices used are those of the
    cheapest paths, at which wide flows earn nothing.
    """
    flows = useful_flows(case)
    wide = flows.max_w - flows.min_w > _MARGIN * (_network_size_w(case) + case.ahead_w.sum())
    wide &= flows.ends[:, 1] < case.rrhs  # only flows that end at an RRH can feed it
    paths = _cheapest_paths(flows, wide, case.price_spot, _ROUNDING * case.price_spot.max())
    if not wide.any() or paths is None or scale == 0:
        return case.max_transmit_w
    path_price, _ = paths
    price = path_price.clip(case.price_sell)
    silent_shortfall_w = least_draw_w(case) - case.renewable_w - case.ahead_w
    silent_cost = case.price_ahead @ case.ahead_w + case.price_renewable @ case.renewable_w
    silent_cost += price @ silent_shortfall_w - flows.gain(price)
    with np.errstate(divide="ignore"):
        limits_w = _MARGIN * (cost - silent_cost + scale) * case.amplifier_efficiency / price
    return np.minimum(limits_w, case.max_transmit_w)


def _network_size_w(case: Case) -> float:
    """Return the renewable supply plus the consumption, estimated without interference."""
    gain = (np.abs(np.vstack([case.channel, case.energy_channel])) ** 2).sum(axis=1)
    wanted_w = np.append(case.sinr * case.noise_w, case.min_harvest_w)
    radiated_w = min((wanted_w[gain > 0] / gain[gain > 0]).sum(), case.max_transmit_w.sum())
    return float(case.renewable_w.sum() + case.circuit_w.sum() + radiated_w)


def _narrow_limits(case: Case, size_w: float) -> Flows:
    """Lower the wide limits. `size_w` is at least all renewable supply and purchases ahead.

    Spot purchases count as one more flow, the last, whose limit is the grid cap. Each pass either
    finds a limit that suits all the wide flows, or stops treating the narrowest as wide.
    """
    flows = flows_of(case)
    width_w = np.append(flows.max_w - flows.min_w, case.grid_cap_w)
    size_w += flows.min_w.sum()
    wide = width_w > _MARGIN * size_w
    while wide[:-1].any():
        wide_flows, spot_is_wide = wide[:-1], wide[-1]
        narrowest_w = width_w[wide].min()
        sent_per_watt = _most_sent_per_watt(case, wide_flows, spot_is_wide)
        if sent_per_watt is None:  # some of these limits do bind, so try without the narrowest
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
        laps = _most_laps(flows, wide_flows)
        useful_w = _MARGIN * (laps * surplus_w + sent_per_watt * needs_w)
        if useful_w <= narrowest_w:
            max_w = np.where(wide_flows, flows.min_w + useful_w, flows.max_w)
            return flows._replace(max_w=max_w, widening=np.where(wide_flows, laps, 0.0))
        wide &= width_w > useful_w
    return flows


def _most_sent_per_watt(case: Case, wide: Bools, spot_is_wide: bool) -> float | None:
    """Return the most that enters the wide flows for a watt to reach an RRH by its cheapest path.

    It is 0 if the spot market is the only source without limit, and each RRH does best to buy
    for itself. None means that these flows, had they no limit, could earn without end.
    """
    flows = flows_of(case)
    tie = _ROUNDING * case.price_spot.max()
    source, sink = flows.ends.T
    leaving = wide & (sink == case.rrhs)
    lossless_lines = wide & ~leaving & (source < case.rrhs) & (flows.efficiency == 1)
    if _cheapest_paths(flows, lossless_lines, np.zeros(case.rrhs), tie) is None:
        return None  # a circle of lossless lines is paid to carry power
    spot = case.price_spot if spot_is_wide else np.full(case.rrhs, np.inf)
    paths = _cheapest_paths(flows, wide & ~leaving, spot, tie)
    if paths is None:
        return None
    price, sent = paths
    pays_to_sell = price < case.price_sell - tie
    pays_to_leave = price[source[leaving]] + flows.price[leaving] < -tie
    if pays_to_sell.any() or pays_to_leave.any():
        return None
    if (price < spot).any() or (wide & (source == case.rrhs)).any():
        return float(sent.max())
    return 0.0


def _cheapest_paths(
    flows: Flows, used: Bools, price: Floats, tie: float
) -> tuple[Floats, Floats] | None:
    """Return the least price of a watt at each RRH, and the watts that are sent to deliver it.

    This is the Bellman-Ford algorithm over the `used` flows. It lowers `price` until

        price_sink ≤ (price_source + price_f) / efficiency_f,    with a price of 0 outside

    It returns None if the prices never settle, which means that some circle earns money.
    """
    source, sink = flows.ends[used].T
    efficiency = flows.efficiency[used]
    price = np.append(price, 0.0)
    sent = np.ones(len(price))
    for _ in range(len(price) + 1):
        offer = (price[source] + flows.price[used]) / efficiency
        (better,) = (offer < price[sink] - tie).nonzero()
        if not len(better):
            return price[:-1], sent[:-1]
        # Take the lowest offer at each sink.
        better = better[np.argsort(offer[better], kind="stable")]
        best = better[np.unique(sink[better], return_index=True)[1]]
        price[sink[best]] = offer[best]
        sent[sink[best]] = sent[source[best]] / efficiency[best]
    return None


def _most_laps(flows: Flows, wide: Bools) -> float:
    """Return how often a watt of surplus may pass along one line.

    That is once, unless lines are paid to carry it. It may then go round until it is all lost,
    which takes up to `1 / (1 − efficiency)` laps.
    """
    lines = wide & (flows.ends < len(flows.draw)).all(axis=1)
    if not (flows.price[lines] < 0).any():
        return 1.0
    return float(1 / (1 - flows.efficiency[lines & (flows.efficiency < 1)].max(initial=0)))
