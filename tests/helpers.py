"""What several test modules share."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
AWKWARD = DATA / "awkward"
EXPECTED = json.loads((DATA / "cases-expected.json").read_text())
WIDER = json.loads((DATA / "wider-expected.json").read_text())
needs_ecos = pytest.mark.skipif(not find_spec("ecos"), reason="ECOS is not installed")


def installed(*solvers):
    """These solvers, but ECOS only where it is installed."""
    return [name for name in solvers if name != "ecos" or find_spec("ecos")]


def case_path(name):
    return DATA / ("wider" if name in WIDER else "cases") / f"{name}.json"


def reference_case(name):
    from cran_opt import read_case

    return read_case(case_path(name))


def shared_data():
    """The folder of other publishers' files, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the publishers' data files are not at ../shared/data")
    return folder
