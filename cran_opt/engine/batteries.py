"""A slot's instruction to the batteries, as flows in its frames. And the books of all flows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandit.battery import Battery, Charge, FollowNeed, break_even_prices, limits, storing_w
from cran_opt.world.world import FrameInputs
from formulations.arrays import Floats, numbers, one_each
from formulations.errors import InputError
from formulations.problem.case import Case, Flow, unchecked
from formulations.problem.flows import flows_of

SELL_SHARE = 0.8
"""For a battery to tell a surplus from a shortfall, the dispatch sell price must be under the spot
price. Where it needs to, under `self-use` or at the floor, it is at most this share of it."""

CLEAR_GAIN = 0.01
"""Given a value and a power, a frame leaves the power only to gain this share of the price."""

Pair = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Instruction:
    """A checked `Charge`. What it does not give is NaN, and with neither it follows the need."""

    value: Floats
    power_w: Floats
    """With hindsight, a row for each frame."""


def instruction(charge: Charge, rrhs: int, frames: int, hindsight: bool) -> Instruction:
    absent = np.full(rrhs, np.nan)
    if not isinstance(charge, Charge):
        raise InputError(
            f"Batteries take a cran_opt.Charge, such as Charge(value=1), not {charge!r:.60}."
        )
    if isinstance(charge, FollowNeed):
        return Instruction(absent, absent)
    if charge.value is None and charge.power_w is None:
        raise InputError("A Charge takes a value, a power_w or both. Give at least one.")
    value = power_w = absent
    if charge.value is not None:
        value = one_each("A Charge's value", charge.value, rrhs, "RRH")
    if charge.power_w is not None:
        power_w = numbers("A Charge's power_w", charge.power_w)
        if not (hindsight and power_w.shape == (frames, rrhs)):
            power_w = one_each("A Charge's power_w", power_w, rrhs, "RRH")
    return Instruction(value, power_w)


def with_batteries(
    frame: FrameInputs, battery: Battery, stored_wh: Floats, value: Floats, power_w: Floats
) -> Case:
    """A frame's case, with flows to charge and to discharge at each RRH that can."""
    case, (most_in_w, most_out_w) = frame.case, limits(battery, stored_wh)
    has_value, has_power = not np.isnan(value).any(), not np.isnan(power_w).any()
    sell, flows = case.price_sell, []
    if has_value:
        spot_is_higher = frame.expected.spot > frame.expected.sell
        sell = np.where(spot_is_higher & (frame.expected.sell != sell), _below_spot(case), sell)
        charging, discharging = break_even_prices(battery, value)
    for n in np.flatnonzero(battery.capacity_wh).tolist():
        if has_value:
            expected = frame.expected.sell[n], frame.expected.spot[n]
            dispatch = sell[n], case.price_spot[n]
            margin = CLEAR_GAIN * max(*np.abs(expected), dispatch[1]) if has_power else 0.0
            planned_w = power_w[n] if has_power else 0.0
            steps = _steps(
                (most_in_w[n], most_out_w[n]), (charging[n], discharging[n]), planned_w, margin
            )
            flows += [_flow(n, w, _on_dispatch_scale(at, expected, dispatch)) for w, at in steps]
        elif has_power:
            watts = np.clip(power_w[n], -most_out_w[n], most_in_w[n])
            flows.append(_flow(n, watts, battery.wear_price[n] if watts < 0 else 0, fixed=True))
        else:  # between the two prices, only surplus is worth storing and only shortfall covering
            sell = _below_spot(case)
            between = (sell[n] + case.price_spot[n]) / 2
            flows += [_flow(n, most_in_w[n], between), _flow(n, -most_out_w[n], between)]
    flows = [flow for flow in flows if flow.max_w > 0]
    changes = {"price_sell": numbers("price_sell", sell), "flows": (*case.flows, *flows)}
    return unchecked(vars(case) | changes)


def _below_spot(case: Case) -> Floats:
    return np.minimum(case.price_sell, SELL_SHARE * case.price_spot)


def _steps(most_w: Pair, break_even: Pair, planned_w: float, margin: float) -> list[Pair]:
    """A battery's bids: watts, positive to charge, and the price at which they break even.

    Watts within the plan are favoured by the margin, and the others held back by it. The direction
    against the plan is held back twice as far, so that doing both at once always loses.
    """
    (most_in_w, most_out_w), (charging, discharging) = most_w, break_even
    in_w, out_w = min(max(planned_w, 0), most_in_w), min(max(-planned_w, 0), most_out_w)
    steps = [
        (in_w, charging + margin),
        (most_in_w - in_w, charging - (2 * margin if out_w else margin)),
        (-out_w, discharging - margin),
        (out_w - most_out_w, discharging + (2 * margin if in_w else margin)),
    ]
    return [(watts, price) for watts, price in steps if watts]


def _on_dispatch_scale(price: float, expected: Pair, dispatch: Pair) -> float:
    """The price that lies to the dispatch (sell, spot) as this one does to the expected pair.

    The solver sees only dispatch prices, which the floor keeps above 0. A bid that is moved with
    them wins just where it would at the real prices, however negative those are.
    """
    (sell, spot), (dispatch_sell, dispatch_spot) = expected, dispatch
    if price <= sell or expected == dispatch:
        return price + (dispatch_sell - sell)
    if price >= spot:
        return price + (dispatch_spot - spot)
    return dispatch_sell + (dispatch_spot - dispatch_sell) * (price - sell) / (spot - sell)


def _flow(n: int, watts: float, price: float, fixed: bool = False) -> Flow:
    """Charging at RRH n, from 0, that breaks even at this price; or discharging, if `watts` < 0."""
    least_w = abs(watts) if fixed else 0.0
    if watts < 0:
        return Flow(None, n + 1, min_w=least_w, max_w=-watts, price=price)
    return Flow(n + 1, min_w=least_w, max_w=watts, price=-price)


class Books(NamedTuple):
    """What one trial's flows come to at each RRH."""

    charge_w: Floats
    discharge_w: Floats
    sent_w: Floats
    received_w: Floats
    stored_value: Floats
    cost: Floats
    """The wear, and what it pays for transfers: the sender's ahead price, on the watts sent."""

    @property
    def drawn_w(self) -> Floats:
        return self.charge_w - self.discharge_w + self.sent_w - self.received_w


def books(case: Case, flow_w: Floats, battery: Battery | None, value: Floats | None) -> Books:
    """In a run, a flow with one end outside is a battery's. Nothing flows in an outage.

    `value` is that of the slot's `Instruction`. With none, stored energy is worth its flow's price.
    """
    flows, rrhs = flows_of(case), case.rrhs
    (source, sink), watts = flows.ends.T, np.where(np.isnan(flow_w), 0, flow_w)
    is_line = (source < rrhs) & (sink < rrhs)
    lines_w, own_w = watts * is_line, watts * ~is_line
    sending, receiving = flows.draw > 0, flows.draw < 0
    charge_w, discharge_w = sending @ own_w, receiving @ own_w
    wear = discharge_w * (battery.wear_price if battery else 0)
    if battery is None or value is None or np.isnan(value).any():
        stored_value = wear - (sending | receiving) @ (flows.price * own_w)
    else:
        stored_value = value * storing_w(battery, charge_w, discharge_w)
    paid = case.price_ahead @ sending * lines_w
    return Books(
        charge_w=charge_w,
        discharge_w=discharge_w,
        sent_w=sending @ lines_w,
        received_w=(receiving * -flows.draw) @ lines_w,
        stored_value=stored_value,
        cost=wear + receiving @ paid - sending @ paid,
    )
