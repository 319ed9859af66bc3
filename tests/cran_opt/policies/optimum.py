"""One site with a steady need, and the best that its battery can do, worked out independently."""

import numpy as np
from scipy.optimize import milp

from tests.cran_opt.runs.rigs import with_needs

NEED_W = 0.5


def site(ahead, real_time, battery, *, settlement="single-price", known=True, minutes=60, **more):
    """Prices are for each slot, in money for a watt-hour."""
    market = {
        "settlement": settlement,
        "ahead": "ahead",
        "real_time": "real_time",
        "unit": "EUR/Wh",
        "real_time_known": known,
        "dispatch_floor": 0.5,
    }
    settings = {
        "series__ahead": {"values": np.asarray(ahead, float).tolist()},
        "series__real_time": {"values": np.asarray(real_time, float).tolist()},
        "market": market,
        "battery": battery,
        "clock": {"start": "2025-06-02T00:00:00Z", "slot_minutes": minutes},
        "network__grid_cap_w": np.inf,
        "learning__reward_unit": 0.01,
    }
    return with_needs([[[NEED_W]]] * len(ahead), **settings | more)


def least_bill(spot, sell, battery, hours, start_wh=0.0):
    """With nothing bought ahead, by an integer program: no slot both charges and discharges."""
    spot, sell, slots = np.asarray(spot, float), np.asarray(sell, float), len(spot)
    gain, loss = battery.get("charge_efficiency", 1), 1 / battery.get("discharge_efficiency", 1)
    most_in, most_out = battery["charge_w"], battery.get("discharge_w", battery["charge_w"])
    kept, wear = (1 - battery.get("standing_loss", 0)) ** hours, battery.get("wear_price", 0)
    one, none, each = np.eye(slots), np.zeros((slots, slots)), np.ones(slots)
    first = np.r_[kept * start_wh, np.zeros(slots - 1)]
    rows = [  # charge, discharge, bought, sold, stored, charges
        ([-one, one, one, -one, none, none], NEED_W * each, NEED_W * each),
        (
            [
                -gain * hours * one,
                loss * hours * one,
                none,
                none,
                one - kept * np.eye(slots, k=-1),
                none,
            ],
            first,
            first,
        ),
        ([one, none, none, none, none, -most_in * one], -np.inf * each, 0 * each),
        ([none, one, none, none, none, most_out * one], -np.inf * each, most_out * each),
    ]
    found = milp(
        hours * np.r_[0 * each, wear * each, spot, -sell, 0 * each, 0 * each],
        integrality=np.r_[np.zeros(5 * slots), sell < 0],  # elsewhere doing both cannot pay
        bounds=(0, np.repeat([most_in, most_out, 1e3, 1e3, battery["capacity_wh"], 1], slots)),
        constraints=[(np.hstack(blocks), low, high) for blocks, low, high in rows],
        options={"mip_rel_gap": 1e-4},
    )
    assert found.success
    return found.fun


def earnings(result, battery, first_slot=1):
    """What the battery earned from a slot on, and the most that it could from that charge."""
    hours = result.scenario.clock.slot_minutes / 60
    rows = result.trials.query(f"paid and slot >= {first_slot}")
    spot, sell = rows["price_spot"].to_numpy() / hours, rows["price_sell"].to_numpy() / hours
    start_wh = np.r_[0, result.batteries["stored_wh"]][first_slot - 1]
    idle = NEED_W * hours * spot.sum()
    return idle - rows["cost"].sum(), idle - least_bill(spot, sell, battery, hours, start_wh)
