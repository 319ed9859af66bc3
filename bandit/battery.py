"""The RRHs' batteries, and what they are told before each slot. Power is at the site's side."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from formulations.arrays import Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Battery:
    """Each array has a value for each RRH. A capacity of 0 is no battery."""

    capacity_wh: Floats
    charge_w: Floats
    discharge_w: Floats
    charge_efficiency: Floats
    discharge_efficiency: Floats
    standing_loss: Floats
    """The share of the charge that is lost in an hour."""
    initial_wh: Floats
    wear_price: Floats
    """For a watt discharged for one slot."""
    slot_hours: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Charge:
    """How to run the batteries in a slot: a `value`, a `power_w` or both, for all RRHs or for each.

    Given both, a frame keeps to the power unless the value clearly calls for another.
    """

    value: ArrayLike | None = None
    """Of stored energy, as a price. Each frame then charges or discharges where that pays."""
    power_w: ArrayLike | None = None
    """Positive charges. It is cut to what the battery can do."""


class FollowNeed(Charge):
    """Store each frame's surplus and cover its shortfall, whatever the prices."""


def retention(battery: Battery) -> Floats:
    """The share of the charge that the standing loss leaves after a slot."""
    return (1 - battery.standing_loss) ** battery.slot_hours


def limits(battery: Battery, stored_wh: Floats) -> tuple[Floats, Floats]:
    """The most that each frame may charge and discharge. It is the same for all of a slot's.

    charge    ≤ min(charge_w, (capacity − kept) / (charge_efficiency · hours))
    discharge ≤ min(discharge_w, kept · discharge_efficiency / hours)
    """
    kept_wh, hours = stored_wh * retention(battery), battery.slot_hours
    room_w = (battery.capacity_wh - kept_wh) / (battery.charge_efficiency * hours)
    left_w = kept_wh * battery.discharge_efficiency / hours
    return np.minimum(battery.charge_w, room_w), np.minimum(battery.discharge_w, left_w)


def break_even_prices(battery: Battery, value: Floats) -> tuple[Floats, Floats]:
    """The price under which charging pays, and that above which discharging does.

    They are `v · charge_efficiency` and `v / discharge_efficiency + wear`. For a value below 0 the
    losses are left out, or it would pay to waste energy by doing both at once.
    """
    charging = np.minimum(value * battery.charge_efficiency, value)
    discharging = np.maximum(value / battery.discharge_efficiency, value) + battery.wear_price
    return charging, discharging


def value_to_charge_at(battery: Battery, price: Floats) -> Floats:
    """The value at which charging breaks even at this price."""
    return np.maximum(price / battery.charge_efficiency, price)


def value_to_discharge_at(battery: Battery, price: Floats) -> Floats:
    """The value at which discharging breaks even at this price."""
    earned = price - battery.wear_price
    return np.minimum(earned * battery.discharge_efficiency, earned)


def storing_w(battery: Battery, charge_w: Floats, discharge_w: Floats) -> Floats:
    """How fast these powers raise the stored energy, before the standing loss.

    charge_w · charge_efficiency − discharge_w / discharge_efficiency
    """
    return battery.charge_efficiency * charge_w - discharge_w / battery.discharge_efficiency


def stored_after(
    battery: Battery, stored_wh: Floats, charge_w: Floats, discharge_w: Floats
) -> Floats:
    """At the end of a slot with these mean powers. The clip only removes rounding."""
    gain_w = storing_w(battery, charge_w, discharge_w)
    return (stored_wh * retention(battery) + gain_w * battery.slot_hours).clip(
        0, battery.capacity_wh
    )


def power_for(battery: Battery, charge_w: Floats, discharge_w: Floats) -> Floats:
    """The one power that stores as much as charging and discharging at once would."""
    gain_w = storing_w(battery, charge_w, discharge_w)
    return gain_w * np.where(
        gain_w > 0, 1 / battery.charge_efficiency, battery.discharge_efficiency
    )
