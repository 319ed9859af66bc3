"""What is public stays public, and nothing becomes public by accident."""

import ast
import pkgutil
import re
import tomllib
from pathlib import Path

import cran_opt as co
from tests.helpers import ROOT, reference_case
from tests.release import surface

LISTED = Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_the_public_surface_is_the_listed_one():
    """A release may add lines, and arguments with defaults. It removes and renames nothing."""
    assert surface.lines() == LISTED


def test_objects_have_no_public_attribute_that_their_class_does_not_declare():
    case = reference_case("two-rrh-toy")
    saved = ROOT / "tests" / "data" / "release-0.1"
    result, study = co.load(saved / "result"), co.load(saved / "sweep")
    for each in (case, co.solve(case), co.Model(case), result, result.scenario, study):
        public = sorted(name for name in dir(each) if not name.startswith("_"))
        assert public == surface.members(type(each))


def test_the_reference_page_has_every_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", page))))
    names = {line.split("(")[0].split(".")[-1] for line in LISTED if "cran-opt" not in line}
    flags = {line.split()[-1] for line in LISTED if " --" in line}
    assert (names | flags) - words == set()


def test_type_checkers_see_the_names_that_python_does():
    tree = ast.parse(Path(co.__file__).read_text(encoding="utf-8"))
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {alias.name: node.module for node in branch.body for alias in node.names}
    assert seen == {**co._HOMES, "figures": "cran_opt"}
    assert sorted(seen) == sorted(co.__all__)


def test_no_module_can_replace_an_exported_function():
    modules = {module.name for module in pkgutil.iter_modules(co.__path__)}
    assert modules & set(co.__all__) == {"figures"}


def test_the_version_is_the_same_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == co.__version__
    assert f"\nversion: {co.__version__}\n" in (ROOT / "CITATION.cff").read_text()
