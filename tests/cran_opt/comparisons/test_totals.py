"""Totals say what they cover, and shares are weighted by what they count."""

from dataclasses import replace

import pandas as pd
import pytest

import cran_opt as co
from cran_opt import figures
from cran_opt.studies.channel_errors import ERROR, ROBUSTNESS
from tests.cran_opt.runs.rigs import small, with_needs


def line(result, label):
    [found] = [each for each in result.summary().splitlines() if each.startswith(f"{label}:")]
    return found


def test_totals_name_the_slots_that_they_cover():
    need_w = [[[0.2], [0.9]], [[0.9], [0.9]], [[0.4], [0.4]]]
    scenario = with_needs(need_w, network__grid_cap_w=0.5, market__carbon_g_kwh=1000)
    result = co.run(scenario, "none")
    assert "0.3 g a slot, 0.6 g over the 2 slots served, of 3" in line(result, "Emissions")
    assert "0.09 GBP over the 2 slots served, of 3" in line(result, "Cost")
    assert "mean of its frames served" in line(result, "Cost")


def test_a_run_that_served_nothing_has_no_emissions_to_tell():
    scenario = with_needs([[[0.9]]], network__grid_cap_w=0.5, market__carbon_g_kwh=1000)
    assert "no frame was served" in line(co.run(scenario, "none"), "Emissions")


def test_missed_targets_are_a_share_of_all_terminals_served():
    errors = {"channel__error_db": -10, "channel__robustness": 0}
    scenario = small(terminals__active_information=lambda slot: 1 if slot % 2 else 3, **errors)
    result = co.run(scenario, "none", links="all", terminals=True)
    served = result.terminals.query("kind == 'information'").dropna(subset="sinr")
    missed = (served["true_sinr"] < 0.9999 * served["min_sinr"]).mean()
    assert abs(missed - result.slots["missed"].mean()) > 0.002
    stored_earlier = replace(result, slots=result.slots.drop(columns="served_terminals"))
    for each in (result, stored_earlier):
        assert f"{missed:.1%} of the {len(served)} terminals" in line(each, "Missed targets")


def test_the_figure_of_missed_targets_counts_terminals_across_slots_and_seeds():
    run = {ERROR: -20, ROBUSTNESS: 1, "seed": [0, 0, 1], "slot": [1, 2, 1]}
    slots = pd.DataFrame(run | {"missed": [1, 0, 0.5], "served_terminals": [1, 7, 2]})
    trials = pd.DataFrame(run | {"frame": 1, "trial": 1, "rrh": 1, "transmit_w": 1.0})
    counted = figures.channel_error(trials, slots).axes[1]
    assert counted.lines[0].get_ydata() == pytest.approx([20])
    stored_earlier = figures.channel_error(trials, slots.drop(columns="served_terminals")).axes[1]
    assert stored_earlier.lines[0].get_ydata() == pytest.approx([50])
    assert "in a mean slot" in stored_earlier.get_ylabel()
