"""Bad scenarios are refused on loading, with a message that names the key."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cran_opt import Constraint, InputError, scenario
from cran_opt.scenarios.documents import BUILT_IN, parse_toml
from cran_opt.scenarios.scenario import world_of
from cran_opt.scenarios.schema import SECTIONS


def uniform(low, high, **more):
    return {"distribution": "uniform", "low": low, "high": high, **more}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"learning.slot": 5}, "learning has no key 'slot'. Did you mean 'slots'?"),
        ({"slots": 5}, "Did you mean 'learning.slots'?"),
        ({"network.sinr_db": 5}, "Did you mean 'terminals.sinr_db'?"),
        ({"netwrok": {}}, "Did you mean 'network'?"),
        ({"network": 3}, "network is 3, but must be a table"),
        ({"network.rrhs": None}, "network.rrhs is missing"),
        ({"market.ahead": float("nan")}, "market.ahead is nan"),
        ({"market.ahead": "0,07"}, "decimal point"),
        ({"supply.renewable_w": [1, np.inf, 1]}, "supply.renewable_w (entry 2) is inf"),
        ({"terminals.noise_dbm": float("nan")}, "noise_dbm that is nan"),
        ({"market.ahead": 1e308}, "the limit is 1e+50"),
        ({"learning.slots": True}, "learning.slots is True"),
        ({"learning.slots": 2.5}, "integer"),
        ({"learning.package_w": 0}, "above 0"),
        ({"learning.package_w": 1e-60}, "learning.package_w is 1e-60, but must be 1e-50 or more"),
        ({"network.antennas": [2, 0, 2]}, "network.antennas (entry 2) is 0, but must be 1 or more"),
        ({"network.grid_cap_w": -np.inf}, "network.grid_cap_w is -inf, but must be a finite"),
        ({"channel.path_loss_db": [125]}, "path_loss_db is [125], but must list 2 or more values"),
        ({"channel.path_loss_db": {125, 36}}, "but must be a list"),
        ({"series.x": {"values": [1], "repeat": "often"}}, "repeat is 'often', but must be true"),
        ({"network.rrhs": 4}, "supply.renewable_w has 3 values"),
        ({"terminals.energy": 2}, "terminals.min_harvest_dbm has 6 values"),
        ({"network.circuit_w": 1, "network.circuit_dbm": 30}, "both circuit_dbm and circuit_w"),
        ({"network.allowed_links": [[1, 0]]}, "a row for each RRH (3)"),
        ({"market.sell": 0.2}, "sell > spot in slot 1"),
        ({"series.x": [0.1] * 6 + [0.2] * 54, "market.sell": "x"}, "sell > spot in slot 7"),
        ({"market.sell": uniform(0, 0.150001)}, "sell > spot"),
        ({"market.dispatch": {"spot": 1, "sell": 2}}, "market.dispatch.sell is up to 1 above"),
        ({"market.dispatch": {"spot": 0, "sell": 0}}, "Raise market.dispatch.spot"),
        ({"market.dispatch": {"spot": 1, "sell": -1}}, "market.dispatch.sell is -1"),
        ({"market": {"ahead": 0, "spot": 0, "sell": -1}}, "Raise market.dispatch_floor"),
        ({"market": {"ahead": 0, "spot": 1, "sell": 1}}, "reward_unit = "),
        ({"battery": {"capacity_wh": 1, "charge_w": 1, "standing_loss": 1}}, "must be below 1"),
        ({"network.positions_m": [[10.001, 50.002], [10.012, 50.004], [10, 50]]}, "degrees"),
        ({"market.real_time": 0.1}, "not market.real_time"),
        ({"market.settlement": "two-price"}, "market.real_time is missing"),
        ({"market": {"settlement": "two-price", "real_time": 1, "spot": 1}}, "not market.spot"),
        ({"market.settlement": "two-prices"}, "Did you mean 'two-price'?"),
        ({"market.unit": "EUR"}, "market.unit 'EUR' is not a unit of price"),
        ({"market.ahead": uniform(0, 1, each="frame")}, "cannot vary each frame"),
        ({"market.ahead": "tarif", "series.tariff": [1]}, "Did you mean 'tariff'?"),
        ({"series.x": [1, 2], "supply.renewable_w": "x"}, "covers 2 of the 60 slots"),
        ({"series.x": [1] * 59 + [-1], "supply.renewable_w": "x"}, "is -1 in slot 60"),
        (
            {"series.x": {"values": 0, "repeat": True}, "supply.renewable_w": {"x": 1}},
            "give it a `rated`",
        ),
        ({"series.x": {"file": "nowhere.csv"}}, "nowhere.csv does not exist"),
        ({"series.x": {"file": "a.csv", "colum": "b"}}, "Did you mean 'column'?"),
        ({"supply.renewable_w": uniform(-1, 1)}, "supply.renewable_w can be -1"),
        ({"supply.renewable_w": uniform(0, 1, hihg=2)}, "Did you mean 'high'?"),
        ({"supply.renewable_w": {"distribution": "beta", "a": 1}}, "b is missing"),
        ({"supply.renewable_w": {"distribution": "unifrom"}}, "Did you mean 'uniform'?"),
        ({"supply.renewable_w": {"function": "os.system"}}, "never runs code"),
        ({"supply.renewable_w": lambda t: 1}, "takes 't'"),
        ({"supply.renewable_w": lambda slot: [1, 2]}, "one for each RRH (3)"),
        ({"supply.renewable_w": lambda time: 1}, "set clock.start"),
        ({"supply.renewable_w": lambda slot: 1 / 0}, "raised ZeroDivisionError"),
        ({"terminals.information": uniform(1, 6)}, "use terminals.active_information"),
        ({"terminals.active_energy": 7}, "from 0 to 6"),
        ({"clock.start": "2024-01-01 00:00"}, "has no offset"),
        ({"clock": {"start": "2024-10-27 02:30", "timezone": "Europe/Berlin"}}, "repeated"),
        ({"clock.timezone": "Europe/Berlinn"}, "Did you mean 'Europe/Berlin'?"),
        ({"channel.min_distance_m": 400}, "no room"),
        ({"channel.axes": "terminal, antenna"}, "Set channel.file too"),
        ({"channel.file": "h.npy"}, "needs channel.axes"),
        ({"constraints": [Constraint(np.eye(2), 1)]}, "must be 24 × 24"),
        ({"based_on": "small"}, "only be set in a file"),
        ({"network.rrhs": 129}, "the limit is 128"),
        ({"network.antennas": 4000}, "The limit is 4,096"),
        ({"network.antennas": 1000}, "antennas² is 36,000,000"),
        ({"terminals.information": 251}, "The limit is 256"),
        ({"learning.slots": 10**30}, "the limit is 1,000,000"),
        ({"learning.slots": 10**6}, "trials table"),
        ({"network.antennas": 128, "network.max_antenna_w": 1}, "constraints × antennas²"),
    ],
)
def test_bad_overrides(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        scenario("paper", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('format = "cran-opt-scenario/3"', "Upgrade"),
        ('format = "cran-opt-case/1"', "cran-opt-scenario/2"),
        ('based_on = "bad.toml"', "circle"),
        ('based_on = "papre"', "Did you mean 'paper'?"),
        ("[market]\nahead = 0,07", "'ahead = 0,07' is not valid TOML"),
        ("[network]\nrrhs = 3\nRRHs = 4", "'rrhs' twice"),
        ("[learning]\nslots = 1", 'based_on = "paper"'),
        ("a = " + "[" * 5000 + "]" * 5000, "nested"),
        ("a." * 100_000 + "a = 1", "nested"),
        ("#" * 2**19, "too large"),
        ("".join(f"k{n} = 1\n" for n in range(6000)), "too many keys"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml.*{re.escape(message)}"):
        scenario(tmp_path / "bad.toml")


KEYS = [f"{name}.{key}" for name, table in SECTIONS.items() for key in table._keys()]
WORDS = ["x", "tariff", "uniform", "normal", "distribution", "low", "high", "values", "re", ""]
VALUES = st.recursive(
    st.one_of(
        st.integers(-2, 9),
        st.floats(),
        st.booleans(),
        st.dates(),
        st.sampled_from(WORDS),
        st.none(),
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=6,
)
MORE_KEYS = [*SECTIONS, "series", "series.x", "series.sun.a", "constraints", "policy", "name"]


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(st.sampled_from(KEYS + MORE_KEYS), VALUES)
def test_any_value_is_refused_on_loading_or_gives_a_slot(key, value):
    try:
        loaded = scenario("daily", {"learning.slots": 2, key: value})
    except InputError:
        return
    assert world_of(loaded, 0).slot(loaded.learning.slots).frames
    assert parse_toml(loaded.to_toml())["network"]["rrhs"] == loaded.network.rrhs


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.integers(0, 1500), st.integers(0, 9), st.text("[]{}\"'.,=#\n\\ a1", max_size=4))
def test_a_damaged_file_gives_our_error_or_a_scenario(tmp_path_factory, start, length, typed):
    text = BUILT_IN["daily"].read_text()
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_text(text[:start] + typed + text[start + length :])
    try:
        assert scenario(path).network.rrhs == 3
    except InputError as error:
        assert "damaged.toml" in str(error)
