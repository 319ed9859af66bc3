"""Terms of the audit, the status and the slope that only an unusual case brings into play."""

import numpy as np
import pytest

import cran_opt as co
from formulations.proof.audit import audit
from formulations.proof.status import verdict
from tests.helpers import reference_case


@pytest.fixture(scope="module")
def best():
    return co.solve(reference_case("small"))


def passes(best, **changes):
    return audit(best.case.replace(**changes), best.beams, best.energy_beams).passed


def test_the_grid_cap_counts_what_is_bought_ahead_and_not_needed(best):
    ahead_w = np.maximum(best.need_w, 0) + 1
    assert passes(best, ahead_w=ahead_w, grid_cap_w=1.001 * ahead_w.sum())
    assert not passes(best, ahead_w=ahead_w, grid_cap_w=0.999 * ahead_w.sum())


@pytest.mark.parametrize(("share", "holds"), [(1.001, True), (0.999, False)])
def test_a_complex_constraint_measures_the_power_that_its_receiver_gets(best, share, holds):
    p = np.exp(1j * np.arange(best.beams.shape[1]))
    received_w = sum(abs(np.vdot(p, w)) ** 2 for w in [*best.beams, *best.energy_beams])
    limit = co.Constraint(np.outer(p, p.conj()), share * received_w)
    assert passes(best, constraints=[limit]) == holds


@pytest.mark.parametrize(("proven", "status"), [(0.99e-4, "optimal"), (1.01e-4, "feasible")])
def test_optimal_needs_the_very_gap_that_was_asked_for(best, proven, status):
    answer = co.Answer(beams=best.beams, energy_beams=best.energy_beams)
    bound = best.cost - proven * best.scale
    assert verdict(best.case, answer, bound, 1e-4, fronthaul=False).status == status


def test_the_slope_is_the_derivative_where_the_grid_cap_binds():
    case = reference_case("grid-cap-binds")
    case = case.replace(ahead_w=case.ahead_w + 1e-3)
    solution = co.solve(case, links="all")
    assert solution.dual.cap > 5e-4  # well above what the differences resolve
    for n, step in enumerate(1e-4 * np.eye(case.rrhs)):
        moved = (case.replace(ahead_w=case.ahead_w + each) for each in (step, -step))
        up, down = (co.solve(each, links="all", tolerance=1e-10).cost for each in moved)
        assert solution.slope[n] == pytest.approx((up - down) / 2e-4, abs=1e-4)
