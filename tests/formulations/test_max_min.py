"""`max_min` against closed forms, a published value, and solves on both sides of its answer."""

import numpy as np
import pytest
from scipy.io import loadmat

import cran_opt as co
from tests.formulations.rigs import UNIT_PRICES, fading, random_case
from tests.helpers import shared_data

WITHIN = 10 ** (0.001 / 10)


def test_one_terminal_takes_all_the_power():
    case = co.Case(
        antennas=[1, 1], channel=[[3, 4j]], noise_w=2, sinr=5, max_transmit_w=[4, 1], **UNIT_PRICES
    )
    fair = co.max_min(case)
    assert fair.factor <= (3 * 2 + 4 * 1) ** 2 / 2 / 5 <= fair.bound <= fair.factor * WITHIN


def test_the_value_of_moseks_tutorial_on_transmitter_power():
    gains = [
        [1, 0.1, 0.2, 0.1, 0],
        [0.1, 1, 0.1, 0.1, 0],
        [0.2, 0.1, 2, 0.2, 0.2],
        [0.1, 0.1, 0.2, 1, 0.1],
        [0, 0, 0.2, 0.1, 1],
    ]
    case = co.Case(
        antennas=[1] * 5,
        channel=np.sqrt(gains),
        noise_w=0.01,
        sinr=1,
        max_transmit_w=0.5,
        allowed_links=np.eye(5),
        **UNIT_PRICES,
    )
    by_budget = co.max_min(case, budget=0.5)
    by_constraint = co.max_min(case.replace(constraints=[co.Constraint(np.eye(5), 0.5)]))
    for fair in (by_budget, by_constraint):
        assert fair.factor <= 2.173926
        assert 2.173924 <= fair.bound <= fair.factor * WITHIN
    assert by_budget.solves <= 8


CHANGES = {
    "plain": {},
    "links": {"fronthaul_bps_hz": 9},
    "errors": {"error_variance": 0.02},
    "cap": {"grid_cap_w": 12},
    "sleep and flows": {"grid_cap_w": 12, "sleep_w": 0.1, "flows": [co.Flow(1, 2, max_w=1)]},
    "harvest": {"energy_channel": fading(np.random.default_rng(0), 1, 6), "min_harvest_w": 10},
}


@pytest.mark.parametrize("changes", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("budget", [None, 25])
def test_its_factor_is_met_and_nothing_above_its_bound_is(changes, budget):
    for seed in range(3):
        case = random_case(np.random.default_rng(seed), **changes)
        fair = co.max_min(case, budget)
        assert fair.factor <= fair.bound <= fair.factor * WITHIN
        scaled = case.replace(sinr=fair.factor * case.sinr)
        scored = co.evaluate(scaled, fair.solution.beams, fair.solution.energy_beams)
        assert scored.feasible and scored.cost <= (budget or np.inf) + 1e-6
        assert fair.solution.cost == pytest.approx(co.solve(scaled).cost, abs=1e-3 * scored.scale)
        above = co.solve(case.replace(sinr=1.001 * fair.bound * case.sinr), gap=1e-7)
        assert above.lower_bound > (budget or 1e300)


def test_the_fronthauls_rates_follow_the_targets():
    case = random_case(np.random.default_rng(0), sinr=1, fronthaul_bps_hz=0.5, max_transmit_w=1e3)
    fair = co.max_min(case)
    assert fair.factor == pytest.approx(2**0.5 - 1, rel=WITHIN - 1)
    assert co.max_min(case, links="all").factor > 10


def test_it_needs_few_solves():
    cases = [random_case(np.random.default_rng(seed), antennas=(4, 4)) for seed in range(21)]
    assert np.median([co.max_min(case).solves for case in cases]) <= 8


def test_a_heuristic_gives_a_factor_and_proves_no_bound():
    case = random_case(np.random.default_rng(0))
    fair = co.max_min(case, solver="zf")
    assert 0 < fair.factor < co.max_min(case).bound < fair.bound == np.inf


def test_where_no_factor_can_be_met_it_is_zero():
    case = random_case(np.random.default_rng(0))
    assert co.max_min(case, budget=-100).factor == 0
    fair = co.max_min(case.replace(channel=case.channel * [[1], [0], [1]]))
    assert (fair.factor, fair.solution.status) == (0, "infeasible")
    assert fair.bound < 1e-11
    assert "even with a million times the power" in fair.solution.message


def test_a_budget_within_the_gap_of_the_cost_still_gets_a_bound():
    case = co.cases("dense", 2)[1]
    fair = co.max_min(case, co.solve(case).cost * 1.0001)
    assert 1 < fair.factor < fair.bound < 1.01 * fair.factor


@pytest.mark.parametrize(
    ("changes", "arguments", "words"),
    [
        ({}, {"budget": "low"}, "budget"),
        ({}, {"budget": np.nan}, "budget"),
        ({"terminals": 0}, {}, "at least one"),
        ({"error_variance": 0.01, "miss_probability": 0.1}, {}, "heuristic"),
        ({}, {"max_node": 1}, "max_nodes"),
    ],
)
def test_misuse(changes, arguments, words):
    with pytest.raises(co.InputError, match=words):
        co.max_min(random_case(np.random.default_rng(0), **changes), **arguments)


def cell_free_layouts():
    """The optima stored in umut-demirhan/Cell-free-ISAC-beamforming, good to about 0.02."""
    for layout in loadmat(shared_data() / "cellfree_max_min.mat", simplify_cells=True)["results"]:
        offsets = layout["UE"][:, None] - layout["AP"]
        angles = np.arctan2(offsets[..., 1], offsets[..., 0])
        channel = np.exp(1j * np.pi * np.arange(16) * np.cos(angles)[..., None]).reshape(5, 32)
        limits = {"antennas": [16, 16], "max_transmit_w": 0.5}
        case = co.Case(channel=channel, noise_w=1, sinr=1, **limits, **UNIT_PRICES)
        yield case, layout["power"][3][1].min_SINR_opt


@pytest.mark.slow
def test_published_cell_free_optima():
    found = [(co.max_min(case), optimum) for case, optimum in cell_free_layouts()]
    assert len(found) == 1000
    assert max(abs(fair.factor - optimum) for fair, optimum in found) <= 0.02
    assert np.median([fair.solves for fair, _ in found]) <= 8
