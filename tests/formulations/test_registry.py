import os
import pickle
import subprocess

import numpy as np
import pytest

import cran_opt as co
from formulations import registry
from formulations.conic import backend
from formulations.conic.backend import translate
from formulations.memory import _cgroup_limits
from tests.cran_opt.sweeps.rigs import PROGRAM
from tests.helpers import case_path, installed, reference_case

TOY = reference_case("two-rrh-toy")


class MatchedFilter:
    def __init__(self, gain):
        self.gain = gain

    def solve_fixed(self, case, links):
        h = case.channel / np.sqrt(case.noise_w)[:, None]
        return co.Answer(beams=self.gain * h * np.sqrt(case.sinr) / np.linalg.norm(h) ** 2)


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_a_registered_solver_is_audited():
    co.register_solver("Matched", MatchedFilter(1.0))
    co.register_solver("weak", MatchedFilter(0.9))
    assert {"native", "scs", "cvxopt", "matched"} <= set(co.available_solvers())
    assert co.solve(TOY, "MATCHED").status == "feasible"
    assert "SINR" in co.solve(TOY, "weak").message
    with pytest.raises(co.InputError, match="when you make it"):
        co.solve(TOY, "matched", tolerance=1e-3)


@pytest.mark.parametrize(
    ("name", "solver", "words"),
    [
        ("SCS", MatchedFilter(1), "built-in"),
        ("mine", MatchedFilter, r"MatchedFilter\(\)"),
        ("mine", print, "solve_fixed"),
        ("", MatchedFilter(1), "name"),
    ],
)
def test_bad_registrations(name, solver, words):
    with pytest.raises(co.InputError, match=words):
        co.register_solver(name, solver)


@pytest.mark.parametrize(
    ("name", "words"),
    [("clarabell", "Did you mean 'clarabel'"), ("nag", "not installed"), ("osqp", "does not suit")],
)
def test_an_unusable_name_gets_the_list(name, words):
    with pytest.raises(co.InputError, match=f"{words}.*Available solvers: native, .*scs"):
        co.solve(TOY, name)


@pytest.mark.parametrize("solver", installed("native", "clarabel", "ecos", "scs", "cvxopt"))
def test_a_wrong_option_is_bad_input(solver):
    with pytest.raises(co.InputError, match="max_itre"):
        co.solve(TOY, solver, solver_options={"max_itre": 5})


@pytest.mark.parametrize(
    "settings",
    [{"tolerance": 0}, {"tolerance": np.nan}, {"max_iterations": 1.5}, {"solver_options": "x"}],
)
def test_bad_settings(settings):
    with pytest.raises(co.InputError, match=next(iter(settings))):
        co.solve(TOY, "scs", **settings)


@pytest.mark.parametrize("solver", installed("clarabel", "ecos", "scs", "cvxopt"))
def test_the_tolerance_reaches_the_solver(solver):
    case = reference_case("power-control-cvx")
    rough = co.solve(case, solver, tolerance=1e-2)
    assert rough.status != "optimal"
    assert co.solve(case, solver, tolerance=1e-9).gap < 1e-7


def test_own_options_win():
    stopped = co.solve(TOY, "clarabel", max_iterations=50, solver_options={"max_iter": 1})
    assert "MaxIterations" in stopped.message
    own = {"mosek_params": {"MSK_IPAR_INTPNT_MAX_ITERATIONS": 7}}
    nested = translate("mosek", 1e-5, 50, own)["mosek_params"]
    assert nested["MSK_IPAR_INTPNT_MAX_ITERATIONS"] == 7
    assert nested["MSK_DPAR_INTPNT_CO_TOL_REL_GAP"] == 1e-5


def test_settings_that_cannot_be_translated_are_not_ignored():
    with pytest.raises(co.InputError, match="solver_options"):
        translate("gurobi", 1e-5, None, {})


def test_a_solver_can_be_sent_to_a_worker():
    solver = registry.get_solver("scs", tolerance=1e-7)
    assert pickle.loads(pickle.dumps(solver)) == solver


def test_without_ecos_its_name_says_how_to_get_it_and_compare_goes_on(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ecos'] = None")

    def command(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            [*PROGRAM, *arguments], env=environment, capture_output=True, text=True
        )

    refused = command("solve", case_path("two-rrh-toy"), "--solver=ecos")
    assert (refused.returncode, "pip install ecos" in refused.stderr) == (2, True)
    compared = command("compare", case_path("two-rrh-toy"))
    assert (compared.returncode, "ECOS is not installed" in compared.stderr) == (0, True)
    assert "clarabel" in compared.stdout


def test_scip_is_not_offered_since_it_gives_no_multipliers(monkeypatch):
    monkeypatch.setattr(backend, "INSTALLED_SOLVERS", [*backend.INSTALLED_SOLVERS, "SCIP"])
    assert "scip" not in co.available_solvers()
    with pytest.raises(co.InputError, match=r"scip does not suit.*multipliers"):
        co.solve(TOY, "scip")


def test_moseks_eps_sets_its_tolerances():
    nested = translate("mosek", None, None, {"eps": 1e-3})["mosek_params"]
    assert nested["MSK_DPAR_INTPNT_CO_TOL_REL_GAP"] == 1e-3


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("4:memory:/slurm/job_7/step_0", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_a_batch_jobs_memory_limit_is_found(line, file, tmp_path):
    for name, text in {"proc/self/cgroup": line, f"sys/fs/cgroup/{file}": "4096\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "sys/fs/cgroup/memory.max").write_text("max\n")
    assert list(_cgroup_limits(tmp_path)) == [4096]
