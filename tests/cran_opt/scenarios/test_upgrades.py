"""What release 0.1 wrote means what it meant. What users wrote gets the new defaults."""

import json
from datetime import UTC

import numpy as np
import pytest

import cran_opt as co
from cran_opt.scenarios.loading import load_scenario, save_scenario
from cran_opt.scenarios.scenario import world_of
from tests.helpers import DATA

STORED = DATA / "release-0.1-0bfe234" / "scenarios"
LAST_SLOTS = json.loads((STORED / "last-slots.json").read_text())


def last_slot(scenario):
    frame = world_of(scenario, 0).slot(scenario.learning.slots).frames[0]
    return {
        "gain": np.linalg.norm(frame.case.channel),
        "reward_unit": scenario.learning.reward_unit,
        "carbon_g": frame.carbon_g,
        **{key: getattr(frame.case, key) for key in ("renewable_w", "price_ahead", "price_spot")},
    }


@pytest.mark.parametrize("name", LAST_SLOTS)
def test_a_saved_scenario_draws_what_it_drew_also_when_saved_again(name, tmp_path):
    loaded = load_scenario(STORED / name)
    save_scenario(loaded, tmp_path)
    for scenario in (loaded, load_scenario(tmp_path)):
        found = last_slot(scenario)
        for key, stored in LAST_SLOTS[name].items():
            assert found[key] == (stored and pytest.approx(stored, rel=1e-9, abs=0)), key


def test_its_gate_stays_in_utc():
    gate = world_of(load_scenario(STORED / "dense"), 0).auction.gate_of(1)
    assert gate.astimezone(UTC).hour == 12


def test_it_keeps_its_ratings_under_an_override():
    changed = co.scenario(load_scenario(STORED / "spring"), {"terminals.sinr_db": 3})
    assert last_slot(changed)["renewable_w"] == pytest.approx(LAST_SLOTS["spring"]["renewable_w"])


def test_the_file_from_init_is_still_paper():
    assert co.scenario(STORED / "init.toml") == co.scenario("paper")


def test_a_users_own_path_loss_is_not_scaled(tmp_path):
    text = (STORED / "init.toml").read_text("utf-8").replace("[125.2, 36.3]", "[128.1, 37.6]")
    (tmp_path / "mine.toml").write_text(text, "utf-8")
    assert co.scenario(tmp_path / "mine.toml").channel.shadowing_mean == "db"
