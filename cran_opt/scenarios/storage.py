"""A scenario in a result's folder, whole: it opens after a move, and without its input files."""

from pathlib import Path

from cran_opt.files.atomic import write_text
from cran_opt.files.text import PathLike
from cran_opt.scenarios import inputs
from cran_opt.scenarios.loading import scenario as read_scenario
from cran_opt.scenarios.model import Scenario

SCENARIO_FILE = "scenario.toml"
DATA_FILE = "scenario-data.npz"


def save_scenario(scenario: Scenario, folder: PathLike) -> None:
    """Write `scenario.toml`, and its series, channels and matrices if it has any."""
    record = {}
    if scenario._data:
        inputs.save(scenario._data, Path(folder) / DATA_FILE)
        record["data"] = DATA_FILE
    write_text(Path(folder) / SCENARIO_FILE, scenario._toml(record))


def load_scenario(folder: PathLike) -> Scenario:
    """What `save_scenario` wrote. A user's function is only named, so it cannot be called."""
    return read_scenario(Path(folder) / SCENARIO_FILE)
