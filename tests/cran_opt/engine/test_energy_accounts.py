"""Batteries and lines keep their accounts, under every policy and controller."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cran_opt as co
from cran_opt.catalogue import BUILT_IN
from tests.cran_opt.runs.rigs import Wrapped, assert_same_tables, raising, small, with_needs

BATTERY = {
    "capacity_wh": [2, 0, 0.5],
    "charge_w": 0.6,
    "charge_efficiency": 0.9,
    "initial_wh": [1, 0, 0],
}
TABLES = ("trials", "arms", "slots", "batteries")
POLICIES = [name for name in BUILT_IN if name not in ("fixed", "best-fixed", "clairvoyant")]
CONTROLLERS = ["self-use", "threshold", "planner"]


def one_price(prices, battery, need_w=0.0):
    market = {"settlement": "single-price", "ahead": "p", "real_time": "p", "unit": "EUR/Wh"}
    return with_needs(
        [[[need_w]]] * len(prices), series__p={"values": prices}, market=market, battery=battery
    )


def check_accounts(result):
    table, minutes = result.scenario.battery, result.scenario.clock.slot_minutes
    rows, hours = result.trials.query("status == 'optimal'"), minutes / 60
    each = {
        key: np.broadcast_to(value, 3) for key, value in dict(table).items() if value is not None
    }
    sent_w, received_w = (rows.get(name, 0 * rows["cost"]) for name in ("sent_w", "received_w"))
    taken_w = rows["need_w"] + rows["charge_w"] + sent_w + rows["sold_w"]
    given_w = rows["ahead_w"] + rows["spot_w"] + rows["discharge_w"] + received_w
    np.testing.assert_allclose(taken_w, given_w, atol=1e-12)
    assert not (rows["charge_w"] * rows["discharge_w"]).any()
    assert (rows[["charge_w", "discharge_w"]] <= each["charge_w"].max()).all(axis=None)
    traded = sum(
        sign * rows[f"price_{price}"] * rows[f"{power}_w"]
        for sign, price, power in [
            (1, "ahead", "ahead"),
            (1, "spot", "spot"),
            (-1, "sell", "sold"),
            (1, "renewable", "renewable"),
        ]
    )
    extra = rows["cost"] - traded - table.wear_price * rows["discharge_w"]
    np.testing.assert_allclose(
        extra.groupby([rows[k] for k in ("slot", "frame", "trial")]).sum(), 0, atol=1e-12
    )
    stored_wh = each["initial_wh"]
    # The charge moves by the mean over the frames that were served, and not at all if none was.
    paid = result.trials.query("paid")
    powers = paid[["charge_w", "discharge_w"]].where(paid["cost"].notna())
    moved = powers.groupby([paid["slot"], paid["rrh"]]).mean().fillna(0)
    for slot, after in result.batteries.groupby("slot"):
        charge_w, discharge_w = moved.loc[slot].to_numpy().T
        gain_w = charge_w * each["charge_efficiency"] - discharge_w / each["discharge_efficiency"]
        stored_wh = stored_wh * (1 - each["standing_loss"]) ** hours + gain_w * hours
        np.testing.assert_allclose(after["stored_wh"], stored_wh, atol=1e-9)
        assert after["stored_wh"].between(0, each["capacity_wh"]).all()


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_the_accounts_hold_and_no_policy_beats_the_bound(data):
    def one_of(*values):
        return data.draw(st.sampled_from(values))

    battery = BATTERY | {
        "controller": one_of(*CONTROLLERS),
        "charge_efficiency": one_of(1, 0.9),
        "discharge_efficiency": one_of(1, 0.8),
        "standing_loss": one_of(0, 0.1),
        "wear_price": one_of(0, 0.01),
    }
    prices = {"distribution": "uniform", "low": one_of(0.03, -0.1), "high": 0.2}
    market = {
        "settlement": one_of("two-price", "single-price"),
        "ahead": prices,
        "real_time": prices,
    }
    scenario = small(
        battery=battery,
        sharing=one_of(None, {"max_w": 0.3, "efficiency": one_of(1, 0.9)}),
        market=market | {"real_time_known": one_of(True, False)},
        clock={"start": "2025-01-01T10:00:00Z", "slot_minutes": one_of(60, 15)},
        network__grid_cap_w=one_of(np.inf, 90),
        learning__slots=6,
    )
    options = {"seed": data.draw(st.integers(0, 99)), "links": one_of("all", "exact"), "workers": 1}
    ideal, played = (
        co.run(scenario, name, **options) for name in ("clairvoyant", one_of(*POLICIES))
    )
    for result in (ideal, played):
        check_accounts(result)
        assert result.slots["cost"].mean() >= ideal.info["hindsight"]["note"]["lower_bound"] - 1e-7


@pytest.mark.parametrize(
    ("prices", "earned"),
    [([10, -50, 200, -50, 200], 995.56), ([100, 50, 200, -100, 0, 200, 100, -100], 1237.78)],
)
def test_the_clairvoyant_earns_what_energy_py_linear_prints(prices, earned):
    """The second is its 1037.78, and 200 for not having to end empty."""
    scenario = one_price(prices, {"capacity_wh": 4, "charge_w": 2, "charge_efficiency": 0.9})
    result = co.run(scenario, "clairvoyant")
    assert -result.slots["cost"].sum() == pytest.approx(earned, abs=0.005)
    assert result.info["hindsight"]["note"]["lower_bound"] * len(prices) <= 0.005 - earned


def test_the_clairvoyants_bound_is_tight_where_the_beams_minimise_the_bill():
    scenario = co.scenario(
        "daily", {"battery": BATTERY, "sharing.max_w": 0.2, "learning.slots": 24}
    )
    assert co.run(scenario, "clairvoyant", links="all").info["hindsight"]["note"]["gap"] < 5e-4


@pytest.mark.parametrize("controller", ["self-use", "threshold"])
def test_with_flat_prices_surplus_is_stored_and_shortfall_covered(controller):
    battery = {"capacity_wh": 1, "charge_w": 1, "charge_efficiency": 0.8, "controller": controller}
    scenario = with_needs([[[w]] for w in (0, -0.5, -2, 0.3, 0.9)], battery=battery)
    result = co.run(scenario, "none")
    np.testing.assert_allclose(result.batteries["stored_wh"], [0, 0.4, 1, 0.7, 0], atol=1e-6)
    assert "began with 0 Wh and ended with 0 Wh, of 1" in result.summary()
    assert result.plot().axes[-1].get_ylabel() == "Stored (Wh)"


def test_self_use_never_trades_even_at_one_price():
    battery = {"capacity_wh": 4, "charge_w": 2, "initial_wh": 1, "controller": "self-use"}
    result = co.run(one_price([1, 50, -5, 900], battery, need_w=0.2), "none")
    np.testing.assert_allclose(result.batteries["stored_wh"], [0.8, 0.6, 0.4, 0.2], atol=1e-6)


def test_the_planner_nears_the_clairvoyant_on_a_steady_cycle():
    scenario = co.scenario(
        one_price(([1] * 12 + [3] * 12) * 3, {"capacity_wh": 2, "charge_w": 1}, need_w=0.3),
        {
            "clock.start": "2025-01-01T00:00:00Z",
            "clock.timezone": "UTC",
            "market.gate_closure": "12:00",
        },
    )
    assert co.run(scenario, "planner").slots["cost"].sum() == pytest.approx(
        0.3 * 2 * 72 - 3 * 2 * 2
    )


def test_the_bandit_buys_in_order_to_charge():
    class Valuing(type(co.policy("cmab"))):
        def operate(self, known):
            return co.Charge(value=0.12)

    scenario = with_needs([[[0.0]]] * 8, battery={"capacity_wh": 99, "charge_w": 0.3})
    paid = co.run(scenario, Valuing).trials.query("paid")
    assert paid[["ahead_w", "charge_w"]].iloc[-1].tolist() == pytest.approx([0.3, 0.3])


def test_a_transfer_is_booked_at_the_senders_ahead_price():
    sharing = {"max_w": 0.5, "efficiency": 0.8, "pairs": [[2, 1]]}
    scenario = with_needs([[[-1, 0.6, 0.6]]], sharing=sharing, market__ahead=[0.06, 0.07, 0.07])
    rows = co.run(scenario, "none").trials
    np.testing.assert_allclose(rows[["sent_w", "received_w"]], [[0.5, 0], [0, 0.4], [0, 0]])
    np.testing.assert_allclose(rows["cost"], [-0.025 - 0.03, 0.2 * 0.15 + 0.03, 0.09])
    best = co.run(co.scenario(scenario, {"market.ahead": 0.07}), "best-fixed")
    assert best.slots["cost"][0] == pytest.approx(best.info["hindsight"]["note"]["cost"])


def test_a_battery_is_idle_in_an_outage():
    battery = {"capacity_wh": 1, "charge_w": 0.1, "initial_wh": 1}
    scenario = with_needs([[[0.9], [0.55]]], battery=battery, network__grid_cap_w=0.5)
    result = co.run(scenario, "none")
    assert (result.slots["outages"][0], result.batteries["stored_wh"][0]) == (
        1,
        pytest.approx(0.9),
    )


@pytest.mark.parametrize("controller", CONTROLLERS)
def test_workers_resuming_cases_and_sweeps_agree(controller, tmp_path):
    scenario = small(battery=BATTERY | {"controller": controller}, sharing={"max_w": 0.1})
    finished = co.run(scenario, links="all", workers=1, baseline=True)
    assert_same_tables(co.run(scenario, links="all", workers=2), finished, TABLES)
    trial = finished.trials.query("slot == 3 and frame == 2 and trial == 2")
    np.testing.assert_allclose(
        co.solve(finished.case(3, 2, 2), links="all").transmit_w, trial["transmit_w"]
    )
    idle = co.run(co.scenario(scenario, {"battery": None}), "none", links="all")
    np.testing.assert_allclose(finished.baseline["none_cost"], idle.slots["cost"])

    options = {"links": "all", "out": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        co.run(scenario, solver=Wrapped(raising(KeyboardInterrupt, finished.case(3))), **options)
    co.run(scenario, solver=Wrapped(), **options)
    assert_same_tables(
        co.load(tmp_path / "run"), co.run(scenario, solver=Wrapped(), links="all"), TABLES
    )

    study = co.sweep(
        scenario, "cmab", vary={"battery": {"with": {}, "without": None}}, links="all", workers=1
    )
    assert_same_tables(study.result("cmab", 0, {"battery": "with"}), finished, TABLES)
    left_wh = finished.batteries["stored_wh"][-3:].sum()
    np.testing.assert_allclose(study.summary()["stored_wh"], [left_wh, np.nan])
    pd.testing.assert_frame_equal(study.batteries.iloc[:, 3:], finished.batteries)


@pytest.mark.parametrize("buyer", [None, "forecast"])
def test_an_env_a_simulation_and_a_run_agree(buyer):
    market = {"market.gate_closure": "02:00"} if buyer else {}
    scenario = co.scenario("daily", {"battery": BATTERY, "learning.slots": 5, **market})
    env = co.Env(scenario, policy=buyer, links="all")
    weights = np.random.default_rng(0).normal(size=(3 if buyer else 6, len(env.observation_names)))

    def act(observation):
        return np.tanh(weights @ observation / 3)

    observation, ended = env.reset(seed=0)[0], False
    while not ended:
        observation, _, _, ended, _ = env.step(act(observation))
    check_accounts(expected := env.result())
    assert expected.batteries[["charge_w", "discharge_w"]].any().all()
    assert_same_tables(co.run(scenario, env.as_policy(act), links="all"), expected, TABLES)
    sim = co.Simulation(scenario, links="all")
    while not sim.done:
        for known in sim.due():
            rows = expected.trials.query(f"slot == {known.slot} and frame == 1")
            sim.commit(co.Plan(ahead_w=rows["ahead_w"]))
        sim.step(
            co.Charge(power_w=expected.batteries.query(f"slot == {sim.known().slot}")["power_w"])
        )
    assert_same_tables(sim.result(), expected, TABLES)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"battery.charge_efficiency": 95}, "battery.charge_efficiency"),
        ({"battery.discharge_efficiency": 0}, "battery.discharge_efficiency"),
        ({"battery.initial_wh": 1}, r"initial_wh \(entry 2\).*capacity_wh"),
        ({"battery.charge_w": [1, 2]}, "battery.charge_w has 2"),
        ({"battery.charge_w": None}, r"battery.charge_w .*missing. Add it\.$"),
        ({"battery.controller": "planer"}, "planner"),
        ({"sharing": {"max_w": 1, "pairs": [[1, 4]]}}, r"\[1, 4\]"),
    ],
)
def test_bad_scenarios(overrides, words):
    with pytest.raises(co.InputError, match=words):
        co.scenario(small(battery=BATTERY), overrides)


def test_bad_use():
    scenario = small(battery=BATTERY)
    sim = co.Simulation(scenario)
    sim.commit(co.Plan(ahead_w=0))
    for charge in (co.Charge(value=np.nan), co.Charge(power_w=[1, 2]), co.Charge(), 0.5):
        with pytest.raises(co.InputError, match="Charge"):
            sim.step(charge)
    for call, words in [
        (lambda: co.run(scenario, "best-fixed"), "cannot run batteries"),
        (lambda: co.Env(small(), policy="cmab"), "battery"),
        (lambda: co.Env(co.scenario("daily", {"market.gate_closure": "12:00"})), "policy to buy"),
    ]:
        with pytest.raises(co.InputError, match=words):
            call()
