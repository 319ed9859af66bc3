"""What a frame makes of a `Charge`."""

import numpy as np
import pytest

import cran_opt as co
from tests.cran_opt.runs.rigs import with_needs

BATTERY = {
    "capacity_wh": 10,
    "initial_wh": 5,
    "charge_w": 1,
    "charge_efficiency": 0.9,
    "discharge_efficiency": 0.8,
}


def frame(charge, sell, spot, need_w):
    market = {"ahead": 50, "sell": sell, "spot": spot, "dispatch_floor": 0.5}
    overrides = {f"market__{key}": price for key, price in market.items()}
    sim = co.Simulation(with_needs([[[need_w]]], battery=BATTERY, **overrides))
    sim.commit(co.Plan(ahead_w=0))
    outcome = sim.step(charge)
    return sim.result().trials.iloc[0], outcome


@pytest.mark.parametrize("need_w", [-0.4, 0.3])
@pytest.mark.parametrize(("sell", "spot"), [(-60, -60), (-60, -20), (-60, 40), (20, 40), (40, 40)])
@pytest.mark.parametrize("value", [-90, -30, -5, 10, 30, 70])
def test_a_value_meets_the_real_prices_however_negative(value, sell, spot, need_w):
    def cost(power_w):
        net_w = need_w + power_w
        stored_w = power_w * (1 if value < 0 else 0.9 if power_w > 0 else 1 / 0.8)
        return net_w * (spot if net_w > 0 else sell) - value * stored_w

    row, outcome = frame(co.Charge(value=value), sell, spot, need_w)
    best_w = min([-1, 0, 1, -need_w], key=cost)
    assert row["charge_w"] - row["discharge_w"] == pytest.approx(best_w, abs=1e-5)
    assert row["status"] == "optimal" and row["transmit_w"] == 0
    gain_w = 0.9 * row["charge_w"] - row["discharge_w"] / 0.8
    np.testing.assert_allclose(outcome.stored_value, value * gain_w)


@pytest.mark.parametrize(
    ("value", "power_w", "price", "expected_w"),
    [
        (50, 0.3, 45, 0.3),
        (50, 0.3, 43, 1),
        (50, 0.3, 47, 0),
        (50, 0.3, 70, -1),
        (40, -0.3, 50, -0.3),
        (-20, 0, -20, 0),
        (-20, 0.3, -20, 0.3),
        (-20, -0.3, -20, -0.3),
    ],
)
def test_a_power_settles_what_a_value_leaves_even(value, power_w, price, expected_w):
    row, _ = frame(co.Charge(value=value, power_w=power_w), price, price, 0.5)
    assert row["charge_w"] - row["discharge_w"] == pytest.approx(expected_w, abs=1e-4)
    assert row["charge_w"] * row["discharge_w"] == 0
