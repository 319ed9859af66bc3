"""What several test modules share."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
AWKWARD = DATA / "awkward"
EXPECTED = json.loads((DATA / "cases-expected.json").read_text())


def case_path(name):
    return DATA / "cases" / f"{name}.json"


def reference_case(name):
    from cran_opt import read_case

    return read_case(case_path(name))


def shared_data():
    """The folder of other publishers' files, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the publishers' data files are not at ../shared/data")
    return folder
