"""Each part of the problem, in each form, against closed forms and the native solver."""

import numpy as np
import pytest

import cran_opt as co
from formulations.conic import parametrised
from formulations.proof import audit
from formulations.registry import get_solver
from tests.helpers import installed, needs_ecos, reference_case

every_form = pytest.mark.parametrize("solver", installed("clarabel", "ecos", "cvxopt"))
PRICES = {"price_ahead": 0.5, "price_spot": 1.0, "price_sell": 0.2, "max_transmit_w": 10.0}
TINY = co.Case(
    antennas=[2, 2],
    channel=[[3, 2j, 1, -1j], [1j, -1, 2, 3 + 1j]],
    noise_w=1.0,
    sinr=[4.0, 2.0],
    energy_channel=[[1, 1j, 0.5, 0.2]],
    min_harvest_w=0.8,
    circuit_w=0.5,
    renewable_w=[2.0, 0.1],
    amplifier_efficiency=[0.5, 0.8],
    **PRICES,
)
TOWARDS, AWAY = np.array([1, -1j, 0.3, 1]), np.array([0.5, 1, 1j, -1])


def outer(vector):
    return np.outer(vector, vector.conj())


BINDING = {
    "power limit": {"max_transmit_w": [0.3, 10]},
    "grid cap": {"grid_cap_w": 0.6, "price_spot": [3.0, 0.3], "price_sell": [3.0, 0.2]},
    "links": {"allowed_links": [[1, 0], [1, 1]]},
    "each antenna": {"constraints": [co.Constraint(np.diag(row), 0.2) for row in np.eye(4)]},
    "interference": {"constraints": [co.Constraint(outer(TOWARDS), 1e-3)]},
    "indefinite": {"constraints": [co.Constraint(outer(TOWARDS) - outer(AWAY), -2.0)]},
}
IMPOSSIBLE = {
    "no link": {"allowed_links": [[1, 0], [1, 0]]},
    "no energy channel": {"energy_channel": [[0, 0, 0, 0]]},
    "harvest": {"min_harvest_w": 100.0},
    "cap below the circuits": {"grid_cap_w": 0.1},
    "own": {"constraints": [co.Constraint(np.eye(4), 0.01)]},
}


@every_form
@pytest.mark.parametrize("change", BINDING)
def test_binding_constraints(solver, change):
    case = TINY.replace(**BINDING[change])
    loose = case.replace(max_transmit_w=10, grid_cap_w=None, allowed_links=None, constraints=())
    expected, solution = co.solve(case), co.solve(case, solver)
    assert expected.cost > co.solve(loose).cost + 1e-4
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(expected.cost, abs=2e-6 * expected.scale)


@every_form
@pytest.mark.parametrize("change", IMPOSSIBLE)
def test_infeasibility_is_proven(solver, change):
    assert co.solve(TINY.replace(**IMPOSSIBLE[change]), solver).status == "infeasible"


@every_form
def test_terminals_of_one_kind_or_none(solver):
    """One terminal takes `target / ‖h‖²`, however many antennas there are."""
    h = np.arange(1, 41) * np.exp(1j * np.arange(40)) / 100
    bare = {"antennas": [40], "noise_w": 1.0, "sinr": 2.0, "circuit_w": 1.0, **PRICES}
    power_w = 2 / np.linalg.norm(h) ** 2
    for case, cost in (
        (co.Case(channel=[h], **bare), 1 + power_w),
        (co.Case(channel=[], energy_channel=[h, h], min_harvest_w=[2, 0], **bare), 1 + power_w),
        (co.Case(channel=[], **bare | {"antennas": [2]}), 1.0),
    ):
        solution = co.solve(case, solver)
        assert solution.status == "optimal"
        assert solution.cost == pytest.approx(cost, rel=2e-6)


@pytest.mark.parametrize("solver", installed("clarabel", "ecos", "scs", "cvxopt"))
def test_a_weighted_round(solver):
    case = TINY.replace(fronthaul_bps_hz=[3.0, np.inf])
    weights = co.LinkWeights(
        load=np.array([[8.0, 60], [9, 9]]), penalty=np.array([[0.3, 0], [0, 0.1]])
    )

    def measured(name):
        answer = get_solver(name).solve_weighted(case, case.allowed_links, weights)
        powers = audit.rrh_powers(case, answer.beams)
        found = audit.audit(case, answer.beams, answer.energy_beams, fronthaul=False)
        assert found.violation < 1e-4
        return (weights.load * powers)[0].sum(), found.cost + (weights.penalty * powers).sum()

    load, objective = measured(solver)
    assert load == pytest.approx(3.0, rel=1e-4)
    assert objective == pytest.approx(measured("native")[1], abs=2e-4)


@pytest.mark.parametrize(
    ("solver", "masks"),
    [
        pytest.param(
            "ecos", [[[1, 1], [1, 1]], [[1, 0], [1, 1]], [[1, 0], [0, 1]]], marks=needs_ecos
        ),
        ("clarabel", [[[1, 0], [1, 1]], [[1, 1], [0, 1]], [[0, 1], [1, 1]]]),
    ],
)
def test_link_sets_share_a_compiled_program(solver, masks):
    parametrised._built.cache_clear()
    for mask in masks:
        assert co.solve(TINY.replace(allowed_links=mask), solver).status == "optimal"
    assert parametrised._built.cache_info().misses == 1


@needs_ecos
def test_a_large_cone_program_gives_the_same_without_parameters(monkeypatch):
    expected = co.solve(TINY, "ecos")
    parametrised._built.cache_clear()
    monkeypatch.setattr("formulations.conic.second_order._COMPILE_LIMIT", 0)
    solution = co.solve(TINY, "ecos")
    parametrised._built.cache_clear()
    assert solution.status == "optimal"
    assert solution.cost == pytest.approx(expected.cost, abs=1e-7)


def test_a_solve_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("formulations.memory.bytes_free", lambda: 8e9)
    solution = co.solve(reference_case("seven-rrhs"), "clarabel")
    assert solution.status == "failed"
    assert "GB" in solution.message
    assert "native" in solution.message
