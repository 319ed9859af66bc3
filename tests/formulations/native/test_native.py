"""The native solver against reference optima, closed forms and an independent check."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cran_opt as co
from benchmarks.checking import broken, faults, proven_bound
from benchmarks.random_cases import random_case
from tests.helpers import EXPECTED, reference_case

SEARCHED = [name for name in EXPECTED if "fronthaul" in name or name == "mixed-targets"]
PRICES = {"price_ahead": 0.5, "price_spot": 1, "price_sell": 0.1}


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_cases(name):
    expected, solution = EXPECTED[name], co.solve(reference_case(name))
    assert solution.status == expected["status"]
    if solution.status == "optimal":
        allowed = 1e-4 if name in SEARCHED else 1e-6
        assert solution.cost == pytest.approx(expected["cost"], abs=allowed * expected["scale"])
        assert solution.lower_bound <= expected["cost"] + 1e-7 * expected["scale"]
        assert not list(broken(solution.case, solution))


@pytest.mark.parametrize("name", [name for name in SEARCHED if "infeasible" not in name])
def test_searched_reference_cases_to_a_tight_gap(name):
    expected, solution = EXPECTED[name], co.solve(reference_case(name), gap=1e-6)
    assert solution.status == "optimal"
    assert solution.gap <= 1e-6
    assert solution.cost == pytest.approx(expected["cost"], abs=1e-6 * expected["scale"])


@pytest.mark.parametrize(
    ("name", "changes", "named", "not_named"),
    [
        ("infeasible-twins", {}, "SINR", "fronthaul"),
        ("infeasible-power", {}, "transmit power", "cap"),
        ("infeasible-power", {"fronthaul_bps_hz": 30}, "transmit power", "fronthaul"),
        ("infeasible-fronthaul", {}, "fronthaul", "power"),
        ("full", {"grid_cap_w": 1.0}, "grid cap", "SINR"),
        ("grid-cap-binds", {"grid_cap_w": 2.0}, "grid cap", "fronthaul"),
        ("small", {"min_harvest_w": 1.0}, "harvest", "SINR"),
        ("small", {"allowed_links": [[0, 1, 1]] * 3}, "SINR", "harvest"),
    ],
)
def test_infeasibility_names_what_is_in_the_way(name, changes, named, not_named):
    solution = co.solve(reference_case(name).replace(**changes))
    assert solution.status == "infeasible"
    assert named in solution.message
    assert not_named not in solution.message


@pytest.mark.parametrize("antennas", [1, 5, 64])
def test_one_terminal_gets_the_matched_filter(antennas):
    h = np.random.default_rng(0).normal(size=(1, antennas, 2)) @ [1, 1j]
    case = co.Case(antennas=[antennas], channel=h, noise_w=2, sinr=7, max_transmit_w=1e4, **PRICES)
    solution = co.solve(case)
    assert solution.transmit_w[0] == pytest.approx(14 / np.linalg.norm(h) ** 2, rel=1e-7)
    assert abs(np.vdot(h, solution.beams)) ** 2 == pytest.approx(14, rel=1e-7)


def test_energy_terminals_alone_need_a_covariance_of_rank_two():
    case = co.Case(
        antennas=[2],
        channel=[],
        noise_w=1,
        sinr=1,
        energy_channel=[[1, 0], [0, 1], [1, 1], [1, -1], [1, 1j], [1, -1j]],
        min_harvest_w=[1, 1, 2, 2, 2, 2],
        max_transmit_w=10,
        **PRICES,
    )
    solution = co.solve(case)
    assert solution.status == "optimal"
    covariance = solution.energy_beams.T @ solution.energy_beams.conj()
    assert covariance == pytest.approx(np.eye(2), abs=1e-6)


@pytest.mark.parametrize("circuit_w", [0, 3])
@pytest.mark.parametrize("links", ["exact", "reweighted", "all"])
def test_no_terminal_still_has_a_bill(circuit_w, links):
    case = co.Case(
        antennas=[2, 2],
        channel=[],
        noise_w=1,
        sinr=1,
        max_transmit_w=1,
        fronthaul_bps_hz=1,
        **PRICES,
    )
    solution = co.solve(case.replace(circuit_w=circuit_w), links=links)
    assert (solution.status, solution.cost) == ("optimal", 2 * circuit_w)


def test_a_terminal_that_asks_for_nothing_changes_nothing():
    case = reference_case("small")
    without = case.replace(
        energy_channel=case.energy_channel[1:], min_harvest_w=1e-9, harvest_efficiency=0.5
    )
    idle = co.solve(case.replace(min_harvest_w=[0, 1e-9]))
    assert idle.status == "optimal"
    assert idle.cost == pytest.approx(co.solve(without).cost, abs=1e-7)


@pytest.mark.parametrize("ahead_w", [[0.1, 0.2, 0.4], [0, 0, 0]])
def test_a_cap_that_the_purchases_fill_exactly(ahead_w):
    case = reference_case("small").replace(renewable_w=1.5, ahead_w=ahead_w)
    capped = co.solve(case.replace(grid_cap_w=round(sum(ahead_w), 9)))
    assert capped.status == "optimal"
    assert capped.cost == pytest.approx(co.solve(case).cost, abs=1e-6)


def test_the_slope_is_the_derivative_of_the_cost():
    case = reference_case("full").replace(ahead_w=[0.1, 1.7, 2.0])
    solution = co.solve(case)
    for n, step in enumerate(1e-3 * np.eye(3)):
        up, down = (co.solve(case.replace(ahead_w=case.ahead_w + s)).cost for s in (step, -step))
        assert solution.slope[n] == pytest.approx((up - down) / 2e-3, abs=1e-4)


@pytest.mark.parametrize("kind", ["limits", "floor", "indefinite"])
def test_users_constraints_bind_and_are_proven(kind):
    case = reference_case("small")
    free = co.solve(case)
    radiated = np.concatenate([free.beams, free.energy_beams])
    each_w = (np.abs(radiated) ** 2).sum(axis=0)
    most, least = np.eye(9)[each_w.argmax()], np.eye(9)[each_w.argmin()]
    constraints = {
        "limits": [co.Constraint(np.diag(row), 0.95 * each_w.max()) for row in np.eye(9)],
        "floor": [co.Constraint(-np.diag(least), -0.1)],
        "indefinite": [co.Constraint(np.diag(most - least), 0.5 * np.ptp(each_w))],
    }[kind]
    case = case.replace(constraints=constraints)
    solution = co.solve(case)
    assert solution.status == "optimal"
    assert list(broken(case, free))
    assert solution.lower_bound > free.cost
    assert not faults(case, solution)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(-9, 9))
def test_units_and_a_rotation_of_each_rrh_change_nothing(seed, exponent):
    case, rng = reference_case("full"), np.random.default_rng(seed)
    rotation = np.zeros((24, 24), complex)
    for start in (0, 8, 16):
        block = np.linalg.qr(rng.normal(size=(8, 8, 2)) @ [1, 1j])[0]
        rotation[start : start + 8, start : start + 8] = block
    unit = 10.0**exponent
    prices = {k: v / unit for k, v in vars(case).items() if k.startswith("price_")}
    turned = case.replace(
        channel=unit * case.channel @ rotation,
        energy_channel=unit * case.energy_channel @ rotation,
        noise_w=unit**2 * case.noise_w,
        min_harvest_w=unit**2 * case.min_harvest_w,
        **prices,
    )
    assert unit * co.solve(turned).cost == pytest.approx(EXPECTED["full"]["cost"], abs=1e-7)


def test_a_slice_of_the_soak():
    cases = [random_case(0, index) for index in range(400)]
    solutions = [co.solve(case) for case in cases]
    assert {k: wrong for k, s in enumerate(solutions) if (wrong := faults(s.case, s))} == {}
    statuses = [solution.status for solution in solutions]
    assert set(statuses) == {"optimal", "infeasible"}
    assert statuses.count("optimal") >= len(cases) / 2


def test_the_soak_refuses_a_false_bound_and_weak_beams():
    from dataclasses import replace

    solution = co.solve(case := reference_case("full"))
    raised = replace(solution.dual, sinr=1.001 * solution.dual.sinr)
    assert proven_bound(case, case.allowed_links, raised) == -np.inf
    assert "SINR" in faults(case, replace(solution, beams=0.999 * solution.beams))


@pytest.mark.parametrize("name", ["full", "fronthaul"])
def test_a_bound_of_zero_switches_an_antenna_off(name):
    case = reference_case(name)
    nulled = co.solve(case.replace(constraints=[co.Constraint(np.diag(np.eye(24)[0]), 0)]))
    channels = {"channel": case.channel[:, 1:], "energy_channel": case.energy_channel[:, 1:]}
    without = co.solve(case.replace(antennas=[7, 8, 8], **channels))
    assert nulled.status == "optimal"
    assert nulled.cost == pytest.approx(without.cost, abs=1e-4 * without.scale)
    assert nulled.lower_bound <= without.cost


def test_the_textbook_case_needs_no_iteration_and_other_cases_fall_through():
    scenario = co.scenario("paper", {"terminals.energy": 0})
    for case in co.cases(scenario, 5, new_layouts=True):
        quick = co.solve(case, links="all")
        assert quick.status == "optimal" and quick.counts["iterations"] == 0
        idle = co.Constraint(np.eye(24), 1e3)  # it binds nothing, but is not in the textbook
        slow = co.solve(case.replace(constraints=[idle]), links="all")
        assert slow.counts["iterations"] and quick.cost == pytest.approx(slow.cost, abs=1e-8)
        limited = co.solve(case.replace(max_transmit_w=0.9 * quick.transmit_w.max()), links="all")
        assert limited.status in ("optimal", "infeasible") and limited.counts["iterations"]
