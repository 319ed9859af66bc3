"""A saved scenario is whole, and a fingerprint follows what decides a run."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cran_opt import Constraint, InputError, scenario
from cran_opt.scenarios.limits import MAX_FILE_BYTES
from cran_opt.scenarios.loading import DATA_FILE, load_scenario, save_scenario
from cran_opt.scenarios.scenario import world_of


def cases(loaded):
    return [frame.case for slot in (1, 8) for frame in world_of(loaded, 1).slot(slot).frames]


def with_files(folder, last=1.0):
    folder.mkdir()
    times = pd.date_range("2024-01-01", periods=30, freq="h", tz="UTC", name="time")
    pd.Series([*np.linspace(0, 3, 29), last], times, name="sun").to_csv(folder / "sun.csv")
    np.save(folder / "h.npy", np.random.default_rng(0).normal(size=(16, 5, 9)) * (1 + 1j))
    (folder / "mine.toml").write_text(
        'based_on = "small"\nseries.sun.file = "sun.csv"\nsupply.renewable_w = { sun = 2 }\n'
        'channel = { file = "h.npy", axes = "frame, terminal, antenna" }\n'
    )
    return scenario(folder / "mine.toml")


def test_it_opens_after_a_move_without_its_input_files(tmp_path):
    original = with_files(tmp_path / "in")
    save_scenario(original, tmp_path / "out")
    shutil.rmtree(tmp_path / "in")
    loaded = load_scenario((tmp_path / "out").rename(tmp_path / "moved"))
    assert (loaded, loaded.input_hashes) == (original, original.input_hashes)
    assert loaded.to_toml() == original.to_toml()
    assert cases(loaded) == cases(original)
    changed = scenario(tmp_path / "moved" / "scenario.toml", {"learning.package_w": 0.2})
    assert changed.learning.reward_unit == 2 * original.learning.reward_unit
    with pytest.raises(InputError, match="does not exist"):  # stored data never answers for others
        scenario(loaded, {"series.sun.column": "wind"})


def test_it_opens_when_it_is_larger_than_a_typed_file_may_be(tmp_path):
    original = scenario("small", {"series.x": np.linspace(0, 1, 15_000)})
    save_scenario(original, tmp_path)
    assert (tmp_path / "scenario.toml").stat().st_size > MAX_FILE_BYTES
    assert load_scenario(tmp_path) == original


def test_damaged_data_is_named(tmp_path):
    save_scenario(with_files(tmp_path / "in"), tmp_path)
    (tmp_path / DATA_FILE).write_bytes((tmp_path / DATA_FILE).read_bytes()[:-40])
    with pytest.raises(InputError, match=DATA_FILE):
        load_scenario(tmp_path)


def test_the_fingerprint_follows_the_data_and_not_its_place(tmp_path):
    one, same, other = (with_files(tmp_path / n, v) for n, v in [("a", 1), ("b", 1), ("c", 2)])
    assert one.fingerprint() == same.fingerprint() != other.fingerprint()


def test_objects_from_python_are_saved(tmp_path):
    towards = np.exp(1j * np.arange(9))
    protect = Constraint(np.outer(towards, towards.conj()), 0.5, "radar")
    times = pd.date_range("2024-01-01", periods=8, freq="h", tz="UTC")
    given = {
        "constraints": [protect],
        "supply.renewable_w": pd.Series(np.arange(8.0), times),
        "channel": {"file": np.ones((5, 9)), "axes": ["terminal", "antenna"], "repeat": True},
    }
    save_scenario(scenario("small", given), tmp_path)
    loaded = cases(load_scenario(tmp_path))
    assert loaded == cases(scenario("small", given))
    assert loaded[0].constraints == (protect,)


def test_constraints_in_toml(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'based_on = "small"\nsupply.renewable_w = 0\n'
        "network = { rrhs = 2, antennas = 1, max_antenna_dbm = [inf, 30] }\n"
        '[[constraints]]\nname = "radar"\nbound_dbm = 20\n'
        "matrix = { re = [[1, 0], [0, 1]], im = [[0, 1], [-1, 0]] }\n"
    )
    save_scenario(scenario(tmp_path / "mine.toml"), tmp_path)
    assert cases(load_scenario(tmp_path))[0].constraints == (
        Constraint([[1, 1j], [-1j, 1]], 0.1, "radar"),
        Constraint([[0, 0], [0, 1]], 1, "power of antenna 2"),
    )


def test_a_function_is_only_named_and_can_be_given_again(tmp_path):
    def rising(rate):
        return lambda slot: 0.15 + rate * slot

    original = scenario("small", {"market.spot": rising(0.01)})
    assert original != scenario("small", {"market.spot": rising(0.02)})
    save_scenario(original, tmp_path)
    loaded = load_scenario(tmp_path)
    assert loaded == original
    with pytest.raises(InputError, match="functions are not saved"):
        world_of(loaded, 0).slot(1)
    assert cases(scenario(loaded, {"market.spot": rising(0.01)})) == cases(original)
