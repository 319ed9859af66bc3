"""`terminals.overload`, and `channel.miss_probability`, in runs and in all that reports them."""

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt import figures
from tests.cran_opt.runs.rigs import Wrapped, assert_same_tables, raising, small

CROWDED = {
    "network__antennas": 1,
    "terminals__information": 5,
    "terminals__active_information": {"distribution": "uniform", "low": 2, "high": 5},
    "terminals__energy": 0,
    "terminals__sinr_db": 5,
    "learning__slots": 4,
}


def crowded(overload, **changes):
    return small(**CROWDED | changes, terminals__overload=overload)


def served(result):
    rows = result.terminals.query("paid").dropna(subset="sinr")
    return rows[["slot", "frame", "terminal", "min_sinr"]].reset_index(drop=True)


@pytest.mark.parametrize("overload", ["drop", "scale"])
def test_every_policy_serves_what_admit_or_max_min_gives_and_the_audit_is_ok(overload):
    scenario = crowded(overload, battery={"capacity_wh": 1, "charge_w": 0.5})
    results = [co.run(scenario, name, terminals=True) for name in ("none", "cmab", "clairvoyant")]
    rates = []
    for case in co.cases(scenario):
        if overload == "drop":
            delivered = case.rates[co.admit(case).served]
        else:
            delivered = np.log2(1 + min(co.max_min(case).factor, 1) * case.sinr)
        rates.append([delivered.sum(), case.rates.sum()])
    delivered, asked = np.reshape(rates, (4, -1, 2)).sum(axis=1).T
    assert (delivered / asked).min() < 0.9
    for result in results:
        pd.testing.assert_frame_equal(served(result), served(results[0]))
        np.testing.assert_allclose(result.slots["served_share"], delivered / asked)
        assert not result.slots["outages"].any()
        assert result.audit()["ok"].all()
    note = results[-1].info["hindsight"]["note"]
    assert note["lower_bound"] <= note["cost"] + 1e-9
    assert note["gap"] < 1e-2


def test_best_fixed_plans_for_the_terminals_that_are_served():
    result = co.run(crowded("drop", network__fronthaul_bps_hz=2.1), "best-fixed")
    assert result.info["hindsight"]["note"]["cost"] == pytest.approx(
        result.slots["cost"].mean(), rel=1e-3
    )


def test_an_outage_delivers_nothing_and_naming_it_changes_no_other_column():
    named, default = co.run(crowded("outage"), "none"), co.run(crowded(None), "none")
    pd.testing.assert_frame_equal(named.slots.drop(columns="served_share"), default.slots)
    assert default.slots["outages"].any()
    assert ((named.slots["served_share"] < 1) == (named.slots["outages"] > 0)).all()


def test_a_run_with_channel_errors_stops_resumes_and_gives_its_cases_again(tmp_path):
    scenario, options = crowded("drop", channel__error_db=-25), {"links": "all", "terminals": True}
    finished = co.run(scenario, solver=Wrapped(), workers=2, **options)
    counts = served(finished).groupby("slot").size()
    assert finished.slots["served_terminals"].tolist() == counts.tolist()
    with pytest.raises(KeyboardInterrupt):
        solver = Wrapped(raising(KeyboardInterrupt, on=finished.case(3)))
        co.run(scenario, solver=solver, out=tmp_path, **options)
    for _ in range(2):  # it resumes, and is then replayed
        resumed = co.run(scenario, solver=Wrapped(), out=tmp_path, **options)
        assert_same_tables(resumed, finished, ("trials", "slots"))
    loaded = co.load(tmp_path)
    slot = loaded.slots["served_share"].idxmin() + 1
    paid_w = loaded.trials.query("paid and slot == @slot and frame == 1")["transmit_w"]
    np.testing.assert_allclose(co.solve(loaded.case(slot), links="all").transmit_w, paid_w)


@pytest.mark.parametrize("table", ["slots", "trials"])
def test_the_audit_finds_a_wrong_share(table):
    result = co.run(crowded("drop"), "none")
    getattr(result, table)["served_share"] *= 0.99
    assert result.audit().query("not ok")["check"].tolist() == ["served share"]


def test_whatever_shows_a_cost_shows_the_share():
    vary = {"terminals.sinr_db": [5, -1]}
    study = co.sweep(crowded("drop"), ["none", "cmab"], 2, vary, workers=1)
    result = study.result("none", 0, {"terminals.sinr_db": 5})
    share = result.slots["served_share"].mean()
    assert f"{share:.1%} of the rate" in result.summary()
    assert f"{share:.1%} of the rate" in result.plot().axes[0].get_title()
    assert study.runs["served_share"].iloc[-2] == pytest.approx(share)
    by_target = study.slots.groupby("terminals.sinr_db")["served_share"].mean()
    np.testing.assert_allclose(study.summary()["served_share"], by_target.repeat(2))
    assert "served_share:" in str(study) and "Rate served" in study.to_latex()

    table = co.compare_policies(study)
    axes = figures.cost_over_slots(table[table["terminals.sinr_db"] == 5]).axes[0]
    assert f"({by_target[5]:.1%} of the rate served)" in axes.get_xlabel()
    trials = study.trials.query("policy == 'none'").assign(**{"market.dispatch": "ours"})
    label = figures.sinr_target(trials).axes[0].get_xlabel()
    assert f"{by_target.min():.1%} to {by_target.max():.1%} of the rate served" in label

    env = co.Env(crowded("drop"))
    env.reset(seed=0)
    assert (
        env.step(env.action_space.sample())[-1]["served_share"] == result.slots["served_share"][0]
    )


def test_a_run_misses_about_as_often_as_it_was_asked_to():
    errors = {"channel__error_db": -30, "learning__slots": 20, "learning__frames": 5}
    result = co.run(small(**errors, channel__miss_probability=0.1), "none", links="all")
    assert result.case(1).miss_probability == 0.1
    assert 0.05 < result.slots["missed"].mean() < 0.15
    assert result.audit()["ok"].all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"terminals__overload": "shed"}, "terminals.overload"),
        ({"channel__miss_probability": 0.05}, "channel.error_db"),
        ({"channel": {"error_db": -20, "miss_probability": 5}}, "0.05 for 5%"),
        ({"channel": {"error_db": -20, "miss_probability": 0.05, "robustness": 2}}, "Keep one"),
        (
            {"channel": {"error_db": -20, "miss_probability": 0.05}, "terminals__overload": "drop"},
            "heuristic",
        ),
    ],
)
def test_misuse(changes, words):
    with pytest.raises(co.InputError, match=words):
        small(**changes)
