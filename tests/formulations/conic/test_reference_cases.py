"""Each cvxpy solver gives a true status on the cases whose optima are known."""

import numpy as np
import pytest

import cran_opt as co
from tests.helpers import EXPECTED, installed, needs_ecos, reference_case

SOLVERS = installed("clarabel", "ecos", "scs", "cvxopt")
QUICK = ["two-rrh-toy", "power-control-cvx", "small", "infeasible-twins"]
FIXED = [name for name in EXPECTED if np.isinf(reference_case(name).fronthaul_bps_hz).all()]


def true_error(name, solution):
    """How far the cost is from the optimum, once it is seen that nothing false is claimed."""
    expected = EXPECTED[name]
    if expected["status"] == "infeasible":
        assert solution.status in ("infeasible", "failed")
        return 0.0 if solution.status == "infeasible" else np.inf
    assert solution.status != "infeasible"
    if solution.status == "failed":
        return np.inf
    error = (solution.cost - expected["cost"]) / solution.scale
    assert -2e-6 <= error <= solution.gap + 1e-7
    assert (solution.status == "optimal") == (solution.gap <= 1e-6)
    return error


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", QUICK)
def test_small_cases_are_solved_and_proven(solver, name):
    solution = co.solve(reference_case(name), solver)
    assert solution.status == EXPECTED[name]["status"]
    assert true_error(name, solution) <= 1e-6


@pytest.mark.parametrize("name", ["no-energy-terminals", "macro-site", "infeasible-power"])
@needs_ecos
def test_ecos_proves_full_size_cases(name):
    solution = co.solve(reference_case(name), "ecos")
    assert solution.status == EXPECTED[name]["status"]
    assert true_error(name, solution) <= 1e-6


def test_interference_far_above_the_noise_is_whitened_again():
    name = "more-terminals-than-antennas"
    assert true_error(name, co.solve(reference_case(name), "scs")) <= 1e-5


@pytest.mark.parametrize("solver", installed("ecos", "cvxopt"))
def test_link_search(solver):
    solution = co.solve(reference_case("small-fronthaul"), solver)
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(EXPECTED["small-fronthaul"]["cost"], abs=1e-4 * 0.46)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "accuracy", "share"),
    [
        pytest.param("ecos", 1e-4, 0.9, marks=needs_ecos),
        ("clarabel", 1e-4, 0.9),
        ("scs", 1e-3, 0.5),
    ],
)
def test_every_case_with_fixed_links(solver, accuracy, share):
    reached = []
    for name in FIXED:
        solution = co.solve(reference_case(name), solver)
        error = true_error(name, solution)
        print(solver, name, solution, f"error {error:.1e}")
        if EXPECTED[name]["status"] == "optimal" and "would need" not in solution.message:
            reached.append(error <= accuracy)
        if name == "full" and solver != "scs":
            assert solution.status == "optimal"
    assert np.mean(reached) >= share


@pytest.mark.parametrize(
    "size",
    [{"learning.slots": 2, "learning.frames": 1}, pytest.param({}, marks=pytest.mark.slow)],
)
def test_the_learner_buys_the_same_with_every_solver(size):
    scenario = co.scenario("small", size)
    native, *others = (
        co.run(scenario, solver=solver, links="all", workers=1).trials["package"].tolist()
        for solver in installed("native", "clarabel", "ecos")
    )
    assert len(set(native)) > 2
    assert others == [native] * len(others)
