"""`evaluate`, on beams whose scores can be worked by hand."""

import numpy as np
import pytest

import cran_opt as co
from tests.helpers import reference_case

CASE = co.Case(
    antennas=[1, 1],
    channel=[[1, 1j], [0, 2]],
    noise_w=1,
    sinr=[3, 1],
    energy_channel=[[1, 0]],
    min_harvest_w=8,
    max_transmit_w=[9, 0.5],
    fronthaul_bps_hz=[5, 2.5],
    constraints=[co.Constraint(np.eye(2), 2, "exposure")],
    price_ahead=0.5,
    price_spot=1,
    price_sell=0.1,
)


def test_bad_beams_are_scored_with_each_shortfall():
    seen = co.evaluate(CASE, [[1, 1j], [0, 0.5]], energy_beams=[1, 0])
    np.testing.assert_allclose(seen.sinr, [4 / 2.25, 1 / 5])
    assert (seen.feasible, seen.worst, seen.violation, seen.cost) == (
        False,
        "transmit power",
        1.5,
        3.25,
    )
    assert (seen.transmit_w.tolist(), seen.harvest_w.tolist()) == ([2, 1.25], [2])
    assert seen.shortfalls.round(3).fillna(0).to_numpy().tolist() == [
        ["transmit power", "RRH 2", 1.25, 0.5, 1.5],
        ["fronthaul", "RRH 2", 3, 2.5, 1],
        ["SINR", "information terminal 2", 0.2, 1, 0.8],
        ["harvest", "energy terminal 1", 2, 8, 0.75],
        ["exposure", "the network", 0, 0, 0.625],
        ["SINR", "information terminal 1", 1.778, 3, 0.407],
    ]


def test_a_solutions_beams_score_as_it_says():
    case = reference_case("fronthaul")
    for links, worst in (("exact", ""), ("all", "fronthaul")):
        best = co.solve(case, links=links)
        seen = co.evaluate(case, best.beams, best.energy_beams)
        assert (seen.worst, seen.shortfalls.empty) == (worst, not worst)
        assert seen.cost == pytest.approx(best.cost, rel=1e-14)  # the compiled audit's last bits
        assert co.evaluate(case, best.beams, best.energy_beams, fronthaul=False).feasible


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1e200])
def test_no_beams_and_absurd_ones_are_infeasible(size):
    seen = co.evaluate(CASE, np.full((2, 2), size))
    assert not seen.feasible and len(seen.shortfalls) and "broken" in repr(seen)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((CASE, np.ones((1, 2))), r"shape \(1, 2\).*\(2, 2\)"),
        ((CASE, np.ones((1, 2, 2))), "shape"),
        ((CASE, np.ones((2, 2)), np.ones((2, 3))), r"energy_beams.*Transpose"),
        ((CASE, [[1, 1], [np.nan, 1]]), r"entry 2, 1"),
        ((np.ones((2, 2)), CASE), "Case first"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(co.InputError, match=words):
        co.evaluate(*arguments)
