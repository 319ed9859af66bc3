"""Choose the cheapest flows for given beams, by a linear program where one is needed."""

from typing import NamedTuple

import numpy as np

from formulations.arrays import Floats
from formulations.problem import supply
from formulations.problem.case import Case
from formulations.problem.flow_limits import useful_flows
from formulations.problem.flows import Flows, flows_of

NO_FLOWS = np.zeros(0)
# Each watt costs this share of the highest spot price, so that nothing flows just for being free.
_TIE_BREAK = 1e-8
_NEGLIGIBLE = 1e-7  # of the total consumption


def settled(case: Case, transmit_w: Floats, offered_w: Floats | None) -> Floats:
    """Return the flows to report with these beams: the solver's `offered_w`, or else the cheapest.

    An interior-point solver ends in the middle of all the optima, and so sends power round in
    circles where that is free. Those circles are cancelled, or else the flows are chosen again.
    """
    if not case.flows:
        return NO_FLOWS
    flows = flows_of(case)
    consumed_w = supply.consumption(case, transmit_w).sum()
    widest_w = useful_flows(case).max_w.max()  # this also refuses a cost with no minimum

    if offered_w is not None and consumed_w != 0:
        negligible_w = _NEGLIGIBLE * consumed_w
        flow_w = _cancel_opposite_flows(case, offered_w.clip(flows.min_w, flows.max_w))
        flow_w = _snap_to_limits(flows, flow_w, negligible_w / len(flow_w))
        traded_w = np.abs(supply.net_need(case, transmit_w, flow_w) - case.ahead_w)
        if not _has_circle(flows, flow_w, (traded_w > negligible_w).tolist()):
            return flow_w
    if not np.isfinite(consumed_w):
        return flows.min_w

    if consumed_w > 0:
        unit_w = consumed_w
    elif widest_w > 0:
        unit_w = widest_w
    else:
        unit_w = 1.0
    dispatch = cheapest_dispatch(case, transmit_w, unit_w)
    if dispatch is None:  # no flows keep to the grid cap, so the audit gets the closest to judge
        dispatch = cheapest_dispatch(case, transmit_w, unit_w, least_draw=True)
    return flows.min_w if dispatch is None else dispatch.flow_w


def _cancel_opposite_flows(case: Case, flow_w: Floats) -> Floats:
    """Lower two opposite flows that undo each other at no gain, such as a lossless battery's."""
    watts = flow_w.tolist()
    index_by_ends = {}
    for index, flow in enumerate(case.flows):
        index_by_ends[flow.source, flow.sink] = index
        back_index = index_by_ends.get((flow.sink, flow.source))
        if back_index is None:
            continue
        back = case.flows[back_index]
        if flow.efficiency == back.efficiency == 1 and flow.price + back.price >= 0:
            common_w = min(watts[index] - flow.min_w, watts[back_index] - back.min_w)
            watts[index] -= common_w
            watts[back_index] -= common_w
    return np.array(watts)


def _snap_to_limits(flows: Flows, flow_w: Floats, within_w: float) -> Floats:
    """Put each flow that is this close to a limit on that limit."""
    flow_w = np.where(flows.max_w - flow_w < within_w, flows.max_w, flow_w)
    # The lower limit comes last, so that a cancelled flow stays so, however narrow its limits are.
    return np.where(flow_w - flows.min_w < within_w, flows.min_w, flow_w)


def _has_circle(flows: Flows, flow_w: Floats, trades: list[bool]) -> bool:
    """Whether the flows that are strictly between their limits form a circle.

    An RRH that `trades` in real time counts as connected to the outside. Each flow joins two
    connected components, and closes a circle if they are already the same one.
    """
    outside = len(trades)
    component = [outside if trades[n] else n for n in range(outside)] + [outside]
    between_limits = (flows.min_w < flow_w) & (flow_w < flows.max_w)
    for source, sink in flows.ends[between_limits].tolist():
        one, other = component[source], component[sink]
        if one == other:
            return True
        component = [one if label == other else label for label in component]
    return False


class FlowsAndPowers(NamedTuple):
    """The solution of `cheapest_dispatch`."""

    extra_w: Floats
    """The extra beam powers `p`."""
    flow_w: Floats
    """The flows `x`."""


def cheapest_dispatch(
    case: Case,
    transmit_w: Floats,
    unit_w: float,
    rrh_shares: Floats | None = None,
    limits: tuple[Floats, Floats] | None = None,
    least_draw: bool = False,
) -> FlowsAndPowers | None:
    """Find the cheapest flows `x` and extra beam powers `p ≥ 0`. Return None if none are feasible.

        minimise  π_sell · d + (π_spot − π_sell) · s + price · x,    with s ≥ 0, s ≥ d

    `d` is each RRH's shortfall, and `s` what it buys in real time, within the grid cap.

    Args:
        unit_w: A typical power. The program's variables are in this unit.
        rrh_shares: The RRHs radiate `transmit_w + rrh_shares · p`. Without it there is no `p`.
        limits: `(A, b)`, for the constraints `A p ≤ b`.
        least_draw: Minimise `Σ s` instead, and leave the grid cap out.
    """
    from scipy.optimize import linprog

    flows, rrhs = flows_of(case), case.rrhs
    if rrh_shares is None:
        rrh_shares = np.zeros((rrhs, 0))
    # The variables are p, x and s, in that order.
    first_flow = rrh_shares.shape[1]
    first_spot = first_flow + len(flows.price)
    is_spot = np.concatenate([np.zeros(first_spot), np.ones(rrhs)])
    draw = np.hstack([rrh_shares / case.amplifier_efficiency[:, None], flows.draw])

    left_sides = [np.hstack([draw, -np.eye(rrhs)])]  # d ≤ s
    right_sides = [(case.ahead_w - supply.need(case, transmit_w)) / unit_w]
    if limits is not None:
        matrix, bound = limits
        left_sides.append(np.pad(matrix * unit_w, [(0, 0), (0, len(flows.price) + rrhs)]))
        right_sides.append(bound)
    if case.grid_cap_w < np.inf and not least_draw:
        left_sides.append(is_spot[None])
        right_sides.append(np.array([case.grid_cap_w - case.ahead_w.sum()]) / unit_w)
    ranges = np.tile([0, np.inf], (len(is_spot), 1))
    ranges[first_flow:first_spot] = np.column_stack([flows.min_w, flows.max_w]) / unit_w

    if least_draw:
        prices = is_spot
    else:
        own_prices = np.concatenate([np.zeros(first_flow), flows.price])
        spread = case.price_spot - case.price_sell
        prices = np.append(case.price_sell @ draw + own_prices, spread) / case.price_spot.max()
    result = linprog(
        prices + _TIE_BREAK * (1 - is_spot),
        np.concatenate(left_sides),
        np.concatenate(right_sides),
        bounds=ranges,
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if not result.success:
        return None
    extra_w, flow_w, _ = np.split(result.x * unit_w, [first_flow, first_spot])
    return FlowsAndPowers(extra_w.clip(0), flow_w.clip(flows.min_w, flows.max_w))
