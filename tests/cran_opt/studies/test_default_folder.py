"""Without `--out`, a figure in `results` is replaced only by the same figure."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from cran_opt.cli.main import main
from cran_opt.studies import fronthaul_capacity
from cran_opt.studies.common.experiment import Size
from tests.cran_opt.sweeps.rigs import snapshot
from tests.helpers import DATA


def figures(*arguments):
    return CliRunner().invoke(main, ["figures", "--workers=1", "-q", *arguments])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder in which the plain command has drawn one figure, at a very small size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home := tmp_path_factory.mktemp("home"))
        sizes = replace(fronthaul_capacity.SIZES, full=Size(1, 1, 1))
        patch.setattr(fronthaul_capacity, "SIZES", sizes)
        assert figures("fronthaul").exit_code == 0
        yield home


@pytest.fixture(autouse=True)
def _in_a_copy(home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "copy"))


@pytest.mark.parametrize(
    "option",
    [
        "--scenario=small",
        "--set=terminals.sinr_db=5",
        "--quick",
        "--seeds=2",
        "--style=ieee",
        "--policy=mine.py:Mine",
    ],
)
def test_other_options_are_refused_before_any_run(option):
    Path("mine.py").write_text("from cran_opt.policies.fixed import BuyNothing as Mine")
    before = snapshot(Path("results"))
    done = figures("fronthaul", option)
    assert done.exit_code == 2 and "give --out results to replace it" in done.stderr
    assert snapshot(Path("results")) == before


def test_naming_the_folder_replaces_it_and_then_the_plain_command_does_not():
    assert figures("fronthaul", "--scenario=small", "--out=results").exit_code == 0
    assert "`small`" in Path("results/README.md").read_text("utf-8")
    assert figures("fronthaul", "--scenario=small").exit_code == 0
    assert "not with the default options" in figures("fronthaul").stderr


def test_a_figure_of_an_earlier_release_is_not_replaced():
    shutil.rmtree("results")
    shutil.copytree(DATA / "release-0.1" / "figures", "results")
    done = figures("scores")
    assert done.exit_code == 2 and "earlier release" in done.stderr
