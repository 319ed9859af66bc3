"""Settlement, dispatch prices, calibration, and series with times."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from cran_opt import InputError, Simulation, scenario
from cran_opt.scenarios.scenario import world_of


def market(settlement, **more):
    return scenario(
        "small",
        {
            "series": {"ahead": [50, 50, -10, 90], "real": [80, 20, -30, 90]},
            "market": {"settlement": settlement, "ahead": "ahead", "real_time": "real"},
            "market.unit": "EUR/MWh",
            "clock.slot_minutes": 30,
            "learning": {"slots": 4, "package_w": 10},
            **more,
        },
    )


def firsts(loaded, pick, per_watt=1.0):
    world = world_of(loaded, 0)
    slots = range(1, loaded.learning.slots + 1)
    return pytest.approx([pick(world.slot(slot).frames[0])[0] / per_watt for slot in slots])


HALF_HOUR = 0.5e-6  # MWh in a watt held for one slot


def test_two_price_settlement():
    loaded = market("two-price")
    assert firsts(loaded, lambda f: f.prices.spot, HALF_HOUR) == [80, 50, -10, 90]
    assert firsts(loaded, lambda f: f.prices.sell, HALF_HOUR) == [50, 20, -30, 90]
    assert loaded.learning.reward_unit == pytest.approx(50 * HALF_HOUR * 10 / 70)


def test_single_price_settlement():
    loaded = market("Single Price")
    assert firsts(loaded, lambda f: f.prices.spot, HALF_HOUR) == [80, 20, -30, 90]
    assert firsts(loaded, lambda f: f.prices.sell, HALF_HOUR) == [80, 20, -30, 90]
    assert loaded.learning.reward_unit == pytest.approx(50 * HALF_HOUR * 10 / 70)


def test_dispatch_prices_are_raised_to_the_floor_and_the_slot_is_marked():
    known = {"market.real_time_known": True}
    loaded = market("two-price", **known)
    assert firsts(loaded, lambda f: f.case.price_spot, HALF_HOUR) == [80, 50, 0.5, 90]
    assert firsts(loaded, lambda f: f.case.price_sell, HALF_HOUR) == [50, 20, 0.5, 90]
    assert firsts(loaded, lambda f: f.case.price_ahead, HALF_HOUR) == [50, 50, -10, 90]
    higher = world_of(market("two-price", **known, **{"market.dispatch_floor": 30}), 0)
    assert [higher.slot(slot).price_floored for slot in (1, 2, 3, 4)] == [False, True, True, False]


def test_a_dispatch_pair_changes_the_case_but_not_the_bill():
    loaded = market("two-price", **{"market.dispatch": {"spot": 7, "sell": 0}})
    assert firsts(loaded, lambda f: f.case.price_spot, HALF_HOUR) == [7] * 4
    assert firsts(loaded, lambda f: f.case.price_sell, HALF_HOUR) == [0] * 4
    assert firsts(loaded, lambda f: f.prices.spot, HALF_HOUR) == [80, 50, -10, 90]


@pytest.mark.parametrize("slots", [1, 24, 60])
def test_the_reward_unit_and_the_floor_come_from_the_first_slot_alone(slots):
    series = {"spot": [0.15] + [100] * 59, "ahead": [0.07] + [50] * 59}
    prices = {"spot": "spot", "ahead": "ahead"}
    loaded = scenario("paper", {"series": series, "market": prices, "learning.slots": slots})
    assert (loaded.learning.reward_unit, loaded.market.dispatch_floor) == (0.001, 0.0007)


def pasted(error):
    """The lines that a message gives to paste."""
    return tomllib.loads(str(error.value).split("\n", 1)[1])


def test_a_first_price_of_zero_asks_for_the_scale_and_gives_lines_that_work():
    free = {"series.ahead": [0, 50, -10, 90]}
    with pytest.raises(InputError, match="is 0 in slot 1") as error:
        market("single-price", **free)
    lines = pasted(error)
    unit = {"learning.reward_unit": lines["reward_unit"]}
    with pytest.raises(InputError, match="must be above 0") as error:
        market("single-price", **free, **unit)
    assert pasted(error) == {"dispatch_floor": lines["dispatch_floor"]}
    market("single-price", **free, **unit, **{"market.dispatch_floor": lines["dispatch_floor"]})


@pytest.mark.parametrize("settlement", ["two-price", "single-price"])
def test_under_a_settlement_rule_the_real_time_price_is_not_known_beforehand(settlement):
    loaded = market(settlement)
    assert loaded.market.real_time_known is False
    assert not Simulation(loaded).setting.real_time_known
    assert world_of(loaded, 0).slot(1).frames[0].case.price_spot == pytest.approx(50 * HALF_HOUR)
    given = scenario(loaded, {"market": {"settlement": "given", "spot": 200, "sell": -50}})
    assert Simulation(given).setting.real_time_known


def dated(values, step="h", start="2024-01-01"):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=step, tz="UTC"), float)


def test_files_are_brought_to_the_slots_and_to_the_units_of_the_scenario(tmp_path):
    dated([1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "30min").to_csv(
        tmp_path / "price.csv", header=["Price (ct/kWh)"], index_label="time"
    )
    dated([0.5] * 4 + [1] * 4 + [2] * 8, "15min", "2024-01-01 01:00").to_csv(
        tmp_path / "pv.csv", header=["Yield (kWh)"], index_label="time"
    )
    (tmp_path / "mine.toml").write_text(
        'based_on = "small"\nlearning.slots = 2\nseries.price = "price.csv"\n'
        'series.pv = { file = "pv.csv", rated = 2 }\n'
        'supply.renewable_w = ["pv", { pv = 100 }, 0]\n'
        'market = { unit = "EUR/MWh", ahead = "price", spot = 150, sell = 0 }\n'
    )
    loaded = scenario(tmp_path / "mine.toml")
    assert loaded.clock.start == pd.Timestamp("2024-01-01 01:00Z")
    assert firsts(loaded, lambda f: f.prices.ahead, 1e-6) == [35, 55]
    assert firsts(loaded, lambda f: f.case.renewable_w) == [2000, 4000]
    assert firsts(loaded, lambda f: f.case.renewable_w[1:]) == [25, 50]
    rated = scenario(loaded, {"series.pv.rated": 4})
    assert firsts(rated, lambda f: f.case.renewable_w[1:]) == [12.5, 25]
    for overrides, message in [
        ({"series.price.unit": "USD/MWh"}, "currencies"),
        ({"market": {"unit": "EUR/W", "spot": 1}, "series.price.unit": "EUR"}, "not converted"),
        ({"supply.renewable_w": "price"}, "not power or energy"),
        ({"learning.slots": 5}, "covers 4 of the 5 slots"),
    ]:
        with pytest.raises(InputError, match=message):
            scenario(loaded, overrides)


def test_a_pandas_series_can_be_given_in_place():
    loaded = scenario("small", {"supply.renewable_w": [dated(range(8)), 0, 0]})
    assert firsts(loaded, lambda f: f.case.renewable_w) == list(range(8))


@pytest.mark.parametrize(
    "given",
    [
        {"series.x": dated(range(8)).to_frame("sun")},
        {"series.x": {"values": dated(range(8))}},
        {"series.x": {"values": dated(range(8)).to_frame(), "unit": "W"}},
        {"series.x.values": dated(range(8))},
        {"series": {"x": {"file": dated(range(8)).to_frame()}}},
        {"series.x": {"values": pd.Series(range(8))}},
    ],
)
def test_pandas_objects_are_taken_in_the_forms_that_people_try(given):
    loaded = scenario("small", {**given, "supply.renewable_w": "x"})
    assert firsts(loaded, lambda f: f.case.renewable_w) == list(range(8))


def test_a_dataframe_of_several_columns_is_told_to_choose_one():
    table = pd.DataFrame({"sun": dated(range(8)), "wind": 1.0})
    with pytest.raises(InputError, match=r"series\.x is a DataFrame with 2 columns \('sun', 'wind"):
        scenario("small", {"series.x": table})


@pytest.mark.parametrize("sun", [dated([0, 2, 4, 8.5] * 2), [0, 2, 4, 8.5] * 2])
@pytest.mark.parametrize(
    "use", [{"sun": 17}, {"distribution": "uniform", "low": 17, "high": 17, "profile": "sun"}]
)
def test_a_rating_is_asked_for_with_a_line_to_paste(sun, use):
    given = {"series.sun": sun, "supply.renewable_w": use}
    with pytest.raises(InputError, match="sun needs its rating") as error:
        scenario("small", given)
    entry = {"values" if isinstance(sun, list) else "file": sun, **pasted(error)}
    loaded = scenario("small", {**given, "series.sun": entry})
    assert firsts(loaded, lambda f: f.case.renewable_w) == [0, 4, 8, 17] * 2


def test_filled_values_within_the_run_are_counted():
    gappy = dated([1, np.nan, 3, 4, 5, np.nan, 7]).dropna()
    given = {"supply.renewable_w": "x", "learning.slots": 4}
    loaded = scenario("small", {**given, "series.x": {"file": gappy, "gaps": "interpolate"}})
    assert firsts(loaded, lambda f: f.case.renewable_w) == [1, 2, 3, 4]
    assert loaded.filled == {"x": 1}
    with pytest.raises(InputError, match=r"series\.x.*01:00"):
        scenario("small", {**given, "series.x": gappy})


def test_a_start_between_steps_is_not_guessed():
    series = {"a": dated(range(30)), "b": dated(range(30), start="2024-01-01 00:11")}
    with pytest.raises(InputError, match=r"Set clock\.start"):
        scenario("small", {"series": series})
