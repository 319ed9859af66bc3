"""`make docs` fails where a reader would meet a broken page. `make test` builds the real site."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

FAULTS = {
    "[a page](nowhere.md)": "nowhere.md",
    "[a heading](model.md#nowhere)": "#nowhere",
    "[a source file](../bandit/nowhere.py)": "nowhere.py",
    r"$`\nowhere`$": "not typeset whole: \\nowhere",
    "```math\n\\begin{cases} a & b \\\\ c & \\end{cases}\n```": "not typeset whole: \\begin",
}


@pytest.mark.slow
def test_a_broken_link_or_equation_fails_the_build(tmp_path):
    unneeded = shutil.ignore_patterns(".*", "__pycache__", "build", "data", "*.parquet")
    copy = shutil.copytree(ROOT, tmp_path / "copy", ignore=unneeded)
    with (copy / "docs" / "glossary.md").open("a", encoding="utf-8") as page:
        page.write("\n" + "\n\n".join(FAULTS))
    command = [sys.executable, "-m", "mkdocs", "build"]
    done = subprocess.run(command, cwd=copy, capture_output=True, text=True, timeout=300)
    assert done.returncode != 0 and f"Aborted with {len(FAULTS)} warnings" in done.stdout
    assert all(words in done.stderr for words in FAULTS.values())
