"""`admit` against brute force."""

from itertools import combinations, count, islice

import numpy as np
import pytest

import cran_opt as co
from tests.formulations.rigs import fading, random_case


def overloaded_cases():
    """Short of antennas, power, fronthaul or grid cap, with 4 to 9 terminals."""
    for seed in count():
        rng = np.random.default_rng(seed)
        terminals = int(rng.integers(4, 10))
        changes = [
            {},
            {"max_transmit_w": rng.uniform(0.5, 3)},
            {"fronthaul_bps_hz": rng.uniform(2, 5)},
            {"error_variance": 0.05, "energy_channel": fading(rng, 1, 4), "min_harvest_w": 1},
            {"grid_cap_w": rng.uniform(3, 8), "sleep_w": 0.1, "flows": [co.Flow(1, 2, max_w=1)]},
        ][seed % 5]
        case = random_case(rng, terminals, (2, 2), sinr=rng.uniform(0.3, 4, terminals), **changes)
        if co.solve(case).status == "infeasible":
            yield case


def only(case, terminals):
    kept = {name: getattr(case, name)[terminals] for name in ("channel", "noise_w", "sinr")}
    if case.error_variance is not None:
        kept["error_variance"] = case.error_variance[terminals]
    return case.replace(**kept)


def check(case):
    some = co.admit(case)
    assert some.proven
    assert some.solution.status == "optimal"
    assert some.solution.case == only(case, some.served)
    for larger in combinations(range(len(case.sinr)), some.served.sum() + 1):
        assert co.solve(only(case, list(larger))).status == "infeasible"


def test_no_set_with_one_more_terminal_can_be_served():
    for case in islice(overloaded_cases(), 15):
        check(case)


@pytest.mark.slow
def test_two_hundred_cases():
    for case in islice(overloaded_cases(), 200):
        check(case)


def test_a_case_that_can_be_served_keeps_everyone():
    case = random_case(np.random.default_rng(0))
    some = co.admit(case)
    assert some.served.all() and some.proven and some.solution.cost == co.solve(case).cost


def test_a_search_that_is_cut_short_or_a_heuristic_proves_nothing():
    case = random_case(np.random.default_rng(0), 9, (2, 2))
    most = co.admit(case).served.sum()
    for some in (co.admit(case, max_nodes=1), co.admit(case, "zf")):
        assert 0 < some.served.sum() <= most
        assert not some.proven
        assert some.solution.status in ("optimal", "feasible")


def test_counting_the_fronthauls_room_proves_a_large_case():
    case = random_case(np.random.default_rng(0), 30, (8, 8), sinr=1, fronthaul_bps_hz=3)
    some = co.admit(case)
    assert (some.served.sum(), some.proven) == (6, True)


def test_a_harvest_that_cannot_be_met_leaves_no_one_served():
    rng = np.random.default_rng(0)
    some = co.admit(random_case(rng, energy_channel=fading(rng, 1, 6), min_harvest_w=1e6))
    assert some.proven and not some.served.any()
    assert "harvest" in some.solution.message
