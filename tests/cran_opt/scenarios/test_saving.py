"""A saved scenario is complete, and a fingerprint follows what decides a run."""

import shutil
import tomllib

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
    np.save(folder / "h.npy", np.random.default_rng(0).normal(size=(40, 5, 9)) * (1 + 1j))
    (folder / "mine.toml").write_text(
        'based_on = "small"\nseries.sun = { file = "sun.csv", rated = 3 }\n'
        "supply.renewable_w = { sun = 2 }\n"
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


def saved_arrays(folder, name):
    with np.load(folder / DATA_FILE) as archive:
        return [array for key, array in archive.items() if key.endswith(f".{name}")]


@pytest.mark.parametrize(("minutes", "hours"), [(60, 2), (45, 2), (180, 6)])
def test_only_the_part_that_the_run_used_is_saved(tmp_path, minutes, hours):
    clock = {"start": "2024-01-01T05:00:00Z", "slot_minutes": minutes}
    short = scenario(with_files(tmp_path / "in"), {"learning.slots": 2, "clock": clock})
    save_scenario(short, tmp_path / "out")
    [sun], [channels] = (
        saved_arrays(tmp_path / "out", "values"),
        saved_arrays(tmp_path / "out", "h"),
    )
    assert sun == pytest.approx(np.linspace(0, 3, 29)[5 : 5 + hours])
    assert len(channels) == 2 * short.learning.frames
    shutil.rmtree(tmp_path / "in")
    loaded = load_scenario(tmp_path / "out")
    assert loaded == short
    for slot in (1, 2):
        one, other = (world_of(each, 0).slot(slot).frames[1].case for each in (loaded, short))
        assert one == other


@pytest.mark.parametrize(
    "more", [{"learning.slots": 8}, {"learning.frames": 3}, {"clock.start": "2024-01-01T00:20:00Z"}]
)
def test_a_saved_part_never_stands_in_for_the_rest(tmp_path, more):
    folder = tmp_path / "study" / "of" / "mine"
    folder.mkdir(parents=True)
    short = scenario(with_files(folder / "in"), {"learning.slots": 2, "channel.repeat": True})
    save_scenario(short, folder / "out")
    longer, expected = scenario(load_scenario(folder / "out"), more), scenario(short, more)
    last = expected.learning.slots
    one, other = (world_of(each, 0).slot(last).frames[-1].case for each in (longer, expected))
    assert one == other

    (folder / "in" / "sun.csv").write_text("time,sun\n2024-01-01T00:00Z,1\n2024-01-01T01:00Z,1\n")
    np.save(folder / "in" / "h.npy", np.full((40, 5, 9), 1j))
    with pytest.raises(InputError, match=r"only the part that its run used.*has changed since"):
        scenario(load_scenario(folder / "out"), more)
    shutil.rmtree(folder / "in")
    with pytest.raises(InputError, match=r"only the part that its run used.*does not exist"):
        scenario(load_scenario(folder / "out"), more)


@pytest.mark.parametrize(("step", "saved"), [(60, [0, 0.125]), (45, [0, 0.125, 0.25]), (120, 0)])
def test_typed_values_are_saved_only_as_far_as_they_are_used(tmp_path, step, saved):
    sun = {"values": np.arange(9) / 8, "step_minutes": step}
    given = {"series.sun": sun, "supply.renewable_w": {"sun": 2}, "learning.slots": 2}
    original = scenario("small", given)
    save_scenario(original, tmp_path)
    document = tomllib.loads((tmp_path / "scenario.toml").read_text("utf-8"))
    assert document["series"]["sun"]["values"] == saved
    assert load_scenario(tmp_path) == original
    changed = scenario(load_scenario(tmp_path), {"terminals.sinr_db": 3})
    assert world_of(changed, 0).renewable_w(2) == pytest.approx(
        world_of(original, 0).renewable_w(2)
    )
    assert len(tomllib.loads(original.to_toml())["series"]["sun"]["values"]) == 9


def test_it_opens_when_it_is_larger_than_a_typed_file_may_be(tmp_path):
    original = scenario("small", {"series.x": np.linspace(0, 1, 15_000), "learning.slots": 15_000})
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
