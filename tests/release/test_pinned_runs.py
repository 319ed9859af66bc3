"""Runs give the tables that release 0.1 gave, and what it left unfinished goes on.

Another machine need not solve to the same bits, so costs are held to the solver's gap.
"""

import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import cran_opt as co
from cran_opt.cli.main import main
from tests.helpers import DATA
from tests.release import pinned

RELEASE = DATA / "release-0.1"


def assert_as_pinned(result, name):
    stored = pd.read_csv(RELEASE / "tables" / f"{name}.csv", dtype={"package": "Int64"})
    exact = ["slot", "frame", "trial", "rrh", "package", "status"]
    pd.testing.assert_frame_equal(result.trials[exact], stored[exact], check_dtype=False)
    trials = result.trials.assign(
        scale=lambda t: t["price_spot"].abs() * (t["need_w"] + t["renewable_w"])
    )
    scale = trials.groupby(["slot", "frame", "trial"])["scale"].transform("sum")
    gap = 1e-6 if result.info["method"]["links"] == "all" else 1e-4
    assert not ((trials["total_cost"] - stored["total_cost"]).abs() > gap * scale).any()
    assert trials["ahead_w"].to_numpy() == pytest.approx(stored["ahead_w"], rel=1e-3, abs=1e-6)


def snapshot(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*.parquet")}


@pytest.mark.parametrize("name", pinned.RUNS)
def test_a_run_gives_the_pinned_trials(name):
    assert_as_pinned(pinned.run(name), name)


def test_scenarios_that_mean_what_they_meant_keep_their_fingerprints():
    """A new key with a default would change them, and orphan every sweep and unfinished run."""
    assert {name: co.scenario(name).fingerprint()[:24] for name in ("paper", "small")} == {
        "paper": "e861d0a22baa2d324dfd1e7f",
        "small": "51443c52f5936847629d3fd9",
    }


@pytest.mark.parametrize("name", ["cmab", "cmab-late", "forecast", "clairvoyant"])
def test_a_killed_run_resumes(name, tmp_path, capsys):
    folder = shutil.copytree(RELEASE / "unfinished" / name, tmp_path / "run")
    result = pinned.run(name, out=folder)
    assert "after slot 3" in capsys.readouterr().err
    assert_as_pinned(result, name)


def test_a_killed_run_of_a_users_policy_resumes(tmp_path, capsys):
    folder = shutil.copytree(RELEASE / "unfinished" / "own", tmp_path / "run")
    (tmp_path / "mine.py").write_text(pinned.OWN_POLICY)
    assert pinned.run("thompson", policy=f"{tmp_path / 'mine.py'}:Mine", out=folder).complete
    assert "after slot 3" in capsys.readouterr().err


def test_the_sweep_extends_only_without_the_runs_that_would_now_differ(tmp_path):
    """Its `cmab` had another unit of reward, and let rounding choose between two tied packages."""
    folder = shutil.copytree(RELEASE / "sweep", tmp_path / "sweep")
    before, held = snapshot(folder), co.load(folder)
    vary = {"terminals.sinr_db": sorted(set(held.runs["terminals.sinr_db"]))}
    old_defaults = {"learning.reward_unit": 4.05625e-07, "market.dispatch_floor": 0.405625}
    as_it_was = co.scenario(held.scenario, old_defaults)

    def extended(scenario):
        policies = ["none", "cmab"]
        return co.sweep(scenario, policies, [7, 8], vary, terminals=True, workers=1, out=folder)

    with pytest.raises(co.InputError, match=r"other rewards.*learning.reward_unit = 4\.05625e-07"):
        extended(held.scenario)
    with pytest.raises(co.InputError, match="in slot 2, 'cmab' now makes another purchase"):
        extended(as_it_was)
    assert snapshot(folder) == before
    for file in folder.glob("*/cmab-*.parquet"):
        file.unlink()
    before = snapshot(folder)
    assert extended(as_it_was).runs["status"].tolist() == ["finished"] * 8
    assert before.items() < snapshot(folder).items()


def test_the_comparison_is_known_as_ours(tmp_path):
    folder = shutil.copytree(RELEASE / "comparison", tmp_path / "comparison")
    stored = pd.read_csv(folder / "comparison.csv")
    table = co.compare("small", "native", "all", frames=1, out=folder)
    assert list(table.columns) == list(stored.columns)
    assert table["cost"][0] == pytest.approx(stored["cost"][0], abs=1e-6 * stored["scale"][0])
    assert len(pd.read_csv(folder / "comparison.csv")) == 1


def test_the_figures_gain_one_and_keep_the_rest(tmp_path):
    folder = shutil.copytree(RELEASE / "figures", tmp_path / "figures")
    before = snapshot(folder)
    scores = json.loads((folder / "figures.json").read_text("utf-8"))["sections"]["scores"]
    options = "--scenario small --set learning.slots=2 --set learning.frames=1 --seeds 1"
    done = CliRunner().invoke(
        main, ["figures", "mix", *options.split(), "--workers", "1", "--out", str(folder)]
    )
    assert done.exit_code == 0, done.output
    after = snapshot(folder)
    assert before.items() <= after.items()
    assert any(path.name.startswith("cmab-") for path in after.keys() - before)  # done again
    assert scores in (folder / "README.md").read_text("utf-8")
    assert (folder / "mix.png").exists()
