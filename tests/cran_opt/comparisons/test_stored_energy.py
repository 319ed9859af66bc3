"""A saving is net of the change in stored energy."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt import figures
from tests.cran_opt.runs.rigs import with_needs

CAPACITY = "battery.capacity_wh"
FLAT = {"market__ahead": 0.1, "market__spot": 0.1, "market__sell": 0.1}
LOSSY = {"capacity_wh": 1, "charge_w": 0.4, "charge_efficiency": 0.9, "discharge_efficiency": 0.7}
NEED_W = [[[0.5, 0.6], [0.7, 0.5]]] * 3


class Steady(co.Policy):
    """Buys nothing ahead, and gives the batteries these powers, one for each slot."""

    def __init__(self, *power_w):
        self.power_w = power_w

    def decide(self, known):
        return co.Plan(ahead_w=0)

    def operate(self, known):
        return co.Charge(power_w=self.power_w[known.slot - 1])


def beside_none(policy, battery, need_w=NEED_W, **changes):
    run = co.run(with_needs(need_w, battery=battery, **changes), policy, baseline=True)
    table = co.compare_policies([run, co.run(with_needs(need_w, **changes), "none")])
    return run, table[table["policy"] == "Steady"]


@pytest.mark.parametrize("minutes", [60, 15])
@pytest.mark.parametrize(
    ("initial_wh", "power_w"), [(1, -0.4), (0, 0.4), ([1, 0], np.array([-0.2, 0.3]))]
)
def test_emptying_or_filling_a_battery_saves_nothing_at_a_flat_price(initial_wh, power_w, minutes):
    battery = LOSSY | {"initial_wh": initial_wh}
    run, table = beside_none(Steady(*[power_w] * 3), battery, clock__slot_minutes=minutes, **FLAT)
    assert abs(run.baseline["cost"] - run.baseline["none_cost"]).max() > 0.005
    assert "Steady ties" in run.summary()
    np.testing.assert_allclose(table["saving"], 0, atol=1e-12)
    np.testing.assert_allclose(table["cost"], run.slots["cost"])


def test_a_full_battery_saves_nothing_where_real_time_costs_more_than_ahead():
    run, table = beside_none(Steady(-0.2, -0.2, -0.2), LOSSY | {"initial_wh": 1})
    assert "Steady ties" in run.summary()
    np.testing.assert_allclose(table["saving"], 0, atol=1e-12)


@pytest.mark.parametrize(("initial_wh", "power_w"), [(0, 0.2), (1, -0.2)])
def test_neither_saves_where_real_time_costs_less_than_ahead(initial_wh, power_w):
    cheap = {"market__ahead": 0.07, "market__spot": 0.05, "market__sell": 0.05}
    _, table = beside_none(Steady(*[power_w] * 3), LOSSY | {"initial_wh": initial_wh}, **cheap)
    assert table["saving"].max() < 1e-12


def test_capacities_that_are_lists_are_refused_as_an_axis():
    scenario = with_needs(NEED_W, battery=LOSSY)
    study = co.sweep(scenario, ["none", "recent"], vary={CAPACITY: [[0, 0], [1, 2]]}, workers=1)
    with pytest.raises(co.InputError, match="must be numbers"):
        figures.battery_size(co.compare_policies(study))


def test_what_a_battery_loses_on_the_way_is_a_loss():
    _, table = beside_none(Steady(0.4, -0.4, 0), LOSSY, **FLAT)
    assert table["saving"].sum() == pytest.approx(-2 * 0.1 * 0.4 * (1 - 0.9 * 0.7))
    _, table = beside_none(Steady(0, 0, 0), LOSSY | {"initial_wh": 1, "standing_loss": 0.5}, **FLAT)
    assert table["saving"].sum() == pytest.approx(-2 * 0.1 * 0.7 * (1 - 0.5**3))


def test_energy_that_was_stored_in_a_slot_left_out_is_no_saving():
    scenario = with_needs([[[0.9]], [[0.5]]], battery=LOSSY, **FLAT)
    vary = {"network.grid_cap_w": [0.6, 9]}
    summary = co.sweep(scenario, Steady(0.4, -0.4), 1, vary, workers=1).summary()
    assert summary["cost"][1] < summary["cost"][0]
    np.testing.assert_allclose(summary["net_cost"], 0.5 * 0.1)


def test_energy_that_was_spent_in_a_frame_which_none_cannot_serve_is_no_loss():
    class Hoarder(Steady):
        def operate(self, known):
            return co.Charge(value=0.2)  # so it discharges only to keep the cap

    battery, need_w = LOSSY | {"initial_wh": 1}, [[[0.5], [0.9]], [[0.5], [0.5]]]
    scenario = with_needs(need_w, battery=battery, network__grid_cap_w=0.6, **FLAT)
    run = co.run(scenario, Hoarder(), baseline=True)
    assert run.baseline["frames"].tolist() == [1, 2] and not run.slots["outages"].any()
    assert "Hoarder ties" in run.summary() and "in part are left out: 1" in run.summary()


def test_a_sweep_and_its_figures_are_net_too():
    scenario = with_needs(NEED_W, battery=LOSSY | {"initial_wh": 1}, **FLAT)
    policies = {"idle": Steady(0, 0, 0), "spender": Steady(-0.2, -0.2, -0.2)}
    study = co.sweep(scenario, policies, workers=1)
    row = study.summary().iloc[1]
    assert row["cost"] == pytest.approx(0.1 * (1.15 - 0.4))
    assert (row["saving"], row["saving_share"]) == pytest.approx((0, 0), abs=1e-12)
    ranking = figures.ranking(co.compare_policies(study), reference="idle")
    assert [text.get_text() for text in ranking.axes[0].texts] == ["0.0", "0.0"]
    trials = study.trials.assign(**{"sleep": study.trials["policy"], "terminals.sinr_db": 0})
    extra = figures.sleep_savings(trials).axes[1].lines[1].get_ydata()
    assert extra == pytest.approx([0], abs=1e-9)


def sizes(capacities):
    """Batteries cut the bill of `none` faster than that of `forecast`."""
    bills = {0: (100, 60), 4: (80, 53), 16: (70, 51)}
    return pd.DataFrame(
        {CAPACITY: wh, "policy": name, "seed": 0, "slot": 1, "stored_wh": 0}
        | {"cost": cost, "saving": bills[wh][0] - cost}
        for wh in capacities
        for name, cost in zip(["none", "forecast"], bills[wh], strict=True)
    )


def test_every_size_of_battery_is_measured_against_no_battery():
    axes = figures.battery_size(sizes([0, 4, 16])).axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx([60, 53, 51])
    assert "no battery" in axes.get_ylabel()
    axes = figures.sensitivity({CAPACITY: sizes([0, 4, 16])}).axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx([40, 47, 49])


def test_sizes_that_all_have_a_battery_are_measured_against_the_smallest():
    axes = figures.battery_size(sizes([4, 16])).axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx([100 * 53 / 80, 100 * 51 / 80])
    assert "with 4 Wh" in axes.get_ylabel()
