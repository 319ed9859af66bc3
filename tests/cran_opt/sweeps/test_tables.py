"""A sweep's tables and summary, against single runs and closed forms."""

import gc
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cran_opt as co
from tests.cran_opt.runs.rigs import assert_same_tables, with_needs
from tests.cran_opt.sweeps.rigs import SINR, assert_same_sweeps, tiny


class Buys(co.Policy):
    def __init__(self, watts=0.0):
        self.watts = watts

    def decide(self, known):
        return co.Plan(ahead_w=self.watts)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return co.sweep(tiny(), ["cmab", "none"], 3, {SINR: [10, 5]}, workers=1, out=out)


def test_each_run_has_the_tables_of_a_single_run(study):
    alone = co.run(tiny({SINR: 5}), "cmab", seed=2, workers=1)
    for name in ("trials", "arms", "slots"):
        table = getattr(study, name)
        assert list(table)[:3] == [SINR, "policy", "seed"]
        rows = table.query(f"`{SINR}` == 5 and policy == 'cmab' and seed == 2")
        pd.testing.assert_frame_equal(
            rows.iloc[:, 3:].reset_index(drop=True), getattr(alone, name), check_exact=True
        )
    one = study.result("cmab", 2, {SINR: 5})
    assert_same_tables(one, alone)
    assert one.summary() == alone.summary()
    assert np.array_equal(one.case(2, 1, 2).channel, alone.case(2, 1, 2).channel)
    assert len(study.runs) == 12 and study.failed.empty and study.terminals is None


def test_a_policy_does_not_depend_on_the_others_in_the_sweep(study):
    scenario = tiny({"policy.packages": 3})
    other = co.sweep(scenario, "fixed,cmab", [1], {SINR: [5]}, workers=1)
    assert_same_tables(other.result("cmab", 1, {SINR: 5}), study.result("cmab", 1, {SINR: 5}))


@pytest.mark.parametrize("name", ["trials", "arms", "slots", "runs"])
def test_pandas_reads_the_folder_directly(study, name):
    direct = pd.read_parquet(study.folder / name)
    direct = direct.sort_values([SINR, "policy", "seed"], kind="stable", ignore_index=True)
    ours = getattr(study, name).drop(columns="run", errors="ignore")
    pd.testing.assert_frame_equal(direct, ours, check_exact=True, check_dtype=name != "runs")
    some = pd.read_parquet(study.folder / name, columns=[SINR], filters=[(SINR, "==", 5)])
    assert set(some[SINR]) == {5}


def test_a_copy_loads_intact_and_tables_are_read_only_when_used(study, tmp_path):
    study.save("copy")
    assert_same_sweeps(co.load("copy"), study)
    assert co.load("copy").scenario == tiny()
    shutil.rmtree("copy/trials")
    loaded = co.load("copy")
    assert loaded.slots.equals(study.slots)
    with pytest.raises(co.InputError, match=r"trials.*missing or damaged"):
        _ = loaded.trials
    with pytest.raises(co.InputError, match="not empty"):
        study.save("copy")


def test_a_sweep_with_no_folder_cleans_up_after_itself():
    sweep = co.sweep(tiny(), "none", workers=1)
    folder = sweep.folder
    assert len(sweep.slots) == 3 and folder.is_dir()
    del sweep
    gc.collect()
    assert not folder.exists()


def test_intervals_are_students_and_savings_are_paired(study):
    means = study.slots.groupby([SINR, "policy", "seed"]).cost.mean()[10]
    row = study.summary().set_index([SINR, "policy"]).loc[10, "cmab"]
    assert (row.reference, row.seeds, row.frames, row.outages) == ("none", 3, 18, 0)
    paired = stats.ttest_rel(means["none"], means["cmab"]).confidence_interval()
    assert [row.saving_low, row.saving_high] == pytest.approx(paired, rel=1e-9)
    single = stats.ttest_1samp(means["cmab"], 0).confidence_interval()
    assert [row.cost_low, row.cost_high] == pytest.approx(single, rel=1e-9)
    assert row.saving_share == pytest.approx(1 - means["cmab"].mean() / means["none"].mean())
    assert study.summary("cmab").saving[3] == pytest.approx(-row.saving)
    with pytest.raises(co.InputError, match="'cmab'"):
        study.summary("cmba")


def test_an_outage_never_looks_cheap():
    # With 0.5 W ahead at each of two RRHs, the expensive frame breaks the cap: 0.5 + 0.9 > 1.2.
    scenario = with_needs([[[0.1, 0.1], [0.0, 0.9]]], network__grid_cap_w=1.2)
    sweep = co.sweep(scenario, {"eager": Buys(0.5), "none": "none"}, workers=1)
    summary = sweep.summary().set_index("policy")
    assert summary.outages.tolist() == [1, 0] and summary.frames.tolist() == [1, 1]
    assert summary.cost.tolist() == pytest.approx([2 * (0.5 * 0.07 - 0.4 * 0.05), 0.2 * 0.15])
    assert summary.saving_low.isna().all()  # one seed gives no interval


def test_a_point_that_nobody_serves_has_no_cost():
    sweep = co.sweep(tiny(), "none", 2, {"network.max_transmit_w": [1e-9, 40]}, workers=1)
    summary = sweep.summary()
    assert summary.outages.tolist() == [12, 0] and summary.seeds.tolist() == [0, 2]
    assert summary.cost.isna().tolist() == [True, False] and "nan" not in str(sweep).lower()


def test_values_of_every_kind_become_columns():
    def sunny(slot):
        return 1.0

    vary = {
        "Learning.Frames": np.array([1]),
        "links": ["exact", "all"],
        "market.dispatch": {"joint": None, "least power": {"spot": 1, "sell": 1}},
        "supply.renewable_w": [[1, 0, 0], sunny],
    }
    sweep = co.sweep(tiny({"learning.slots": 1}), "none", 1, vary, workers=1, terminals=True)
    assert sweep.runs["learning.frames"].dtype == np.int64
    assert set(sweep.terminals["supply.renewable_w"]) == {"[1, 0, 0]", "sunny"}
    values = dict(zip(vary, [1, "all", "least power", [1, 0, 0]], strict=True))
    changes = {"learning.slots": 1, "learning.frames": 1, "supply.renewable_w": [1, 0, 0]}
    scenario = tiny(changes | {"market.dispatch": {"spot": 1, "sell": 1}})
    alone = co.run(scenario, "none", links="all", terminals=True, workers=1)
    assert_same_tables(sweep.result("none", 0, values), alone, ("trials", "terminals"))
    assert len(sweep.summary()) == 8


def test_a_policys_option_can_be_varied_and_a_clock_is_kept():
    daily = co.scenario("daily", {"learning.slots": 2, "learning.frames": 1})
    sweep = co.sweep(daily, Buys, 1, {"policy.watts": [0.25, 1]}, links="all", workers=1)
    assert sweep.trials.ahead_w.equals(sweep.trials["policy.watts"])
    assert sweep.slots.time.dtype == "datetime64[us, UTC]"
    assert sweep.arms.empty


def test_a_notebook_shows_names_as_text():
    shown = co.sweep(tiny(), {"<b>$x$/..": "none", "cmab": "cmab"}, workers=1)._repr_html_()
    assert "<b>$" not in shown and shown.count("&lt;b&gt;$x$/..") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 0}, "seeds is 0"),
        ({"seeds": 2.5}, "seeds is 2.5"),
        ({"seeds": [1, -1]}, "from 0"),
        ({"seeds": [3, 3]}, "3 is given twice"),
        ({"seeds": 10**12}, "at most 100,000"),
        ({"seeds": 1000, "vary": {SINR: range(1000)}}, "1,000,000 runs"),
        ({"policies": []}, "at least one"),
        ({"policies": [Buys(1), Buys(2)]}, "Two policies are called 'Buys'"),
        ({"policies": "fixed", "vary": {"policy.packages": [1, 99]}}, "packages = 99"),
        ({"vary": [SINR]}, "dictionary"),
        ({"vary": {SINR: 5}}, "list of values"),
        ({"vary": {SINR: []}}, "list of values"),
        ({"vary": {SINR: [5, 5.0]}}, "5 twice"),
        ({"vary": {"terminals.sinr": [5]}}, "sinr_db"),
        ({"vary": {"seed": [1]}}, "own lists"),
        ({"vary": {"links": ["exat"]}}, "'exact'"),
        ({"vary": {"market.sell": [0.05, 0.9]}}, "With market.sell = 0.9"),
        ({"vary": {"network.circuit_w": [1], "network.circuit_dbm": [3]}}, "varied twice"),
        ({"vary": {"market.spot": [lambda: 1]}}, "Name the values"),
        ({"workers": 0}, "workers must"),
        ({"workers": 2, "scheduler": "anywhere"}, "not both"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(co.InputError, match=message):
        co.sweep(tiny(), out="out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_share_has_an_interval():
    policies = {"none": "none", "mine": "recent"}
    study = co.sweep(co.scenario("small", {"learning.slots": 3}), policies, 4, workers=1)
    row = study.summary().iloc[1]
    cost = study.runs.pivot(index="seed", columns="policy", values="cost")
    saving = cost["none"] - cost[row["policy"]]
    low, high = row[["saving_share_low", "saving_share_high"]]
    for end in (low, high):
        assert stats.ttest_1samp(saving - end * cost["none"], 0).pvalue == pytest.approx(0.05)
