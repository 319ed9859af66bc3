"""The clairvoyant's plan for a whole run, and the size of what hindsight keeps."""

import numpy as np
import pytest

import cran_opt as co
from formulations import memory
from tests.cran_opt.policies.optimum import earnings, site
from tests.cran_opt.runs.rigs import small, with_needs


def note(result):
    return result.info["hindsight"]["note"]


def test_the_plan_and_its_bound_weigh_the_served_frames_as_the_bill_does():
    """Slot 2 serves one frame of two. The battery has 0.2 Wh for it, and no more."""
    scenario = with_needs(
        [[[0.0], [0.0]], [[0.3], [0.3]]],
        terminals__information=1,
        terminals__sinr_db=lambda slot, frame: 100 if (slot, frame) == (2, 2) else -100,
        battery={"capacity_wh": 0.2, "charge_w": 1},
        market__ahead=lambda slot: [0.06, 0.14][slot - 1],
    )
    result = co.run(scenario, "clairvoyant", links="all", workers=1)
    assert result.slots["outages"].tolist() == [0, 1]
    np.testing.assert_allclose(result.batteries["stored_wh"], [0.2, 0], atol=1e-6)
    bill = 0.2 * 0.06 + 0.1 * 0.14
    assert result.slots["cost"].sum() == pytest.approx(bill, abs=1e-6)
    assert 2 * note(result)["lower_bound"] == pytest.approx(bill, abs=1e-5)


def test_a_frame_that_nothing_can_serve_takes_no_charge_from_one_that_can_be():
    scenario = with_needs(
        [[[1.0]], [[0.7]], [[1.0]]],
        battery={"capacity_wh": 0.3, "charge_w": 0.3, "initial_wh": 0.3},
        network__grid_cap_w=0.5,
    )
    result = co.run(scenario, "clairvoyant", workers=1)
    assert result.slots["outages"].tolist() == [1, 0, 1]
    assert note(result)["gap"] < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_no_controller_has_fewer_outages_than_the_clairvoyant(seed):
    scenario = with_needs(
        np.random.default_rng(seed).uniform(-0.2, 1, (10, 2, 1)),
        battery={"capacity_wh": 0.3, "charge_w": 0.2, "charge_efficiency": 0.9},
        network__grid_cap_w=0.5,
    )
    ideal = co.run(scenario, "clairvoyant", workers=1)
    assert note(ideal)["gap"] is not None
    for controller in ("self-use", "threshold", "planner"):
        played = co.run(
            co.scenario(scenario, {"battery.controller": controller}), "none", workers=1
        )
        assert 0 < ideal.slots["outages"].sum() <= played.slots["outages"].sum()


@pytest.mark.parametrize("seed", range(4))
def test_at_negative_prices_the_clairvoyant_earns_what_an_integer_program_does(seed):
    prices = np.repeat(10.0 * np.random.default_rng(seed).integers(-10, 6, 5), 4)
    battery = {"capacity_wh": 2, "charge_w": 1, "charge_efficiency": 0.7}
    result = co.run(site(prices, prices, battery), "clairvoyant", workers=1)
    earned, best = earnings(result, battery)
    assert earned == pytest.approx(best, rel=1e-3)


def test_the_plan_buys_nothing_to_lose_on_the_lines():
    market = {"settlement": "two-price", "ahead": -0.1, "real_time": -0.3, "real_time_known": True}
    scenario = with_needs(
        [[[0.3, 0.3]]],
        market=market,
        battery={"capacity_wh": 0, "charge_w": 0},
        sharing={"max_w": np.inf, "efficiency": 0.8},
    )
    result = co.run(scenario, "clairvoyant", workers=1)
    assert result.slots["cost"][0] == pytest.approx(-0.06)


@pytest.mark.parametrize(
    ("policy", "controller"),
    [("planner", "threshold"), ("clairvoyant", "threshold")]
    + [("none", controller) for controller in ("self-use", "threshold", "planner")],
)
def test_limits_that_cannot_bind_change_nothing(policy, controller):
    def played(limit_w):
        overrides = {
            "battery": {"capacity_wh": 4, "charge_w": limit_w, "charge_efficiency": 0.9},
            "battery.controller": controller,
            "sharing": {"max_w": limit_w, "efficiency": 0.9},
            "market.gate_closure": "12:00",
            "clock.slot_minutes": 180,
            "learning": {"slots": 16, "frames": 1},
        }
        result = co.run(co.scenario("daily", overrides), policy, links="all", workers=1)
        assert (result.trials["status"] == "optimal").all()
        assert policy != "clairvoyant" or note(result)["gap"] < 1e-3
        return result.slots["cost"].sum()

    assert [played(1e9), played(np.inf)] == pytest.approx([played(50)] * 2, rel=1e-4)


def test_a_capacity_that_is_never_reached_changes_nothing():
    def bill(capacity_wh):
        overrides = {
            "battery": {"capacity_wh": capacity_wh, "charge_w": 1},
            "market.gate_closure": "12:00",
            "clock.slot_minutes": 180,
            "learning": {"slots": 16, "frames": 1},
        }
        result = co.run(co.scenario("daily", overrides), "planner", links="all", workers=1)
        return result.slots["cost"].sum()

    assert bill(1e9) == pytest.approx(bill(100), rel=1e-4)


def test_policies_are_told_the_limits_that_the_capacity_allows():
    battery = {"capacity_wh": [4, 0, 1], "charge_w": np.inf, "discharge_efficiency": 0.5}
    scenario = small(battery=battery, clock__slot_minutes=30, learning__slots=1)
    told = co.run(scenario, "none", links="all", workers=1).learner.setting.battery
    assert (told.charge_w.tolist(), told.discharge_w.tolist()) == ([8, 0, 2], [4, 0, 1])


def test_lines_without_a_limit_between_unlike_markets_are_refused():
    scenario = with_needs(
        [[[0.3, 0.3]]],
        market={"spot": [0.15, 0.3], "sell": [0.05, 0.2], "ahead": [0.07, 0.25]},
        battery={"capacity_wh": 1, "charge_w": 1},
        sharing={"max_w": np.inf},
        network__grid_cap_w=np.inf,
    )
    with pytest.raises(co.InputError, match=r"sharing\.max_w a finite value"):
        co.run(scenario, "clairvoyant", workers=1)


@pytest.mark.parametrize(
    ("policy", "overrides"),
    [
        ("clairvoyant", {"battery": {"capacity_wh": 4, "charge_w": 1}, "sharing": {"max_w": 1}}),
        ("best-fixed", {"learning__frames": 1000}),
    ],
)
def test_hindsight_that_cannot_fit_is_refused_with_its_size(policy, overrides, monkeypatch):
    monkeypatch.setattr(memory, "bytes_free", lambda: 2e9)
    sizes = {"network__rrhs": 128, "supply__renewable_w": 1, "learning__slots": 90}
    with pytest.raises(co.InputError, match=r"would take [\d.]+ GB.*learning\.slots"):
        co.run(small(**sizes | overrides), policy, links="all", workers=1)
