"""The public cvxpy model."""

import cvxpy as cp
import numpy as np
import pytest

import cran_opt as co
from tests.helpers import EXPECTED, needs_ecos, reference_case

CASE = co.Case(
    antennas=[3, 1],
    channel=[[3, 2j, 1, -1j], [1j, -1, 2, 3 + 1j]],
    noise_w=1.0,
    sinr=[4.0, 2.0],
    max_transmit_w=10.0,
    price_ahead=0.5,
    price_spot=1.0,
    price_sell=0.2,
)


def test_unchanged_it_is_the_built_in_problem():
    model = co.Model(reference_case("small"))
    solution = model.solve()
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(EXPECTED["small"]["cost"], abs=1e-7)
    assert model.transmit_w.value == pytest.approx(solution.transmit_w, rel=1e-5)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_an_added_constraint_agrees_with_the_same_one_as_data(solver):
    victim = np.array([1, 1j, 0.5, -1])
    model = co.Model(CASE)
    model.add(cp.real(1e-12 * victim.conj() @ model.covariance @ victim) <= 0.02e-12)
    solution = model.solve(solver)
    as_data = [co.Constraint(np.outer(victim, victim.conj()), 0.02)]
    expected = co.solve(CASE.replace(constraints=as_data))
    assert expected.cost > co.solve(CASE).cost + 1e-3
    assert solution.status == "feasible"
    assert "added constraints" in solution.message
    assert solution.cost == pytest.approx(expected.cost, abs=1e-6)
    assert solution.lower_bound <= expected.cost


def test_constraints_that_do_not_bind_leave_it_optimal():
    model, spare = co.Model(CASE), cp.Variable()
    model.add(model.covariance << 5 * np.eye(4))
    model.add(cp.norm(model.transmit_w) + spare <= 7)
    model.add(spare == 1)
    assert model.solve().status == "optimal"


def test_a_binding_constraint_with_no_constant_side():
    model = co.Model(CASE)
    model.add(model.transmit_w[0] - model.transmit_w[1] == 0)
    solution = model.solve()
    assert solution.status == "feasible"
    assert solution.transmit_w[0] == pytest.approx(solution.transmit_w[1], rel=1e-6)


def test_a_constraint_that_only_a_higher_rank_meets_fails():
    model = co.Model(CASE)
    model.add(model.beam_covariances[0] >> 0.01 * np.eye(4), "spread")
    solution = model.solve()
    assert solution.status == "failed"
    assert "spread" in solution.message


def test_only_the_cases_own_constraints_are_proven_infeasible():
    model = co.Model(CASE)
    model.add(cp.sum(model.transmit_w) <= 1e-3)
    assert model.solve().status == "failed"
    assert co.Model(CASE, links=[[1, 0], [1, 0]]).solve().status == "infeasible"


def test_given_links_are_kept_and_must_fit_the_fronthaul():
    case = CASE.replace(fronthaul_bps_hz=[5.0, 2.0])
    expected = co.solve(case)
    solution = co.Model(case, expected.links).solve()
    assert (solution.links == expected.links).all()
    assert solution.cost == pytest.approx(expected.cost, abs=1e-6)
    assert "fronthaul" in co.Model(case, np.ones((2, 2))).solve().message


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda model: model.add(cp.norm(model.transmit_w) >= 1), "not convex"),
        (lambda model: model.add(True), "cvxpy constraint"),
        pytest.param(lambda model: model.solve("ecos"), "semidefinite", marks=needs_ecos),
        (lambda model: model.solve("native"), "semidefinite"),
        (lambda model: co.Model(CASE, "exact"), "mask"),
        (
            lambda model: co.Model(CASE.replace(antennas=[2000] * 2, channel=np.ones((2, 4000)))),
            "GB",
        ),
    ],
)
def test_misuse(misuse, words):
    with pytest.raises(co.InputError, match=words):
        misuse(co.Model(CASE))
