"""A slot's instruction to the batteries, as flows in its frames. And the books of all flows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandit.battery import Battery, Charge, FollowNeed, limits
from formulations.arrays import Floats, numbers, one_each
from formulations.errors import InputError
from formulations.problem.case import Case, Flow, unchecked
from formulations.problem.flows import flows_of

SELF_USE_SELL = 0.8
"""For `self-use`, the sell price that chooses the beams is at most this share of the spot price."""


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
    if (charge.value is None) == (charge.power_w is None):
        raise InputError("A Charge takes either value or power_w. Give exactly one.")
    if charge.value is not None:
        return Instruction(one_each("A Charge's value", charge.value, rrhs, "RRH"), absent)
    power_w = numbers("A Charge's power_w", charge.power_w)
    if not (hindsight and power_w.shape == (frames, rrhs)):
        power_w = one_each("A Charge's power_w", power_w, rrhs, "RRH")
    return Instruction(absent, power_w)


def with_batteries(
    case: Case, battery: Battery, stored_wh: Floats, value: Floats, power_w: Floats
) -> Case:
    """A frame's case, with a flow to charge and one to discharge at each RRH that can."""
    most_in_w, most_out_w = limits(battery, stored_wh)
    least_in_w = least_out_w = np.zeros(case.rrhs)
    changes = {}
    if not np.isnan(value).any():
        price_in = -value * battery.charge_efficiency
        price_out = value / battery.discharge_efficiency + battery.wear_price
        most_in_w = most_in_w * (value >= 0)  # or losing energy by doing both at once would pay
    elif not np.isnan(power_w).any():
        least_in_w = most_in_w = power_w.clip(0, most_in_w)
        least_out_w = most_out_w = (-power_w).clip(0, most_out_w)
        price_in, price_out = np.zeros(case.rrhs), battery.wear_price
    else:  # between the two prices, only surplus is worth storing and only shortfall covering
        sell = np.minimum(case.price_sell, SELF_USE_SELL * case.price_spot)
        changes["price_sell"], price_out = numbers("price_sell", sell), (sell + case.price_spot) / 2
        price_in = -price_out
    flows = []
    for n in range(case.rrhs):
        if most_in_w[n] > 0:
            flows.append(Flow(n + 1, min_w=least_in_w[n], max_w=most_in_w[n], price=price_in[n]))
        if most_out_w[n] > 0:
            flows.append(
                Flow(None, n + 1, min_w=least_out_w[n], max_w=most_out_w[n], price=price_out[n])
            )
    return unchecked(vars(case) | changes | {"flows": (*case.flows, *flows)})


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


def books(case: Case, flow_w: Floats, battery: Battery | None) -> Books:
    """In a run, a flow with one end outside is a battery's. Nothing flows in an outage."""
    flows, rrhs = flows_of(case), case.rrhs
    (source, sink), watts = flows.ends.T, np.where(np.isnan(flow_w), 0, flow_w)
    is_line = (source < rrhs) & (sink < rrhs)
    lines_w, own_w = watts * is_line, watts * ~is_line
    sending, receiving = flows.draw > 0, flows.draw < 0
    discharge_w = receiving @ own_w
    wear = discharge_w * (battery.wear_price if battery else 0)
    paid = case.price_ahead @ sending * lines_w
    return Books(
        charge_w=sending @ own_w,
        discharge_w=discharge_w,
        sent_w=sending @ lines_w,
        received_w=(receiving * -flows.draw) @ lines_w,
        stored_value=wear - (sending | receiving) @ (flows.price * own_w),
        cost=wear + receiving @ paid - sending @ paid,
    )
