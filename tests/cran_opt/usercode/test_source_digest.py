"""An edit to one of our own files is noticed if that file can change a run's tables."""

import pytest

from cran_opt.usercode.source_digest import digest_of_source, files_behind_a_run
from tests.helpers import ROOT
from tests.test_layers import FILES, IMPORTS


def modules_that_a_run_imports():
    """All that `cran_opt.runs` imports, directly or not, but for drawing a finished result."""
    found = set()
    waiting = [module for module in FILES if module.startswith("cran_opt.runs.")]
    while waiting:
        module = waiting.pop()
        if module in found:
            continue
        found.add(module)
        for other in IMPORTS[module]:
            draws = other.startswith(("cran_opt.plots.", "cran_opt.figures."))
            if not (draws and module.startswith("cran_opt.results.")):
                waiting.append(other)
    return found


def test_every_module_that_a_run_imports_is_in_the_digest():
    imported = modules_that_a_run_imports()
    assert {"bandit.cmab", "formulations.solve"} <= imported  # the first only by a string
    files = {FILES[module].relative_to(ROOT).as_posix() for module in imported}
    assert files - set(files_behind_a_run(ROOT)) == set()


@pytest.mark.parametrize(
    ("name", "is_behind_a_run"),
    [
        ("cran_opt/files/array_files.py", True),
        ("cran_opt/files/channel_files.py", True),
        ("bandit/battery.py", True),
        ("cran_opt/a_new_file.py", True),
        ("cran_opt/a_new_folder/deeper/file.py", True),
        ("cran_opt/studies/batteries.py", False),
        ("cran_opt/engine/.ipynb_checkpoints/engine-checkpoint.py", False),
        ("bandit/__init__.py", False),  # the security linter's
        ("bandit/core/manager.py", False),
    ],
)
def test_the_digest_follows_the_files_behind_a_run(name, is_behind_a_run, tmp_path):
    file = tmp_path / name
    file.parent.mkdir(parents=True)
    file.write_text("EDITED = False\n")
    before = digest_of_source(tmp_path)
    file.write_text("EDITED = True\n")
    assert (digest_of_source(tmp_path) != before) == is_behind_a_run
