"""Stored results are not passed off as those of code that has since been edited."""

import os
import random
import re
import subprocess
import sys
import sysconfig
import threading
from array import array
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy import stats

import cran_opt as co
from cran_opt.usercode.fingerprint import fingerprint
from tests.cran_opt.sweeps.rigs import tiny

HELPER = """
LEVEL = {level}
def level():
    return {level}
class Base:
    @staticmethod
    def level():
        return {level}
"""
POLICY = """
import cran_opt as co
{imports}

class Mine(co.Policy):
    def decide(self, known):
        {inner}
        return co.Plan(packages={use})
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("toolbox").mkdir()
    Path("between.py").write_text("from toolbox.helper import level as f\ndef level(): return f()")
    yield
    forget()


def forget():
    for name in ("toolbox", "toolbox.helper", "between"):
        sys.modules.pop(name, None)


def edit(level, comment=""):
    Path("toolbox/helper.py").write_text(comment + HELPER.format(level=level))
    forget()  # as a new process would


@pytest.mark.parametrize("start", [co.run, co.sweep])
@pytest.mark.parametrize(
    ("imports", "inner", "use"),
    [
        ("from toolbox.helper import level", "", "level()"),
        ("import toolbox.helper", "", "toolbox.helper.LEVEL"),
        ("from toolbox.helper import Base", "", "Base.level()"),
        ("from between import level", "", "level()"),
        ("", "from toolbox.helper import level", "level()"),
    ],
)
def test_an_edited_helper_is_noticed_and_a_new_comment_is_not(start, imports, inner, use):
    Path("mine.py").write_text(POLICY.format(imports=imports, inner=inner, use=use))
    for comment in ("", "# a remark\n"):
        edit(1, comment)
        assert set(start(tiny(), "mine.py:Mine", workers=1, out="out").trials["package"]) == {1}
    edit(2)
    with pytest.raises(co.InputError, match="now makes another purchase"):
        start(tiny(), "mine.py:Mine", workers=1, out="out")


def test_objects_with_slots_are_told_apart_by_their_values():
    class Box:
        __slots__ = ("level",)

        def __init__(self, level):
            self.level = level

    assert fingerprint(Box(1)) == fingerprint(Box(1)) != fingerprint(Box(2))


def test_an_object_whose_state_cannot_be_seen_counts_as_changed():
    hidden = (level for level in (1, 2))
    assert fingerprint([hidden]) != fingerprint([hidden])


def test_everyday_library_objects_count_by_their_values():
    def things(level):
        return [array("d", [level]), random.Random(level), re.compile(str(level)), Path(str(level))]

    for one, same, other in zip(things(1), things(1), things(2), strict=True):
        assert fingerprint(one) == fingerprint(same) != fingerprint(other)
    tools = [threading.Lock(), np.sqrt, np.linalg.pinv, len, np.dtype(float), co.policy("cmab")]
    assert fingerprint(tools) == fingerprint(tools)
    before = fingerprint(stats.norm)
    stats.norm.rvs()
    assert fingerprint(stats.norm) == before


def test_a_compiled_function_counts_by_its_source():
    one, same, other = map(numba.njit, (lambda x: x + 1, lambda x: x + 1, lambda x: x + 2))
    assert fingerprint(one) == fingerprint(same) != fingerprint(other)


def test_a_standard_library_behind_a_link_is_not_the_users_code():
    Path("linked").symlink_to(sysconfig.get_paths()["stdlib"])
    script = (
        "import calendar, between; from cran_opt.usercode.pickling import users_modules; "
        "print('linked' in calendar.__file__, *(each.__name__ for each in users_modules()))"
    )
    edit(1)
    environment = os.environ | {"PYTHONPATH": str(Path("linked").absolute())}
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert {"True", "between"} <= set(found.split())
    assert "calendar" not in found.split()


def test_a_docstring_does_not_change_a_fingerprint():
    def plain(slot):
        return None if slot > 3 else slot + 0.5

    def described(slot):
        """Half a watt more."""
        return None if slot > 3 else slot + 0.5

    def other(slot):
        return None if slot > 3 else slot + 0.25

    assert fingerprint(plain) == fingerprint(described) != fingerprint(other)


def test_reading_a_classs_annotations_does_not_change_it():
    class Annotated:
        level: int = 1

    before = fingerprint(Annotated())
    assert Annotated.__annotations__ == {"level": int}
    assert fingerprint(Annotated()) == before
