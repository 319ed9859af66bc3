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


@pytest.mark.parametrize(
    ("above", "status"), [(1e-9, "optimal"), (1e-4, "failed"), (1e3, "failed")]
)
def test_a_bound_above_the_cost_of_valid_beams_proves_nothing(above, status):
    """At the last, the bound would even prove the case infeasible."""
    found = co.solve(case := reference_case("full"))
    answer = co.Answer(beams=found.beams, energy_beams=found.energy_beams, dual=found.dual)
    judged = verdict(case, answer, found.cost + above * found.scale, 1e-6, fronthaul=False)
    assert judged.status == status
    assert judged.lower_bound <= co.evaluate(case, found.beams, found.energy_beams).cost


def test_beams_that_use_the_audits_tolerance_may_cost_less_than_the_bound():
    found = co.solve(case := reference_case("full"), tolerance=1e-10)
    quieter = np.sqrt(1 - 9e-7)
    beams = {"beams": quieter * found.beams, "energy_beams": quieter * found.energy_beams}
    judged = verdict(case, co.Answer(**beams, dual=found.dual), found.lower_bound, 1e-6, False)
    assert judged.cost < found.lower_bound
    assert judged.status == "optimal"
