"""Built-in scenarios, files, bases and overrides."""

import math

import cloudpickle
import numpy as np
import pytest
from click.testing import CliRunner

from cran_opt import InputError, scenario
from cran_opt.cli.main import main
from cran_opt.scenarios.documents import BUILT_IN, parse_assignment
from cran_opt.scenarios.scenario import world_of
from tests.helpers import AWKWARD

PAPER = BUILT_IN["paper"].read_text()


def written(folder, text, name="mine.toml", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def test_paper_has_its_documented_values():
    paper = scenario()
    assert (paper.name, paper.currency, paper.network.rrhs) == ("paper", "GBP", 3)
    assert paper.network.circuit_w == 1
    assert paper.network.max_transmit_w == pytest.approx(39.8107, rel=1e-5)
    assert paper.terminals.min_harvest_w == pytest.approx([1e-9] * 3 + [1e-12] * 3, abs=0)
    assert (paper.learning.reward_unit, paper.market.dispatch_floor) == (0.001, 0.0007)


@pytest.mark.parametrize("name", ["paper", "small", "daily"])
def test_a_built_in_scenario_survives_toml_and_a_trip_to_a_worker(name, tmp_path):
    original = scenario(name.upper())
    assert scenario(written(tmp_path, original.to_toml())) == original
    assert cloudpickle.loads(cloudpickle.dumps(original)) == original


def test_bases_merge_key_by_key_from_their_own_folders(tmp_path):
    written(tmp_path, 'based_on = "small"\nnetwork.circuit_w = 2\n', "bases/one.toml")
    written(tmp_path, 'based_on = "one.toml"\nlearning.slots = 3\n', "bases/two.toml")
    mine = scenario(written(tmp_path, 'based_on = "bases/two.toml"\nnetwork.circuit_dbm = 40\n'))
    assert (mine.network.circuit_w, mine.learning.slots, mine.network.antennas) == (10, 3, 3)
    assert mine.name == "mine"


def test_overrides_may_be_dotted_nested_or_numpy():
    expected = scenario("paper", {"learning.slots": 5, "supply.renewable_w": [1, 2, 3]})
    given = {"Learning": {"SLOTS": np.int64(5)}, "supply.renewable_w": np.arange(1.0, 4)}
    assert scenario("paper", given) == expected != scenario("paper")


def test_none_takes_a_key_away():
    assert scenario("paper", {"network.grid_cap_w": None}).network.grid_cap_w == math.inf


def test_overriding_a_scenario_leaves_it_alone_and_works_defaults_out_again():
    paper = scenario("paper")
    assert scenario(paper, {"learning.package_w": 0.2}).learning.reward_unit == 0.002
    assert paper == scenario("paper")
    fixed = scenario(paper, {"learning.reward_unit": 0.5})
    assert scenario(fixed, {"learning.package_w": 0.2}).learning.reward_unit == 0.5


def test_a_list_for_terminals_that_are_gone_is_no_error():
    assert scenario("paper", {"terminals.energy": 0}).terminals.energy == 0


def test_policy_options_merge_and_keep_their_spelling():
    first = scenario("paper", {"policy": {"packages": [1, 2, 3]}})
    assert scenario(first, {"policy.K": 2}).policy == {"packages": [1, 2, 3], "K": 2}


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("\n", "\r\n", "utf-16"),
        ("[network]\nrrhs", "[Network]\nRRHs", "utf-8"),
        ("noise_dbm = -96", 'Noise-dBm = "−96"', "utf-8"),
        ("slots = 60", 'slots = " 60 "', "utf-8"),
        ("slots = 60", "slots\xa0=\xa060\n```", "utf-8"),
        ("slots = 60", "slots = [60.0]", "utf-8"),
        ("ahead = 0.07", 'ahead = ["0.07"]  # £', "cp1252"),
    ],
)
def test_a_file_as_people_type_it_is_the_same_scenario(old, new, encoding, tmp_path):
    assert old in PAPER
    assert scenario(written(tmp_path, PAPER.replace(old, new), encoding=encoding)) == scenario()


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("a.b=5", 5),
        (" a.b = [1, 2.5] ", [1, 2.5]),
        ("a.b=two-price", "two-price"),
        ('a.b="x=y"', "x=y"),
        ("a.b=inf", math.inf),
        ("a.b={ sun = 3 }", {"sun": 3}),
    ],
)
def test_assignments(assignment, value):
    assert parse_assignment(assignment) == ("a.b", value)


@pytest.mark.parametrize("assignment", ["a.b", "=1", "a.b=", "a.b=[1, 2", "a.b=1\nc=2"])
def test_bad_assignments(assignment):
    with pytest.raises(InputError):
        parse_assignment(assignment)


def test_init_writes_the_paper_scenario_and_never_replaces_a_file(tmp_path):
    path = tmp_path / "start.toml"
    assert CliRunner().invoke(main, ["init", str(path)]).exit_code == 0
    assert scenario(path) == scenario("paper")
    path.write_text("mine")
    again = CliRunner().invoke(main, ["init", str(path)])
    assert (again.exit_code, path.read_text()) == (2, "mine")


@pytest.mark.parametrize(
    "keys",
    [
        ["max_antenna_w"],
        ["positions_m"],
        ["active_information"],
        ["move_every_slots"],
        ["start"],
        ["sun", "renewable_w"],
        ["reward_unit"],
    ],
)
def test_the_choices_that_init_offers_are_valid(keys, tmp_path):
    text = CliRunner().invoke(main, ["init", "-"]).output
    for key in keys:
        text = text.replace(f"\n{key} =", "\n#").replace(f"\n# {key} =", f"\n{key} =")
    assert (
        scenario(written(tmp_path, text)).to_toml() != scenario("paper", {"name": "mine"}).to_toml()
    )


@pytest.mark.parametrize("name", ["pv2.5", "values", "file", "sun.east.roof"])
def test_a_series_may_have_any_name(name, tmp_path):
    text = (AWKWARD / "dotted-series.toml").read_text().replace("pv2.5", name)
    (tmp_path / "mine.toml").write_text(f'{text}[supply]\nrenewable_w = {{ "{name}" = 4 }}')
    loaded = scenario(tmp_path / "mine.toml")
    changed = scenario(loaded, {f"series.{name}.rated": 8})
    (tmp_path / "again.toml").write_text(changed.to_toml())
    for each, watts in ((loaded, 2), (changed, 0.5), (scenario(tmp_path / "again.toml"), 0.5)):
        assert world_of(each, 0).slot(1).frames[0].case.renewable_w.tolist() == [watts] * 3


def test_the_clock_takes_an_offset_for_its_zone():
    clock = {"clock.start": "2024-07-01T12:00:00", "clock.timezone": "UTC+1"}
    assert world_of(scenario("small", clock), 0).time(1).isoformat() == "2024-07-01T11:00:00+00:00"
