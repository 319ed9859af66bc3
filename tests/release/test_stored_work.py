"""Work that 0.1 stored goes on where today's code gives its numbers, and is otherwise kept."""

import json
import re
import shutil

import pandas as pd
import pytest

import cran_opt as co
from formulations.solve import Subproblem
from tests.helpers import DATA
from tests.release import samples


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(DATA / "release-0.1-0bfe234" / name, tmp_path / name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["cmab", "own", "reward", "errors"])
def test_an_unfinished_run_goes_on(name, stored, capsys):
    resumed = samples.run(samples.UNFINISHED[name], out=stored(f"unfinished/{name}"))
    assert "after slot 3" in capsys.readouterr().err
    fresh = samples.run(samples.UNFINISHED[name])
    pd.testing.assert_frame_equal(resumed.slots, fresh.slots, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("emissions", "slot 3 now has other emissions"),
        ("threshold", "controller 'threshold' now runs the batteries otherwise"),
    ],
)
def test_an_unfinished_run_that_would_now_differ_is_kept(name, reason, stored):
    before = contents(folder := stored(f"unfinished/{name}"))
    with pytest.raises(co.InputError, match=f"{reason}.*stored by cran-opt 0.1.0"):
        samples.run(samples.UNFINISHED[name], out=folder)
    assert contents(folder) == before


@pytest.mark.parametrize("name", samples.FINISHED)
def test_a_finished_run_is_solved_again_once(name, stored, monkeypatch, capsys):
    held = co.load(folder := stored(f"finished/{name}"))
    assert samples.run(samples.FINISHED[name], out=folder).trials.equals(held.trials)
    assert "solved again" in capsys.readouterr().err
    monkeypatch.setattr(Subproblem, "solve", None)
    assert samples.run(samples.FINISHED[name], out=folder).trials.equals(held.trials)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("trials", "cost"),
        ("trials", "emissions_g"),
        ("trials", "spot_w"),
        ("batteries", "stored_wh"),
        ("baseline", "none_cost"),
        ("arms", "running_index"),
    ],
)
def test_a_finished_run_with_one_other_number_is_not_returned(table, column, stored):
    """As if an earlier release had computed that column otherwise, in the last slot alone."""
    folder = stored("finished/everything")
    rows = pd.read_csv(file := folder / f"{table}.csv")
    rows.loc[rows.index[-1], column] += 0.01
    rows.to_csv(file, index=False)
    before = contents(folder)
    with pytest.raises(co.InputError, match=r"slot 3 now has .*stored by cran-opt 0\.1\.0"):
        samples.run(samples.FINISHED["everything"], out=folder)
    assert contents(folder) == before


def test_a_sweep_is_solved_again_once_and_extends(stored, capsys):
    held = co.load(folder := stored("sweeps/errors")).trials
    study = samples.sweep("errors", seeds=2, out=folder)
    assert "2 of the runs" in capsys.readouterr().err
    assert study.trials.query("seed == 0").reset_index(drop=True).equals(held)
    assert study.slots.groupby("seed")["served_terminals"].count().tolist() == [0, 10]
    assert co.load(folder).summary()["seeds"].tolist() == [2, 2]
    samples.sweep("errors", seeds=2, out=folder)
    assert "solved again" not in capsys.readouterr().err


@pytest.mark.parametrize("change", [{}, {"seeds": [1]}, {"policies": "none"}])
def test_nothing_joins_a_sweep_whose_numbers_have_changed(change, stored):
    before = contents(folder := stored("sweeps/emissions"))
    with pytest.raises(co.InputError, match=r"slot 3 now has other emissions.*cran-opt 0\.1\.0"):
        samples.sweep("emissions", out=folder, **change)
    assert contents(folder) == before


def refusal(name, **more):
    with pytest.raises(co.InputError, match=r"stored by cran-opt 0\.1\.0") as refused:
        samples.sweep(name, **more)
    return str(refused.value)


def offered(message):
    pairs = re.findall(r"(\S+) = ([^ ,]+)", message.partition("It had")[2])
    return {key: json.loads(value) for key, value in pairs}


@pytest.mark.parametrize(
    ("name", "changes", "key"),
    [
        ("dense", {}, "channel.shadowing_mean"),
        ("dense", {"channel.shadowing_mean": "linear"}, "learning.reward_unit"),
        ("settled", {}, "market.real_time_known"),
        ("settled", {"channel.shadowing_mean": "linear"}, "series.tariff.timezone"),
    ],
)
def test_a_sweep_goes_on_with_the_old_defaults_that_its_refusal_lists(name, changes, key, stored):
    folder = stored(f"sweeps/{name}")
    message = refusal(name, changes=changes, seeds=2, out=folder)
    assert key in offered(message) and "shadowing_mean unset" not in message
    study = samples.sweep(name, changes | offered(message), seeds=2, out=folder)
    assert study.runs["status"].tolist() == ["finished"] * 2


def test_the_old_defaults_also_let_a_new_value_join(stored):
    more = {"vary": {"terminals.sinr_db": [6]}, "out": stored("sweeps/varied")}
    samples.sweep("varied", offered(refusal("varied", **more)), **more)
    assert co.load(more["out"]).runs["terminals.sinr_db"].tolist() == [5, 6]


def test_a_new_controller_is_blamed_on_neither_the_policy_nor_a_default(stored):
    message = refusal("threshold", seeds=2, out=stored("sweeps/threshold"))
    assert "the scenario's controller 'threshold' now runs the batteries otherwise" in message
    assert "Its code" not in message and not offered(message)


def test_no_run_joins_those_of_a_controller_that_cannot_be_checked(stored):
    with pytest.raises(co.InputError, match="whose controller may have changed"):
        samples.sweep("threshold", policies=["none"], out=stored("sweeps/threshold"))


def test_no_old_default_is_offered_for_another_solver_setting(stored):
    message = refusal("threshold", links="nearest", out=stored("sweeps/threshold"))
    assert "links 'all', not 'nearest'" in message and not offered(message)
