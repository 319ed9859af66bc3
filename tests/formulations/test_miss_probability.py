"""The chance of a miss, against a closed form and against sampling, and the beams that limit it."""

import numpy as np
import pytest
from scipy.stats import ncx2

import cran_opt as co
from tests.formulations.rigs import UNIT_PRICES, fading, random_case, sampled_sinr

DRAWS = 100_000


def sampled_misses(case, solution, draws=DRAWS):
    errors = fading(np.random.default_rng(0), draws, *case.channel.shape)
    channels = case.channel + errors * np.sqrt(case.error_variance).repeat(case.antennas, axis=1)
    return (sampled_sinr(case, solution, channels) < case.sinr).mean(axis=0)


def alone(gain, variance, sinr, **changes):
    arguments = {"antennas": [1], "noise_w": 1, "max_transmit_w": 1} | UNIT_PRICES | changes
    return co.Case(channel=[[np.sqrt(gain)]], error_variance=variance, sinr=sinr, **arguments)


@pytest.mark.parametrize("variance", [1e-6, 1e-2, 1, 100])
@pytest.mark.parametrize("chance", [1e-8, 0.01, 0.5, 0.99])
def test_one_terminals_chance_is_that_of_a_rice_distribution(variance, chance):
    target = ncx2.ppf(chance, 2, 2 / variance) * variance / 2
    found = co.evaluate(alone(1, variance, target / (1 - 1e-6)), [[1]]).miss_probability
    assert found == pytest.approx([chance], rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_any_beams_miss_as_often_as_sampling_says(seed):
    rng = np.random.default_rng(seed)
    variance = 10 ** rng.uniform(-3, 0) * rng.integers(0, 2, (3, 3)).clip([1, 0, 0])
    case = random_case(rng, error_variance=variance)
    solution = co.solve(case.replace(error_variance=None, sinr=1.1 * case.sinr))
    beams = {"beams": solution.beams, "energy_beams": 0.1 * fading(rng, seed % 2, 6)}
    chance = co.evaluate(case, **beams).miss_probability
    sampled = sampled_misses(case, co.Answer(**beams), 40_000)
    assert (abs(chance - sampled) <= 4 * np.sqrt(chance * (1 - chance) / 40_000) + 1e-4).all()


def test_without_errors_a_miss_is_certain_or_impossible():
    case = random_case(np.random.default_rng(0))
    solution = co.solve(case)
    assert not solution.miss_probability.any()
    assert co.evaluate(case, solution.beams * [[0.5], [1], [1]]).miss_probability.tolist() == [
        1,
        0,
        0,
    ]


CHANGES = [
    {},
    {"fronthaul_bps_hz": 4.05, "flows": [co.Flow(1, 2, max_w=1)]},
    {"sleep_w": 0.1, "circuit_w": [20, 1, 1]},
]


@pytest.mark.parametrize("allowed", [0.01, 0.05, 0.1])
@pytest.mark.parametrize("changes", CHANGES)
def test_no_terminal_misses_more_often_than_asked_and_no_power_is_wasted(allowed, changes):
    rng = np.random.default_rng(0)
    case = random_case(rng, error_variance=0.005, miss_probability=allowed, **changes)
    solution = co.solve(case)
    assert solution.status == "feasible"
    assert (solution.miss_probability <= allowed).all()
    sampled = sampled_misses(case, solution)
    assert (sampled <= allowed + 4 * np.sqrt(allowed / DRAWS)).all()
    assert sampled.mean() > allowed / 2
    assert co.evaluate(case, solution.beams, solution.energy_beams).feasible


def test_beams_that_meet_the_targets_only_on_average_do_not_pass():
    case = random_case(np.random.default_rng(0), error_variance=0.005)
    scored = co.evaluate(case.replace(miss_probability=0.05), co.solve(case).beams)
    assert scored.worst == "miss probability"
    assert scored.shortfalls["value"].between(0.3, 0.5).all()


@pytest.mark.parametrize("variance", [1e-3, 0.1, 3])
@pytest.mark.parametrize("allowed", [0.01, 0.3, 0.49])
@pytest.mark.parametrize("spare", [0.5, 1.001, 3])
def test_the_bound_and_infeasibility_agree_with_the_exact_optimum(variance, allowed, spare):
    """One antenna needs `γ · noise` over that quantile of its gain, which large errors raise."""
    least_w = 2 / (ncx2.ppf(allowed, 2, 2 / variance) * variance / 2)
    case = alone(1, variance, 2, miss_probability=allowed, max_transmit_w=spare * least_w)
    solution = co.solve(case)
    if spare > 1:
        assert solution.lower_bound <= least_w
        assert not solution.cost < least_w * (1 - 1e-5)
    else:
        assert solution.status in ("infeasible", "failed")
        assert solution.status == "infeasible" or variance > 1e-3


@pytest.mark.parametrize("variance", [0.001, 0.1, 0.5])
def test_one_antenna_gets_close_to_its_exact_optimum(variance):
    least_w = 1 / (ncx2.ppf(0.01, 2, 2 / variance) * variance / 2)
    solution = co.solve(alone(1, variance, 1, miss_probability=0.01, max_transmit_w=400))
    assert least_w * (1 - 1e-5) <= solution.cost <= 1.12 * least_w


def test_a_cause_that_is_not_the_targets_is_named():
    case = alone(1, 0.01, 1, miss_probability=0.05, grid_cap_w=1, circuit_w=2)
    assert "the grid cap of 1 W is below" in co.solve(case).message


def test_it_is_kept_in_a_case_file(tmp_path):
    case = alone(1, 0.01, 1, miss_probability=0.05)
    co.write_case(case, tmp_path / "case.json")
    assert co.read_case(tmp_path / "case.json") == case != case.replace(miss_probability=None)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: alone(1, None, 1, miss_probability=0.05), "error_variance"),
        (lambda: alone(1, 0.01, 1, miss_probability=5), "0.05 for 5%"),
        (lambda: alone(1, 0.01, 1, miss_probability=0), "1e-8"),
        (lambda: co.Model(alone(1, 0.01, 1, miss_probability=0.05)), "not convex"),
        (lambda: co.solve(alone(4, 0.01, 1, miss_probability=0.05)).gradient, "heuristic"),
    ],
)
def test_misuse(make, words):
    with pytest.raises(co.InputError, match=words):
        make()
