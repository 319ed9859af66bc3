"""The public functions, on tables whose answers can be worked out by hand."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import cran_opt as co
from cran_opt import figures
from cran_opt.catalogue import BUILT_IN
from cran_opt.plots.styles import policy_styles
from cran_opt.stats import percent_of
from cran_opt.studies.fronthaul_capacity import CAPACITY


def comparison(costs):
    """`costs[policy][seed]` is a cost for each slot."""
    rows = []
    for policy, seeds in costs.items():
        for seed, cost in enumerate(np.array(seeds, float)):
            regret = cost - costs["best-fixed"][seed]
            columns = {"policy": policy, "seed": seed, "slot": [1, 2], "cost": cost}
            more = {"saving": costs["none"][seed] - cost, "cumulative_regret": regret.cumsum()}
            rows.append(pd.DataFrame(columns | more))
    return pd.concat(rows, ignore_index=True)


CMAB, BEST = "Online CMAB", "Best fixed purchase"
COSTS = {"none": [[10, 10], [30, 10]], "best-fixed": [[5, 5], [15, 5]], "cmab": [[10, 6], [30, 8]]}


def drawn(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


def test_cost_is_relative_to_buying_nothing_in_that_slot():
    lines = drawn(figures.cost_over_slots(comparison(COSTS)).axes[0])
    assert lines == {"Nothing ahead": [0, 0], CMAB: [0, -30], BEST: [-50, -50]}


def test_a_cost_can_be_normalised_or_in_money():
    table = comparison(COSTS)
    by_slot, entire = figures.cost_over_slots(table, scale="Normalized").axes
    assert drawn(by_slot) == {"Nothing ahead": [1, 1], CMAB: [1, 0.7], BEST: [0.5, 0.5]}
    assert [text.get_text() for text in entire.texts] == ["0.500", "0.900", "1.000"]
    alone = table.query("policy == 'cmab'").drop(columns="saving")
    axes = figures.cost_over_slots(alone, scale="money", currency="GBP").axes[0]
    assert (drawn(axes), axes.get_ylabel()) == ({CMAB: [20, 7]}, "Cost of a slot (GBP)")


def test_the_band_of_a_normalised_cost_is_that_of_the_ratio_itself():
    rng = np.random.default_rng(0)
    none, cmab = rng.uniform(8, 12, (6, 2)), rng.uniform(4, 7, (6, 2))
    table = comparison({"none": none, "best-fixed": cmab, "cmab": cmab})
    axes = figures.cost_over_slots(table, scale="normalised", policies=["cmab"]).axes[0]
    corners = axes.collections[0].get_paths()[0].vertices
    heights = corners[corners[:, 0] == 2, 1]
    for end in (heights.min(), heights.max()):
        assert stats.ttest_1samp(cmab[:, 1] - end * none[:, 1], 0).pvalue == pytest.approx(0.05)


def test_a_csv_keeps_its_scale_unless_it_can_be_given_another():
    percent = pd.DataFrame({"policy": "cmab", "slot": [1, 2], "mean": [0, -25.0]})
    percent = percent.assign(low=np.nan, high=np.nan)  # as a release without `scale` wrote it
    normalised = percent.assign(mean=[1, 0.75], scale="normalised")
    for table, own in ((percent, [0, -25]), (normalised, [1, 0.75])):
        for scale, values in {None: own, "percent": [0, -25], "normalised": [1, 0.75]}.items():
            assert drawn(figures.cost_over_slots(table, scale=scale).axes[0]) == {CMAB: values}
        with pytest.raises(co.InputError, match="'money' does not follow"):
            figures.cost_over_slots(table, scale="money")


@pytest.mark.parametrize("style", ["wide", "ieee"])
@pytest.mark.parametrize("function", [figures.cumulative_regret, figures.cost_over_slots])
def test_panels_of_the_same_quantity_have_one_scale(function, style):
    others = {name: [[10, 9], [30, 9]] for name in "abc"} | {"far": [[90, 90], [90, 90]]}
    figure = function(comparison(COSTS | others), bands=False, style=style)
    first, second = (axes for axes in figure.axes if axes.get_xlabel() == "Slot")
    assert first.get_ylim() == second.get_ylim()
    values = [y for axes in (first, second) for line in axes.lines for y in line.get_ydata()]
    assert first.get_ylim()[0] < min(values) and max(values) < first.get_ylim()[1]


def test_labels_are_mathematics_only_on_request():
    label = r"Proposed, with a long name and $\gamma = 1 + \epsilon$ in the middle of it"

    def shown(**options):
        figure = figures.cost_over_slots(comparison(COSTS), labels={"cmab": label}, **options)
        figure.savefig(io.BytesIO(), format="pdf")
        return [text.get_text() for text in figure.findobj(Text) if "Proposed" in text.get_text()]

    assert set(shown(math=True, style="ieee")) == {label}
    assert set(shown()) == {label.replace("$", r"\$")}


def test_policies_are_chosen_and_labelled_and_keep_their_styles():
    table = comparison({**COSTS, "a": COSTS["cmab"], "b": COSTS["cmab"]})
    entire = {line.get_label(): line for line in figures.cost_over_slots(table).axes[0].lines}
    chosen = {"policies": ["b", "cmab"], "labels": {"cmab": "Ours", "absent": "x"}, "bands": False}
    axes = figures.cost_over_slots(table, **chosen).axes[0]
    assert list(drawn(axes)) == ["b", "Ours"] and not axes.collections
    for line, name in zip(axes.lines, ["b", CMAB], strict=True):
        assert line.get_color() == entire[name].get_color()
        assert line.get_marker() == entire[name].get_marker()


def test_many_policies_take_more_panels_unless_one_is_given():
    table = comparison({**COSTS, **dict.fromkeys("abcd", COSTS["cmab"])})
    assert [len(axes.lines) for axes in figures.cumulative_regret(table).axes] == [5, 2]
    assert len(figures.cumulative_regret(table, Figure().subplots()).axes[0].lines) == 7


def test_the_ranking_has_the_entire_run_and_its_last_quarter():
    entire, late = figures.ranking(comparison(COSTS), reference="best-fixed").axes
    assert [label.get_text() for label in entire.get_yticklabels()] == [BEST, CMAB, "Nothing ahead"]
    assert [text.get_text() for text in entire.texts] == ["0.0", "80.0", "100.0"]
    assert [text.get_text() for text in late.texts] == ["0.0", "40.0", "100.0"]


def test_the_users_settings_are_left_alone():
    with matplotlib.rc_context({"font.size": 20, "pdf.fonttype": 3}):
        before = dict(matplotlib.rcParams)
        figure = figures.cost_over_slots(comparison(COSTS), style="ieee")
        figure.savefig(file := io.BytesIO(), format="pdf")
        assert dict(matplotlib.rcParams) == before and b"/Type3" not in file.getvalue()
        assert {label.get_fontsize() for label in figure.axes[0].get_xticklabels()} == {8}


def test_a_saving_is_drawn_below_zero_even_where_the_network_earns_money():
    earning = {"none": [[-10, -10]], "best-fixed": [[-15, -12]]}
    assert drawn(figures.cost_over_slots(comparison(earning)).axes[0])[BEST] == [-50, -20]


def test_the_band_is_students_interval():
    axes = Figure().subplots()
    figures.cumulative_regret(comparison(COSTS).query("policy == 'cmab'"), axes)
    assert drawn(axes) == {CMAB: [10, 12]}
    corners = axes.collections[0].get_paths()[0].vertices
    heights = corners[corners[:, 0] == 2, 1]
    expected = stats.t.interval(0.95, 1, loc=12, scale=stats.sem([6, 18]))
    assert (heights.min(), heights.max()) == pytest.approx(expected)


def test_a_band_with_no_bound_hides_no_curve():
    ends = {"low": [-40, -5000, -np.inf, -40], "high": [-20, -20, np.inf, -20]}
    summary = pd.DataFrame({"policy": "cmab", "slot": [1, 2, 3, 4], "mean": -30, **ends})
    axes = figures.cost_over_slots(summary, whole_run=False).axes[0]
    assert -110 < axes.get_ylim()[0] < -40
    assert axes.get_xlabel() == "Slot\n(no band where unbounded)"


def test_the_interval_of_a_percentage_covers_the_truth_about_95_times_in_100():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        entire = rng.uniform(1, 3, 20)
        part = 0.2 * entire + 0.1 + rng.normal(0, 0.1, 20)
        _, low, high = percent_of(pd.Series(part), pd.Series(entire))
        covered += low < 25 < high
    assert 368 <= covered <= 392


def test_an_outage_never_looks_cheap():
    bills = {"exact": [1, 100], "reweighted": [2, np.nan]}
    shared = {CAPACITY: 10, "seed": 0, "slot": 1, "frame": [1, 2], "trial": 1, "rrh": 1}
    trials = pd.concat(
        pd.DataFrame({**shared, "links": links, "total_cost": cost})
        for links, cost in bills.items()
    )
    plain = {name: name for name in bills}
    cost, extra, unserved = map(drawn, figures.fronthaul(trials, labels=plain).axes)
    assert cost == {"exact": [1], "reweighted": [2]}
    assert extra == {"exact": [0], "reweighted": [100]}
    assert unserved == {"exact": [0], "reweighted": [50]}


def test_users_names_stay_text_and_keep_their_place_in_the_legend():
    figure = figures.cumulative_regret(
        comparison({**COSTS, r"_$\bad{$": COSTS["cmab"]}), currency="$"
    )
    figure.savefig(io.BytesIO(), format="png", dpi=30)  # mathtext would fail here
    assert len(figure.legends[0].get_texts()) == 4


def test_no_two_policies_share_a_colour_or_a_marker():
    line_styles = policy_styles(pd.DataFrame({"policy": [*BUILT_IN, *"abcdef"]})).values()
    for key in ("color", "marker", "label"):
        assert len({line_style[key] for line_style in line_styles}) == len(BUILT_IN) + 6


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda table: figures.cost_over_slots(table.assign(saving=np.nan)), "policy 'none'"),
        (lambda table: figures.cost_over_slots(pd.concat([table, table])), "several rows"),
        (lambda table: figures.cost_over_slots(table, ax="left"), "must be a matplotlib Axes"),
        (lambda table: figures.cost_over_slots([table]), "not a list"),
        (lambda table: figures.cumulative_regret(table[:0]), "no rows"),
        (lambda table: figures.ranking(table, policies=["cmabb"]), "Did you mean 'cmab'"),
        (lambda table: figures.ranking(table, labels=["Ours"]), "must be a dictionary"),
        (lambda table: figures.ranking(table, style="IEE"), "Did you mean 'ieee'"),
        (lambda table: figures.cost_over_slots(table, scale="percnt"), "Did you mean 'percent'"),
        (lambda table: figures.ranking(table, labels={"cmab": r"$\gama$"}, math=True), "typeset"),
        (figures.final_purchase, "no column 'paid'"),
        (figures.daily_cycle, "no column 'time'"),
        (figures.running_index, "no column 'rrh'"),
        (figures.sensitivity, "dictionary"),
    ],
)
def test_the_wrong_table_is_explained(call, words):
    with pytest.raises(co.InputError, match=words):
        call(comparison(COSTS))


@pytest.fixture(scope="module")
def run():
    return co.run(co.scenario("small", {"learning.slots": 3}), workers=1)


def test_a_frame_is_drawn_as_its_rows_say(run):
    rows = run.trials.query("slot == 2 and frame == 2 and rrh == 3")
    packages, rewards, cost = figures.one_frame(run.trials, slot=2, frame=2).axes
    assert drawn(packages)["RRH 3"] == list(rows["package"])
    assert drawn(rewards)["RRH 3"] == list(rows["reward"])
    assert list(cost.lines[0].get_ydata()) == list(rows["total_cost"])
    with pytest.raises(co.InputError, match="no slot 9"):
        figures.one_frame(run.trials, slot=9)


def test_the_super_arm_drawn_is_the_one_bought_next(run):
    line = figures.running_index(run.arms).axes[1].lines[0]
    bought = run.trials.query("paid and frame == 1 and rrh == 2 and slot > 1")["package"]
    assert list(line.get_ydata()[:-1]) == list(bought)


def test_the_mix_adds_up_to_what_each_rrh_consumes(run):
    bars = figures.energy_mix(run.trials).axes[0].patches
    renewable, ahead, spot, sold = np.reshape([bar.get_height() for bar in bars], (4, 3))
    transmit_w = run.trials.query("paid").groupby("rrh")["transmit_w"].mean().to_numpy()
    assert renewable + ahead + spot - sold == pytest.approx(transmit_w + 1)


def test_a_sweeps_own_tables_can_be_drawn():
    scenario = co.scenario("daily", {"learning.slots": 2, "learning.frames": 1})
    designs = {"joint": None, "least power": {"spot": 1, "sell": 1}}
    vary = {"terminals.sinr_db": [10, 20], "market.dispatch": designs}
    study = co.sweep(scenario, "none", vary=vary, links="all", workers=1)
    joint = study.runs[study.runs["market.dispatch"] == "joint"]["cost"]
    assert drawn(figures.sinr_target(study.trials).axes[0])["joint"] == pytest.approx(list(joint))

    key = "learning.lead_slots"
    study = co.sweep(scenario, ["none", "cmab"], vary={key: [1, 2]}, links="all", workers=1)
    table = co.compare_policies(study)
    first, late = drawn(figures.sensitivity({key: table}).axes[0])[CMAB]
    assert first > 0 == late  # with a lead of 2, nothing is known within two slots
    week = study.trials.merge(study.slots[[key, "policy", "seed", "slot", "time"]])
    prices = figures.market_study(table, week).axes[0]
    assert drawn(prices)["Ahead"] == pytest.approx([55_000, 50_000])  # 0.055 a watt hour
