"""Intervals over seeds, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cran_opt as co
from cran_opt import figures
from cran_opt.stats import difference_of, mean_of, ratio_of
from tests.cran_opt.runs.rigs import small, with_needs


def paired_samples():
    """Few seeds, and costs so far apart that many intervals have no bound."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        base = rng.choice([-1, 1]) * rng.lognormal(0, rng.uniform(0.1, 1.5), rng.integers(2, 7))
        part = rng.normal(0, 0.2) * base + rng.normal(rng.normal(0, 0.3), 0.1, len(base))
        yield pd.Series(part), pd.Series(base)


def test_a_share_and_its_saving_agree_on_whether_they_contain_zero():
    kinds = set()
    for part, base in paired_samples():
        share, low, high = ratio_of(part, base)
        _, least, most = mean_of(part)
        assert low <= share <= high and (low <= 0 <= high) == (least <= 0 <= most)
        kinds.add((bool(np.isinf(low)), bool(np.isinf(high))))
    assert len(kinds) == 4


def test_the_ends_of_a_share_are_where_the_t_test_turns():
    for part, base in list(paired_samples())[:60]:
        size = base * np.sign(base.mean())
        for end in filter(np.isfinite, ratio_of(part, base)[1:]):
            assert stats.ttest_1samp(part - end * size, 0).pvalue == pytest.approx(0.05)


def test_a_saving_that_never_varies_is_certain_if_the_costs_do_vary():
    none = pd.Series([8.0, 9, 10])
    assert difference_of(none, none - 1) == (1, 1, 1)
    assert ratio_of(none / 2, none) == pytest.approx((0.5, 0.5, 0.5))


def test_an_interval_with_no_bound_is_printed_and_drawn_as_such():
    scenario = with_needs(
        [[[0]]], supply__renewable_w={"distribution": "uniform", "low": 0, "high": 0.9}
    )
    study = co.sweep(co.scenario(scenario, {"policy.ahead_w": 0.1}), "none,fixed", 2, workers=1)
    row = study.summary().iloc[1]
    assert row["saving_low"] > 0 and 0 < row["saving_share_low"] < row["saving_share"]
    assert row["saving_share_high"] == np.inf
    low = f"{100 * row['saving_share_low']:.1f}"
    assert f"% ({low} to inf)" in str(study)
    assert r"^{+\infty}_{-" in study.to_latex(columns=["saving_share"])

    axes = figures.ranking(co.compare_policies(study), policies=["fixed"]).axes[0]
    [[(left, _), (right, _)]] = axes.collections[0].get_segments()
    assert right == pytest.approx(-100 * row["saving_share_low"])
    assert left < -1000 < axes.get_xlim()[0] < -100 * row["saving_share"]


@pytest.fixture(params=[1.5, {"distribution": "uniform", "low": 0, "high": 2}])
def recorded(request, tmp_path):
    """Seeds that change nothing, or only the supply."""
    parts = np.random.default_rng(0).normal(size=(2, 4, 5, 9))
    np.save(tmp_path / "channels.npy", 1e-3 * (parts[0] + 1j * parts[1]))
    channel = {"file": str(tmp_path / "channels.npy"), "axes": ["frame", "terminal", "antenna"]}
    return small(learning__slots=2, channel=channel, supply__renewable_w=request.param)


def has_band(figure):
    shapes = [path.vertices for each in figure.axes[0].collections for path in each.get_paths()]
    return any(len(points) > 1 and np.isfinite(points).all() for points in shapes)


def test_recorded_channels_give_no_interval(recorded, tmp_path):
    vary = {"terminals.sinr_db": [5, 10], "market.dispatch": {"joint": None}}
    study = co.sweep(recorded, "none,recent", 3, vary, links="all", workers=1)
    summary = study.summary()
    assert summary["saving_share"].notna().all()
    assert summary.filter(regex="_(low|high)$").isna().all(axis=None)
    assert "±" not in str(study) and "Recorded channels" in str(study)
    assert "pm" not in study.to_latex()

    co.compare_policies(study).to_csv(tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv")
    at_5_db = table[table["terminals.sinr_db"] == 5]
    trials = study.trials.query("policy == 'recent'")
    drawn = [
        figures.cost_over_slots(at_5_db),
        figures.ranking(at_5_db),
        figures.sensitivity({"terminals.sinr_db": table}),
        figures.sinr_target(trials),
        figures.energy_mix(trials[trials["terminals.sinr_db"] == 5]),
    ]
    assert not any(map(has_band, drawn))


def test_seeds_that_repeat_each_other_give_no_interval_in_any_table():
    rows = {"slot": 1, "policy": ["none", "cmab"], "cost": [10, 7], "saving": [0, 3]}
    table = pd.concat(pd.DataFrame(rows | {"seed": seed}) for seed in range(5))
    assert not has_band(figures.ranking(table))
    assert has_band(figures.ranking(table.assign(cost=table["cost"] + table["seed"])))
