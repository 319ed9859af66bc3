"""The cheapest flows for given beams. That is a linear program, where any is needed."""

import numpy as np

from formulations.arrays import Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.flow_limits import useful_flows
from formulations.problem.flows import Flows, flows_of

NO_FLOWS = np.zeros(0)
_TIE = 1e-8  # of the dearest spot price, on each watt: nothing flows or radiates because it is free
_DUST = 1e-7  # of the consumption


def settled(case: Case, transmit_w: Floats, offered_w: Floats | None) -> Floats:
    """The flows to report with these beams: a solver's own if it gave any, or else the cheapest.

    An interior-point solver ends in the middle of all the optima, and so sends power round in
    circles where that is free. Those are cancelled, or else the flows are chosen again.
    """
    if not case.flows:
        return NO_FLOWS
    flows, size_w = flows_of(case), supply.consumption(case, transmit_w).sum()
    widest_w = useful_flows(case).max_w.max()  # which also refuses a cost with no minimum
    if offered_w is not None and size_w:
        flow_w = _netted(case, offered_w.clip(flows.min_w, flows.max_w))
        dust_w = _DUST * size_w / len(flow_w)
        flow_w = np.where(flows.max_w - flow_w < dust_w, flows.max_w, flow_w)
        # Last, so that a flow that was netted away stays so, however narrow its limits.
        flow_w = np.where(flow_w - flows.min_w < dust_w, flows.min_w, flow_w)
        trading = np.abs(supply.net_need(case, transmit_w, flow_w) - case.ahead_w) > _DUST * size_w
        if not _has_circle(flows, flow_w, trading.tolist()):
            return flow_w
    if not np.isfinite(size_w):
        return flows.min_w
    unit_w = size_w or widest_w or 1.0
    found = cheapest(case, transmit_w, unit_w)
    if found is None:  # no flows keep to the cap, so these come nearest, for the audit to judge
        found = cheapest(case, transmit_w, unit_w, least_draw=True)
    return flows.min_w if found is None else found[1]


def _netted(case: Case, flow_w: Floats) -> Floats:
    """Less what two flows undo of each other at no gain, such as a lossless battery's."""
    watts, going = flow_w.tolist(), {}
    for f, flow in enumerate(case.flows):
        going[flow.source, flow.sink] = f
        if (g := going.get((flow.sink, flow.source))) is not None:
            back = case.flows[g]
            if flow.efficiency == back.efficiency == 1 and flow.price + back.price >= 0:
                both_w = min(watts[f] - flow.min_w, watts[g] - back.min_w)
                watts[f], watts[g] = watts[f] - both_w, watts[g] - both_w
    return np.array(watts)


def _has_circle(flows: Flows, flow_w: Floats, trading: list[bool]) -> bool:
    """Among the flows between their limits. An RRH that trades is joined to the outside."""
    outside = len(trading)
    part = [outside if trades else n for n, trades in enumerate([*trading, True])]
    for source, sink in flows.ends[(flows.min_w < flow_w) & (flow_w < flows.max_w)].tolist():
        one, other = part[source], part[sink]
        if one == other:
            return True
        part = [one if each == other else each for each in part]
    return False


def cheapest(
    case: Case,
    transmit_w: Floats,
    unit_w: float,
    watts: Floats | None = None,
    rows: tuple[Floats, Floats] | None = None,
    least_draw: bool = False,
) -> tuple[Floats, Floats] | None:
    """The cheapest `p ≥ 0` and flows `x`, or None if there are none.

        minimise  π_sell · d + (π_spot − π_sell) · s + price · x,    with s ≥ 0, s ≥ d

    The shortfall `d` is that of radiating `transmit_w + watts · p`, and `p` must keep `rows`,
    which is `(A, b)` for `A p ≤ b`. `least_draw` minimises `Σ s` instead, and has no grid cap.
    """
    from scipy.optimize import linprog

    flows, rrhs = flows_of(case), case.rrhs
    watts = np.zeros((rrhs, 0)) if watts is None else watts
    drawn = np.c_[watts / case.amplifier_efficiency[:, None], flows.draw]
    count, first_spot = watts.shape[1], drawn.shape[1]
    blocks = [
        (np.c_[drawn, -np.eye(rrhs)], (case.ahead_w - supply.need(case, transmit_w)) / unit_w)
    ]
    if rows is not None:
        blocks.append((np.pad(rows[0] * unit_w, [(0, 0), (0, len(flows.price) + rrhs)]), rows[1]))
    spot = np.r_[np.zeros(first_spot), np.ones(rrhs)]
    if case.grid_cap_w < np.inf and not least_draw:
        blocks.append((spot[None], np.array([case.grid_cap_w - case.ahead_w.sum()]) / unit_w))
    each = case.price_sell @ drawn + np.r_[np.zeros(count), flows.price]
    prices = np.r_[each, case.price_spot - case.price_sell] / case.price_spot.max()
    limits = np.tile([0, np.inf], (len(spot), 1))
    limits[count:first_spot] = np.c_[flows.min_w, flows.max_w] / unit_w
    found = linprog(
        (spot if least_draw else prices) + _TIE * (1 - spot),
        *map(np.concatenate, zip(*blocks, strict=True)),
        bounds=limits,
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if not found.success:
        return None
    powers, flow_w, _ = np.split(found.x * unit_w, [count, first_spot])
    return powers.clip(0), flow_w.clip(flows.min_w, flows.max_w)
