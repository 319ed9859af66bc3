"""The scripts in `examples/` that the manual's page on the optimum refers to."""

import runpy

import numpy as np
import pytest

import cran_opt as co
from tests.formulations.rigs import UNIT_PRICES, fading, random_case, sampled_sinr
from tests.helpers import ROOT

worst_case_beams = runpy.run_path(ROOT / "examples/worst_case_beams.py")["worst_case_beams"]


def test_tuning_the_surface_ends_at_a_stationary_point_with_far_less_power():
    script = runpy.run_path(ROOT / "examples/reflecting_surface.py")
    (before_w, steep), tuned = script["cost_and_gradient"](script["start"]), script["tuned"]
    assert tuned.fun < before_w / 3
    assert abs(tuned.jac).max() < 0.01 * abs(steep).max()


def test_the_worst_case_of_one_terminal_shortens_its_channel_by_the_radius():
    case = co.Case(
        antennas=[2], channel=[[3, 4j]], noise_w=5, sinr=10, max_transmit_w=8, **UNIT_PRICES
    )
    assert worst_case_beams(case, 0.2).cost == pytest.approx(2 / 0.8**2, rel=1e-6)


def test_worst_case_beams_hold_at_the_edge_of_the_ball_and_only_just():
    rng = np.random.default_rng(0)
    case = random_case(rng, antennas=(2, 2), energy_channel=fading(rng, 1, 4), min_harvest_w=1)
    solution = worst_case_beams(case, 0.05)
    assert solution.status == "feasible"
    errors = fading(rng, 50_000, *case.channel.shape)
    radii = 0.05 * np.linalg.norm(case.channel, axis=1, keepdims=True)
    channels = case.channel + errors * radii / np.linalg.norm(errors, axis=2, keepdims=True)
    least = (sampled_sinr(case, solution, channels) / case.sinr).min(axis=0)
    assert (least >= 1 - 1e-5).all() and (least < 1.02).all()
    assert (sampled_sinr(case, co.solve(case), channels) < 0.9 * case.sinr).any()
