"""`on_failure="skip"`: a frame that is not served is counted, and never looks cheap."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cran_opt as co
from cran_opt.catalogue import BUILT_IN
from cran_opt.cli.main import main
from tests.cran_opt.runs.rigs import Wrapped, assert_same_tables, small, with_needs
from tests.helpers import AWKWARD

SKIP = {"on_failure": "skip"}
NEEDS = with_needs([[[0.1], [0.4], [0.9]], [[0.4], [0.4], [0.4]]], network__grid_cap_w=0.5)


def shy(case):
    """Trouble on the expensive frames."""
    if case.renewable_w[0] == 0.6:
        raise RuntimeError("too expensive")


def test_failures_are_counted_apart_from_outages(tmp_path):
    result = co.run(NEEDS, "none", solver=Wrapped(shy), out=tmp_path, baseline=True, **SKIP)
    assert result.slots[["outages", "failures"]].to_numpy().tolist() == [[1, 1], [0, 3]]
    assert result.trials["status"].tolist() == ["optimal", "failed", "infeasible", *["failed"] * 3]
    np.testing.assert_allclose(result.slots["cost"], [0.1 * 0.15, np.nan])
    assert "Failures:        4 more" in result.summary()
    assert "failure" in [line.get_label() for line in result.plot().axes[0].lines]
    assert_same_tables(co.load(tmp_path), result)
    assert "failures" not in co.run(NEEDS, "none").slots


def test_a_solver_that_fails_on_the_expensive_frames_does_not_look_cheap():
    def never(case):
        raise RuntimeError

    solvers = {"native": "native", "shy": Wrapped(shy), "never": Wrapped(never)}
    study = co.sweep(NEEDS, "none", 2, {"solver": solvers}, workers=1, **SKIP)
    summary = study.summary(values={"solver": "native"}).set_index("solver").loc[list(solvers)]
    np.testing.assert_allclose(summary["cost"], [0.015, 0.015, np.nan])
    np.testing.assert_allclose(summary["saving"], [0, 0, np.nan])
    assert summary["failures"].tolist() == [0, 8, 12]
    costs = co.compare_policies(study).groupby("solver")["cost"].mean()
    np.testing.assert_allclose(costs[list(solvers)], [0.015, 0.015, np.nan])
    assert "failures" in str(co.load(study.folder))


@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name != "fixed"])
def test_every_policy_goes_on_with_a_heuristic_that_misses_frames(policy):
    slots = co.run(small(), policy, seed=1, solver="mrt", links="nearest", **SKIP).slots
    assert 0 < slots["failures"].sum() < 8 and not slots["outages"].any()


def test_a_run_that_stopped_at_a_node_limit_goes_on_by_skipping(tmp_path, capsys):
    scenario = co.scenario(
        AWKWARD / "cellfree.toml", {"network.rrhs": 6, "terminals.information": 4}
    )
    with pytest.raises(co.SolveError, match="on_failure"):
        co.run(scenario, "none", max_nodes=20, out=tmp_path)
    result = co.run(scenario, "none", max_nodes=20, out=tmp_path, **SKIP)
    assert "after slot 4" in capsys.readouterr().err
    assert_same_tables(result, co.run(scenario, "none", max_nodes=20, **SKIP))
    assert result.slots["failures"].tolist() == [0, 0, 0, 0, 1, 0]
    with pytest.raises(co.InputError, match="on_failure 'skip', not 'stop'"):
        co.run(scenario, "none", max_nodes=20, out=tmp_path)


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_from_the_command_line(command, tmp_path):
    arguments = [command, "paper", "--set=learning.slots=1", "--solver=mrt", f"--out={tmp_path}"]
    codes = [
        CliRunner().invoke(main, [*arguments, f"--on-failure={choice}", "--workers=1"]).exit_code
        for choice in ("skipp", "stop", "skip")
    ]
    assert codes == [2, 1, 0]
    pd.testing.assert_series_equal(
        co.load(tmp_path).slots["failures"], pd.Series([10], name="failures")
    )
