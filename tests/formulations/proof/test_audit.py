"""A solver's word counts for nothing: only beams and a checked dual point give a status."""

from dataclasses import replace

import numpy as np
import pytest

import cran_opt as co
from benchmarks.checking import proven_bound
from formulations.proof import certificate
from formulations.proof.audit import audit
from tests.helpers import reference_case


class Replay:
    def __init__(self, answer):
        self.answer = answer

    def solve_fixed(self, case, links):
        return self.answer


@pytest.fixture(scope="module")
def best():
    return co.solve(reference_case("full"))


def replayed(best, case=None, **changes):
    answer = co.Answer(beams=best.beams, energy_beams=best.energy_beams, dual=best.dual)
    return co.solve(case or best.case, Replay(replace(answer, **changes)))


def test_the_true_answer_is_optimal_and_without_its_dual_only_feasible(best):
    assert replayed(best).status == "optimal"
    assert replayed(best, dual=None).status == "feasible"


def test_wasteful_beams_get_their_own_cost_and_gap(best):
    solution = replayed(best, beams=1.01 * best.beams)
    assert solution.status == "feasible"
    assert solution.gap == pytest.approx((solution.cost - best.cost) / solution.scale, abs=1e-6)
    assert solution.gap > 1e-3


@pytest.mark.parametrize(
    ("kind", "tighter"),
    [
        ("SINR", lambda s, f: {"sinr": s.sinr * f}),
        ("harvest", lambda s, f: {"min_harvest_w": s.harvest_w * f}),
        ("transmit power", lambda s, f: {"max_transmit_w": s.transmit_w / f}),
        ("grid cap", lambda s, f: {"grid_cap_w": s.need_w.sum() / f}),
        (
            "mine",
            lambda s, f: {
                "constraints": [co.Constraint(np.eye(24), s.transmit_w.sum() / f, "mine")]
            },
        ),
    ],
)
def test_each_constraint_is_held_to_a_millionth(best, kind, tighter):
    near, past = (best.case.replace(**tighter(best, 1 + excess)) for excess in (5e-7, 2e-6))
    assert replayed(best, near, dual=None).status == "feasible"
    refused = replayed(best, past, dual=None)
    assert refused.status == "failed"
    assert kind in refused.message


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("fronthaul", {"fronthaul_bps_hz": 39}),
        ("allowed links", {"allowed_links": 1 - np.eye(3, 6)}),
    ],
)
def test_links_are_read_from_the_beams(best, kind, changes):
    report = audit(best.case.replace(**changes), best.beams, best.energy_beams)
    assert (report.passed, report.violated) == (False, kind)


@pytest.mark.parametrize(
    "spoil", [np.conj, lambda w: w * np.nan, lambda w: w[1:], lambda w: w * 1e200, lambda w: "w"]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_spoilt_beams_fail(best, spoil):
    assert replayed(best, beams=spoil(best.beams)).status == "failed"


def test_an_inflated_dual_proves_no_infeasibility(best):
    solution = replayed(best, beams=None, dual=replace(best.dual, sinr=1e6 * best.dual.sinr))
    assert solution.status == "failed"
    assert solution.lower_bound <= best.cost


@pytest.mark.parametrize("name", ["full", "grid-cap-binds", "power-control-cvx"])
def test_the_certificate_agrees_with_the_full_matrices(name):
    case, rng = reference_case(name), np.random.default_rng(0)
    dual, accepted = co.solve(case).dual, 0
    for _ in range(60):
        shrink = rng.uniform(0.9, 1.0)
        moved = replace(
            dual,
            sinr=dual.sinr * shrink * rng.lognormal(0, 0.03, len(dual.sinr)),
            harvest=dual.harvest * shrink * rng.lognormal(0, 0.03, len(dual.harvest)),
        )
        links = case.allowed_links & (rng.random(case.allowed_links.shape) < 0.8)
        bound = certificate.lower_bound(case, links, moved)
        assert bound == pytest.approx(proven_bound(case, links, moved), abs=1e-5)
        accepted += bound > -np.inf
    assert 0 < accepted < 60


@pytest.mark.parametrize(
    "changes", [{"energy": np.full(3, 0.16)}, {"cap": -1.0}, {"power": np.ones(2)}]
)
def test_multipliers_out_of_range_prove_nothing(best, changes):
    dual = replace(best.dual, **changes)
    assert certificate.lower_bound(best.case, best.case.allowed_links, dual) == -np.inf


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sinr": [1, np.nan, 1]}, r"sinr \(entry 2\) is nan"),
        ({"noise_w": [1, 2]}, "noise_w has 2 values"),
        ({"price_sell": 0.2}, "sell > spot"),
        ({"channel": np.ones((3, 8))}, "9 antennas"),
        ({"ahead_w": -1}, "ahead_w .* 0 or more"),
        ({"antennas": [3, 3.5, 3]}, "integer"),
        ({"snr": 1}, "Did you mean 'sinr'"),
    ],
)
def test_a_bad_case_is_refused(changes, words):
    with pytest.raises(co.InputError, match=words):
        reference_case("small").replace(**changes)


@pytest.mark.parametrize(
    "arguments", [{"links": "exakt"}, {"gap": -1}, {"max_nodes": 0}, {"link_penalty": 1}]
)
def test_bad_arguments_are_refused(best, arguments):
    with pytest.raises(co.InputError, match=next(iter(arguments))[:4]):
        co.solve(best.case, **arguments)
