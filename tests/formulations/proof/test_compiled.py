"""The compiled audit and certificate, held to their NumPy twins on awkward cases."""

from dataclasses import replace

import numpy as np
import pytest

import cran_opt as co
from benchmarks.random_cases import random_case
from formulations.proof import audit, certificate, compiled


def solved(indexes):
    for index in indexes:
        case, rng = random_case(7, index), np.random.default_rng(index)
        matrix = rng.normal(size=(case.channel.shape[1],) * 2)
        own = [co.Constraint(matrix + matrix.T, 0.1)] * (index % 5 == 0 and len(matrix) < 20)
        yield co.solve(case.replace(sleep_w=None, constraints=own), links="all"), rng


def test_the_certificates_accept_the_same_points_with_the_same_bound():
    verdicts = []
    for found, rng in solved(range(150)):
        case, dual = found.case, found.dual
        for name in ("sinr", "harvest", "power", "energy", "constraints"):
            size = np.shape(value := getattr(dual, name))
            factor = rng.choice(
                [0.9, 0.999, 1.001, 2, -1, np.nan], size, p=[0.4, 0.3, 0.14, 0.1, 0.03, 0.03]
            )
            inside = replace(dual, sinr=0.9999 * dual.sinr, harvest=0.9999 * dual.harvest)
            point = replace(inside, **{name: value * factor})
            for links in (case.allowed_links, rng.random(case.allowed_links.shape) < 0.7):
                with np.errstate(all="ignore"):
                    expected = certificate.lower_bound(case, links, point)
                rounding = 1e-15 * dual.cap * case.ahead_w.sum()  # in cap − ΣB
                bound = compiled.lower_bound(case, links, point)
                assert bound == pytest.approx(expected, 1e-9, rounding + 1e-12)
                verdicts.append(expected > -np.inf)
    assert 0.2 < np.mean(verdicts) < 0.8


def test_the_audits_measure_the_same_and_pass_the_same_beams():
    verdicts = []
    for found, rng in solved(range(150)):
        if found.status != "optimal":
            continue
        asleep = found.case.replace(sleep_w=0.5 * found.case.circuit_w)
        silent = np.repeat(rng.random(found.case.rrhs) < 0.9, found.case.antennas)
        for factor in (1, 1 - 1e-7, 1 - 1e-5, 1.05, 1e200, silent, 1 + 1e-30 * ~silent + 0j):
            beams = factor * found.beams + (1e-40 if rng.random() < 0.2 else 0)
            given = beams, factor * found.energy_beams, rng.random() < 0.5, found.flow_w
            with np.errstate(all="ignore"):
                seen, expected = (each.audit(asleep, *given) for each in (compiled, audit))
            assert seen.passed == expected.passed and (seen.links == expected.links).all()
            verdicts.append(seen.passed)
            for name in ("transmit_w", "flow_w", "sinr", "harvest_w", "scale") * seen.passed:
                assert getattr(seen, name) == pytest.approx(getattr(expected, name), 1e-8, 0)
            if seen.passed:
                assert seen.cost == pytest.approx(expected.cost, 1e-10, 1e-12 * seen.scale)
                assert seen.violation == pytest.approx(expected.violation, abs=1e-9)
    assert 0.2 < np.mean(verdicts) < 0.8
