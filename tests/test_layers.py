"""Imports run one way: `cran_opt` → `bandit` → `formulations`."""

import ast

import pytest

from tests.helpers import ROOT


def imported_by(package):
    """Each file of a package with each top-level name that it imports, in functions too."""
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules = [node.module]
            else:
                continue
            yield from ((str(file.relative_to(ROOT)), name.split(".")[0]) for name in modules)


@pytest.mark.parametrize(
    ("package", "above"),
    [
        ("formulations", {"bandit", "cran_opt", "benchmarks", "tests"}),
        ("bandit", {"cran_opt", "benchmarks", "tests"}),
        ("cran_opt", {"benchmarks", "tests"}),
    ],
)
def test_no_package_imports_one_above_it(package, above):
    imports = list(imported_by(package))
    assert "formulations" in {name for _, name in imports}
    assert [(file, name) for file, name in imports if name in above] == []


def test_policies_know_no_files_clocks_or_tables():
    outside = {"io", "os", "pathlib", "time", "pandas", "pyarrow", "matplotlib"}
    assert [(file, name) for file, name in imported_by("bandit") if name in outside] == []


def test_bandit_has_no_name_that_the_security_linter_has():
    linter = {"__init__", "__main__", "cli", "core", "plugins", "formatters", "blacklists"}
    assert {path.stem for path in (ROOT / "bandit").iterdir()} & linter == set()
