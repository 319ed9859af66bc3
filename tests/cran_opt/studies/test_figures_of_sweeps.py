"""`against` and `final_purchase`, which take a sweep itself."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import cran_opt as co
from cran_opt import figures
from cran_opt.plots.styles import RED

SINR, SLOTS = "terminals.sinr_db", "learning.slots"
POLICIES = {"none": "none", "learner": "cmab", "fixed": co.policy("fixed", packages=[1, 2, 3])}


@pytest.fixture(scope="module")
def study():
    scenario = co.scenario("small", {"learning.frames": 1})
    return co.sweep(scenario, POLICIES, 2, {SINR: [0, 10], SLOTS: [2, 3]}, links="all", workers=1)


def lines(axes):
    return {line.get_label(): line for line in axes.lines}


def test_each_curve_is_a_policys_mean_cost_and_the_other_key_gets_panels(study):
    short, long = figures.against(study, x="Terminals.SINR_db").axes
    assert [axes.get_title("left") for axes in (short, long)] == ["Slots: 2", "Slots: 3"]
    assert (long.get_xlabel(), short.get_ylabel()) == ("SINR target (dB)", "Cost of a slot (GBP)")
    assert short.get_ylim() == long.get_ylim()
    runs = study.runs[(study.runs["policy"] == "learner") & (study.runs[SLOTS] == 3)]
    curve = lines(long)["learner"]
    assert list(curve.get_xdata()) == [0, 10] and curve.get_color() == RED
    assert list(curve.get_ydata()) == pytest.approx(list(runs.groupby(SINR)["cost"].mean()))


def test_a_share_is_in_percent_and_a_summary_may_have_another_reference(study):
    summary = study.summary("fixed").query(f"`{SLOTS}` == 3").drop(columns=SLOTS)
    axes = figures.against(summary, y="saving_share", labels={SINR: "Target"}).axes[0]
    costs = study.runs[study.runs[SLOTS] == 3].pivot_table("cost", SINR, "policy")
    expected = 100 * (1 - costs["none"] / costs["fixed"])
    assert list(lines(axes)["Nothing ahead"].get_ydata()) == pytest.approx(list(expected))
    assert (
        axes.get_xlabel().startswith("Target")
        and axes.get_ylabel() == "Saving over Fixed purchase (%)"
    )


@pytest.mark.parametrize(
    ("values", "ticks", "scale"),
    [
        (["all", "$exact$"], [r"\$exact\$", "all"], "linear"),
        ([np.inf, 30.0], ["30", "∞"], "linear"),
        ([1, 10, 100], ["1", "10", "100"], "log"),
        ([1, 5, 9], ["1", "5", "9"], "linear"),
    ],
)
def test_any_kind_of_value_finds_its_place_on_the_axis(values, ticks, scale):
    summary = pd.DataFrame({"links": values, "policy": "none", "cost": range(len(values))})
    axes = figures.against(summary).axes[0]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ticks
    assert axes.get_xscale() == scale
    assert list(axes.lines[0].get_ydata()) == list(summary.sort_values("links")["cost"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (figures.against, "one of the varied keys"),
        (lambda study: figures.against(study, SINR, "savng"), "Did you mean 'saving'"),
        (lambda study: figures.against(study, SINR, ax=Figure().subplots()), "need 2 panels"),
        (lambda study: figures.against(study.slots, SINR), "rows of single runs"),
        (lambda study: figures.cost_over_slots(co.compare_policies(study)), f"value of {SINR}"),
        (lambda study: figures.against(study.summary().drop(columns=[SINR, SLOTS])), "no key"),
        (lambda study: figures.against("folder"), "not a str"),
    ],
)
def test_a_wrong_call_is_explained(study, call, words):
    with pytest.raises(co.InputError, match=words):
        call(study)


def test_names_stand_in_the_order_of_their_labels():
    summary = pd.DataFrame(
        {"market.spot": ["high", "low", "mid"], "policy": "a", "cost": [3, 1, 2]}
    )
    axes = figures.against(summary, labels={"low": "L", "mid": "M"}).axes[0]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["L", "M", "high"]
    assert list(axes.lines[0].get_ydata()) == [1, 2, 3]


def test_a_value_that_nothing_serves_is_noted_and_is_no_share_of_the_others():
    study = co.sweep(co.scenario("small", {SLOTS: 1}), "none", 1, {SINR: [0, 90]}, workers=1)
    label = figures.against(study).axes[0].get_xlabel()
    assert label == "SINR target (dB)\n(no point where no frame was served)"
    assert figures.against(study, y="outages").axes[0].get_xlabel() == "SINR target (dB)"


def test_with_batteries_the_default_is_the_net_cost_with_its_interval():
    battery = {"capacity_wh": 4, "charge_w": 1, "initial_wh": 4, "controller": "self-use"}
    scenario = co.scenario("small", {SLOTS: 2, "battery": battery})
    study = co.sweep(scenario, "none", 3, {SINR: [0]}, links="all", workers=1)
    net_costs = co.compare_policies(study).groupby("seed")["net_cost"].mean()
    axes = figures.against(study).axes[0]
    assert list(axes.lines[0].get_ydata()) == pytest.approx([net_costs.mean()])
    assert net_costs.mean() > 1.2 * study.runs["cost"].mean()  # the bill is low, as they empty
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    interval = stats.t.interval(0.95, 2, net_costs.mean(), stats.sem(net_costs))
    assert (heights.min(), heights.max()) == pytest.approx(interval)


def test_the_final_purchase_is_that_of_each_runs_own_last_slot(study):
    panels = figures.final_purchase(study).axes
    assert len(panels) == 4 and len({axes.get_ylim() for axes in panels}) == 1
    for axes, slots in zip(panels[2:], (2, 3), strict=True):
        runs = [study.result("learner", seed, {SINR: 10, SLOTS: slots}) for seed in (0, 1)]
        bought = [run.trials.query(f"paid and slot == {slots}")["ahead_w"] for run in runs]
        bars = {each.get_label(): list(each.datavalues) for each in axes.containers}
        assert list(bars) == ["learner", "Fixed purchase"]
        assert bars["learner"] == pytest.approx(np.mean(bought, axis=0))
        assert bars["Fixed purchase"] == pytest.approx([0.1, 0.2, 0.3])
    assert not study.trials.attrs


def test_the_final_purchase_of_one_run(study):
    run = study.result("fixed", 0, {SINR: 0, SLOTS: 2})
    for given in (run, run.trials):
        [bars] = figures.final_purchase(given).axes[0].containers
        assert list(bars.datavalues) == pytest.approx([0.1, 0.2, 0.3])
