"""What release 0.1 wrote opens intact in every later release.

Never make these files again. A release that changes a format adds a folder of its own.
`release-0.1` is from the commit c290838. Its result and sweep name an input file,
`/study/prices.csv`, that is not there. `release-0.1-0bfe234` is from the last commit of 0.1.
"""

import csv
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import cran_opt as co
from tests.helpers import DATA


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(DATA / "release-0.1", tmp_path / "moved")


@pytest.fixture
def later(tmp_path):
    return shutil.copytree(DATA / "release-0.1-0bfe234", tmp_path / "later")


def test_the_case_opens(saved):
    assert co.read_case(saved / "case.json") == co.Case(
        antennas=[2, 1],
        channel=[[1, 0.5j, 0.25], [0.25, 1, -0.5j]],
        noise_w=[0.1, 0.2],
        sinr=[1, 3],
        energy_channel=[[0.5, 0.5, 0.5j]],
        min_harvest_w=0.05,
        harvest_efficiency=0.5,
        circuit_w=[0.5, 0.25],
        max_transmit_w=10,
        renewable_w=[1, 0],
        ahead_w=[0, 0.5],
        amplifier_efficiency=[0.5, 1],
        fronthaul_bps_hz=[np.inf, 2],
        price_renewable=0.02,
        price_ahead=0.07,
        price_spot=[0.15, 0.2],
        price_sell=0.05,
        grid_cap_w=8,
        allowed_links=[[1, 1], [0, 1]],
        constraints=[co.Constraint(np.diag([1, 0, 0]), 2, "first antenna")],
    )


def test_the_scenario_means_what_it_meant(saved):
    """A user typed it, so it gets today's defaults unless it states the old ones."""
    with pytest.raises(co.InputError, match="rated"):
        co.scenario(saved / "scenario.toml")
    old_defaults = {
        "series.wind.rated": 1.1,
        "market.real_time_known": True,
        "market.dispatch_floor": 0.405625,
        "learning.reward_unit": 4.05625e-07,
    }
    scenario = co.scenario(saved / "scenario.toml", old_defaults)
    assert scenario.network.circuit_w == pytest.approx(10**-0.3)
    assert (scenario.currency, scenario.filled) == ("EUR", {"wind": 1})
    assert scenario == co.load(saved / "result").scenario == co.load(saved / "sweep").scenario


def test_the_saved_scenario_runs_again_without_its_input_file(saved):
    trials = co.run(saved / "result" / "scenario.toml", "none", workers=1).trials
    first = trials[trials["rrh"] == 1]
    assert first["renewable_w"].tolist() == pytest.approx([0.8, 1.1, 0.75])
    assert first["price_ahead"].tolist() == pytest.approx([42.5e-6, -3.25e-6, 61e-6])


def is_written_as(value, text):
    if pd.isna(value):
        return text == ""
    return float(text) == value if isinstance(value, float) else text == str(value)


@pytest.mark.parametrize(
    "name",
    [
        "release-0.1/result",
        "release-0.1-0bfe234/finished/everything",
        "release-0.1-0bfe234/finished/cmab",
        "release-0.1-0bfe234/unfinished/emissions",
        "release-0.1-0bfe234/unfinished/reward",
    ],
)
def test_a_result_has_every_stored_value(name):
    result, files = co.load(DATA / name), list((DATA / name).glob("*.csv"))
    assert len(files) >= 3 and len(result.trials) and result.summary()
    for file in files:
        table, rows = getattr(result, file.stem), csv.DictReader(file.read_text().splitlines())
        columns, rows = rows.fieldnames, list(rows)
        assert len(table) == len(rows)
        for column in columns:
            assert all(map(is_written_as, table[column], [row[column] for row in rows])), column


def test_the_result_knows_what_made_it(saved):
    result = co.load(saved / "result")
    assert (result.policy, result.seed, result.complete) == ("cmab", 7, True)
    stored = json.loads((saved / "result" / "run.json").read_text())
    assert all(result.info[key] == stored[key] for key in stored.keys() - {"format", "tables"})
    assert "13.5%" in result.summary()


@pytest.mark.parametrize("name", ["trials", "arms", "slots", "terminals"])
def test_the_sweep_has_every_stored_value(saved, name):
    files = [pq.read_table(file).to_pandas() for file in (saved / "sweep" / name).iterdir()]
    stored = pd.concat([file for file in files if len(file)])
    stored = stored.sort_values(["terminals.sinr_db", "policy"], kind="stable", ignore_index=True)
    table = getattr(co.load(saved / "sweep"), name)
    pd.testing.assert_frame_equal(
        table[stored.columns], stored, check_dtype=False, check_exact=True
    )


def test_the_sweep_holds_the_same_run_as_the_result(saved):
    study = co.load(saved / "sweep")
    assert study.runs["status"].tolist() == ["finished"] * 4
    run = study.result("cmab", 7, {"terminals.sinr_db": 10})
    pd.testing.assert_frame_equal(run.trials, co.load(saved / "result").trials, check_exact=True)
    saving = study.summary().query("policy == 'cmab'")["saving"]
    assert saving.tolist() == pytest.approx([3.943e-6, 3.955e-6], rel=1e-3)


def test_a_later_result_draws_the_same_channels(later):
    """It has batteries, sharing, carbon and channel errors."""
    result = co.load(later / "finished" / "everything")
    case, stored = result.case(2, 2, 2), co.read_case(later / "everything-case.json")
    for name in ("channel", "energy_channel", "error_variance", "price_spot", "ahead_w"):
        np.testing.assert_allclose(getattr(case, name), getattr(stored, name), rtol=1e-9)
    assert co.solve(case).cost == pytest.approx(co.solve(stored).cost, rel=2e-4)


@pytest.mark.parametrize("name", ["errors", "emissions"])
def test_a_later_sweep_has_every_stored_value(later, name):
    folder = later / "sweeps" / name
    study = co.load(folder)
    assert set(study.runs["status"]) == {"finished"} and str(study)
    for run in study.runs.itertuples():
        result = study.result(run.policy)
        for table in ("trials", "arms", "slots"):
            stored = pq.read_table(folder / table / f"{run.run}.parquet").to_pandas()
            stored = stored.drop(columns=["policy", "seed"])
            pd.testing.assert_frame_equal(getattr(result, table), stored, check_exact=True)
