"""Costs that stand side by side are on the same frames. All have a closed form here."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt import figures
from cran_opt.plots.sweep_curves import SINR
from cran_opt.studies.fronthaul_capacity import CAPACITY, LINKS
from cran_opt.studies.sinr_targets import DESIGN
from cran_opt.studies.sleep import SLEEP
from tests.cran_opt.runs.rigs import small, with_needs

CAP, SPOT = "network.grid_cap_w", 0.15
NEED_W = [[[0.1], [0.5]], [[0.3], [0.9]]]


def drawn(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


@pytest.fixture(scope="module")
def capped():
    """The first cap serves nothing, and the second loses the frame of 0.9 W."""
    return co.sweep(with_needs(NEED_W), "none", 2, {CAP: [0.01, 0.6, 1]}, workers=1)


def test_a_tighter_limit_does_not_look_cheaper(capped):
    summary = capped.summary()
    np.testing.assert_allclose(summary["cost"], [np.nan, 0.3 * SPOT, 0.3 * SPOT])
    assert summary["frames"].tolist() == [0, 6, 6] and summary["outages"].tolist() == [8, 2, 0]
    table = co.compare_policies(capped).groupby(CAP)[["cost", "left_out"]].mean()
    np.testing.assert_allclose(table, summary[["cost", "left_out"]])


def test_the_share_left_out_is_shown(capped):
    assert capped.summary()["left_out"].tolist() == [1, 0.25, 0.25]
    assert str(capped).count("25.0%") == 2
    assert "Frames left out" in capped.to_latex() and "& 25.0 &" in capped.to_latex()


def test_the_cost_of_dense_rises_with_the_target():
    """Its links are made weak here, so that most frames cannot be served at 18 dB."""
    weak = {"network.sleep_w": None, "channel.shadowing_mean": "linear"}
    scenario = co.scenario("dense", weak | {"learning.slots": 24, "learning.frames": 1})
    study = co.sweep(scenario, "none", 3, {SINR: [4, 10, 14, 18]}, links="all", workers=1)
    summary = study.summary()
    np.testing.assert_allclose(summary["cost"], [0.01688, 0.01693, 0.01701, 0.01724], atol=5e-6)
    np.testing.assert_allclose(summary["left_out"], 51 / 72)
    curves = drawn(figures.sleep_savings(study.trials.assign(sleep="off")).axes[0])
    np.testing.assert_allclose(curves["off"], summary["cost"])


def test_a_shorter_run_does_not_shorten_the_others():
    vary = {"learning.slots": [1, 2], "learning.frames": [1, 2], CAP: [0.6, 1]}
    study = co.sweep(with_needs(NEED_W), "none", 1, vary, workers=1)
    summary = study.summary()
    np.testing.assert_allclose(summary["cost"], SPOT * np.repeat([0.1, 0.3, 0.2, 0.3], 2))
    assert summary["left_out"].tolist() == [0] * 6 + [0.25] * 2
    pinned = study.summary(values={"learning.slots": 1, "learning.frames": 1})
    np.testing.assert_allclose(pinned["saving"], 0, atol=1e-12)


def test_slots_of_two_lengths_are_not_paired():
    study = co.sweep(with_needs(NEED_W), "none", 1, {"clock.slot_minutes": [15, 60]}, workers=1)
    assert "differ in length" in str(study)
    with pytest.raises(co.InputError, match="slots of 60 minutes"):
        study.summary(values={"clock.slot_minutes": 60})


def test_a_seed_that_one_value_lacks_is_left_out_for_all(tmp_path):
    scenario, key = small(learning__slots=1), "terminals.sinr_db"
    co.sweep(scenario, "none", 3, {key: [5]}, links="all", workers=1, out=tmp_path)
    both = co.sweep(scenario, "none", 2, {key: [5, 10]}, links="all", workers=1, out=tmp_path)
    study, cost = co.load(tmp_path), both.runs.groupby(key)["cost"].mean()
    np.testing.assert_allclose(study.summary()["cost"], cost)
    np.testing.assert_allclose(study.summary()["left_out"], [1 / 3, 0])
    np.testing.assert_allclose(co.compare_policies(study).groupby(key)["cost"].mean(), cost)
    [line] = drawn(figures.sleep_savings(study.trials.assign(sleep="off")).axes[0]).values()
    np.testing.assert_allclose(line, cost)


def test_results_with_no_seed_in_common_are_refused():
    runs = [co.run(with_needs(NEED_W), name, seed) for seed, name in enumerate(["none", "recent"])]
    with pytest.raises(co.InputError, match="same seeds"):
        co.compare_policies(runs)


@pytest.mark.parametrize(
    ("draw", "x", "series"),
    [
        (figures.sinr_target, SINR, DESIGN),
        (figures.sleep_savings, SINR, SLEEP),
        (figures.fronthaul, CAPACITY, LINKS),
    ],
)
def test_a_curve_does_not_fall_as_hard_frames_drop_out(draw, x, series):
    bills = {4: [1, 3, 5, 100], 10: [2, 4, 6, np.nan], 90: [np.nan] * 4}
    shared = {series: "a", "seed": 0, "slot": [1, 1, 2, 2], "frame": [1, 2] * 2, "trial": 1}
    trials = pd.concat(
        pd.DataFrame({**shared, "rrh": 1, x: value, "total_cost": cost})
        for value, cost in bills.items()
    )
    axes = draw(trials).axes[0]
    np.testing.assert_allclose(drawn(axes)["a"], [3.5, 4.5, np.nan])
    assert "25.0% of frames left out" in axes.get_xlabel()


def test_tables_that_were_joined_are_paired_again():
    key, costs = "learning.lead_slots", {1: [1, 100], 24: [2, np.nan]}
    table = pd.concat(
        pd.DataFrame({key: lead, "policy": "cmab", "seed": 0, "slot": [1, 2], "cost": cost})
        for lead, cost in costs.items()
    )
    axes = figures.market_study(table).axes[0]
    assert [bar.get_width() for bar in axes.patches] == [1, 2]
    assert "50.0% of frames left out" in axes.get_xlabel()


def test_the_energy_mix_counts_each_common_frame_once():
    spot_w = {("a", 0): [1, 3], ("a", 1): [8, 100], ("b", 0): [1, 1], ("b", 1): [4, np.nan]}
    shared = dict.fromkeys(["slot", "rrh", "renewable_w", "ahead_w", "sold_w"], 1)
    trials = pd.concat(
        pd.DataFrame({**shared, "policy": name, "seed": seed, "frame": [1, 2], "spot_w": watts})
        for (name, seed), watts in spot_w.items()
    )
    panels = figures.energy_mix(trials.assign(paid=True)).axes
    assert [axes.patches[2].get_height() for axes in panels] == [4, 2]
