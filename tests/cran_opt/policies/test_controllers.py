"""What `threshold` and `planner` earn, beside an optimum that is worked out independently."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from tests.cran_opt.policies.optimum import earnings, site
from tests.helpers import DATA, shared_data

LOSSY = {"charge_w": 1, "charge_efficiency": 0.9, "discharge_efficiency": 0.9}


def third_day(name, policy, known):
    """Its bill in millionths of a euro, and each hour's price in EUR/MWh and battery power."""
    overrides = {"market.real_time_known": known, "learning.slots": 78}
    scenario = co.scenario(DATA / "faults" / f"{name}.toml", overrides)
    rows = co.run(scenario, policy, links="all", workers=1).trials.query("49 <= slot <= 72")
    assert rows["transmit_w"].max() < 1e-3
    power_w = rows["charge_w"] - rows["discharge_w"]
    return 1e6 * rows["cost"].sum(), (1e6 * rows["price_spot"]).round(), power_w


@pytest.mark.parametrize("known", [True, False])
def test_threshold_gains_on_a_sunny_day_and_never_sells_below_zero(known):
    bill, price, power_w = third_day("threshold-seesaw", "none", known)
    assert bill < 11_200 - 0.1 * (11_200 - 6_442)
    assert (power_w[price < 0] >= 0).all()


@pytest.mark.parametrize("known", [True, False])
def test_the_planner_charges_at_the_most_negative_prices(known):
    bill, price, power_w = third_day("planner-negative", "planner", known)
    assert bill == pytest.approx(6_442, abs=1)
    np.testing.assert_allclose(power_w[price <= -60], 10, atol=1e-3)


@pytest.mark.parametrize("known", [True, False])
def test_the_planner_keeps_a_full_battery_through_the_lowest_price(known):
    bill, price, power_w = third_day("planner-seesaw", "planner", known)
    assert bill == pytest.approx(12_686, abs=1)
    assert (power_w[price == 25] >= 0).all()


def repeating(seed, controller, own_real_time):
    """Five equal days of random prices, a random battery and a random market."""
    rng = np.random.default_rng(seed)

    def one_of(*values):
        return values[rng.integers(len(values))]

    def day():
        hours = np.arange(slots) / slots
        wave = 60 + 40 * np.sin(2 * np.pi * one_of(1, 2) * hours + rng.uniform(0, 6))
        steps = 10 * rng.integers(0, 15, 6)[(6 * hours).astype(int)]
        return one_of(wave + rng.normal(0, 10, slots), steps) - one_of(0, 60)

    minutes = one_of(90, 120, 180)
    slots = 1440 // minutes
    ahead = day()
    real_time = day() if own_real_time else ahead
    battery = {
        "capacity_wh": one_of(1, 2.5, 4, 12),
        "charge_w": 1,
        "discharge_w": one_of(1, 0.6),
        "charge_efficiency": one_of(1, 0.9, 0.8),
        "discharge_efficiency": one_of(1, 0.9),
        "wear_price": one_of(0, 5),
        "standing_loss": one_of(0, 0.005),
        "controller": controller,
    }
    market = {"settlement": one_of("single-price", "two-price"), "known": bool(seed % 2)}
    more = {"minutes": minutes, "network__grid_cap_w": one_of(np.inf, 90)}
    scenario = site(np.tile(ahead, 5), np.tile(real_time, 5), battery, **market, **more)
    return earnings(co.run(scenario, "none", workers=1), battery, first_slot=slots + 1)


@pytest.mark.parametrize("seed", range(12))
def test_the_planner_earns_nearly_all_on_a_day_that_repeats(seed):
    earned, best = repeating(seed, "planner", own_real_time=seed % 3 == 0)
    assert 0.99 * best <= earned <= 1.001 * best


@pytest.mark.parametrize("seed", range(12))
def test_threshold_earns_a_tenth_on_a_day_that_repeats(seed):
    earned, best = repeating(seed, "threshold", own_real_time=False)
    assert earned >= 0.1 * best


@pytest.mark.parametrize("known", [True, False])
def test_the_planner_takes_turns_where_a_long_negative_price_pays_for_the_losses(known):
    prices = np.tile([40] * 4 + [-100] * 6 + [60] * 2, 3)
    battery = LOSSY | {"capacity_wh": 2, "charge_efficiency": 0.7, "controller": "planner"}
    result = co.run(site(prices, prices, battery, known=known, minutes=120), "none", workers=1)
    earned, best = earnings(result, battery, first_slot=13)
    assert earned >= 0.99 * best
    assert result.trials.query("price_spot < 0")["discharge_w"].any()


@pytest.mark.parametrize("controller", ["threshold", "planner"])
def test_a_spread_that_cannot_pay_for_the_losses_moves_nothing(controller):
    prices = np.tile([50, 55], 15)
    battery = LOSSY | {"capacity_wh": 2, "controller": controller}
    result = co.run(site(prices, prices, battery, minutes=120), "none", workers=1)
    assert not result.batteries["stored_wh"].any()


@pytest.mark.parametrize(("hours", "known"), [(1, True), (2, False), (4, True)])
def test_threshold_earns_a_tenth_on_a_danish_january(hours, known):
    file = shared_data() / "energinet_elspot_dk1.csv"
    table = pd.read_csv(file, sep=";", decimal=",", parse_dates=["HourUTC"]).sort_values("HourUTC")
    prices = table.query("HourUTC >= '2025-01-06'")["SpotPriceEUR"].iloc[: 28 * 24]
    battery = LOSSY | {"capacity_wh": hours}
    earned, best = earnings(co.run(site(prices, prices, battery, known=known), "none"), battery)
    assert earned >= 0.1 * best
