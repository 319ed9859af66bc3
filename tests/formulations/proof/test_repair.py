from dataclasses import replace

import numpy as np
import pytest

import cran_opt as co
from formulations.proof.certificate import lower_bound
from formulations.proof.repair import repair
from tests.helpers import EXPECTED, reference_case


def repaired_gap(name, spoil):
    case = reference_case(name)
    spoilt = spoil(co.solve(case).dual)
    assert lower_bound(case, case.allowed_links, spoilt) == -np.inf
    bound = lower_bound(case, case.allowed_links, repair(case, case.allowed_links, spoilt))
    return (EXPECTED[name]["cost"] - bound) / EXPECTED[name]["scale"]


@pytest.mark.parametrize("name", ["full", "no-energy-terminals", "power-limit-binds"])
def test_sinr_multipliers_are_recovered_from_the_others(name):
    assert abs(repaired_gap(name, lambda dual: replace(dual, sinr=dual.sinr * 1.5))) < 1e-6


@pytest.mark.parametrize("name", ["full", "grid-cap-binds", "macro-site"])
@pytest.mark.parametrize("error", [1e-5, 1e-2])
def test_the_bound_loses_no_more_than_the_point_is_off(name, error):
    def spoil(dual):
        up = 1 + error
        return replace(
            dual, sinr=dual.sinr * up, harvest=dual.harvest * up, power=dual.power - 1e-9
        )

    assert -1e-7 < repaired_gap(name, spoil) < 3 * error


def test_any_numbers_give_a_true_bound():
    case, rng = reference_case("small"), np.random.default_rng(0)
    for _ in range(20):
        sinr, harvest, power, energy = (
            rng.normal(size=n) * 10.0 ** rng.integers(-6, 4) for n in (3, 2, 3, 3)
        )
        given = co.DualPoint(
            sinr=sinr, harvest=harvest, power=power, energy=energy, cap=rng.normal()
        )
        bound = lower_bound(case, case.allowed_links, repair(case, case.allowed_links, given))
        assert -np.inf < bound <= EXPECTED["small"]["cost"] + 1e-7


@pytest.mark.parametrize("sinr", [np.ones(2), np.full(3, np.nan), np.full(3, 1e308), None, "abc"])
def test_a_malformed_point_is_dropped(sinr):
    case = reference_case("small")
    assert repair(case, case.allowed_links, replace(co.solve(case).dual, sinr=sinr)) is None
