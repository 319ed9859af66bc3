"""A format whose version has risen still reads what its earlier versions stored."""

import pytest

from cran_opt import InputError
from cran_opt.files.folder import Format

FIRST = Format("note")
SECOND = Format("note", (lambda old: {"power_w": 1000 * old["power_kw"]},))
THIRD = Format("note", (*SECOND.upgrades, lambda old: {**old, "site": 1}))


def test_each_upgrade_from_the_stored_version_on_is_applied(tmp_path):
    FIRST.write(tmp_path / "1.json", {"power_kw": 2})
    SECOND.write(tmp_path / "2.json", {"power_w": 5})
    assert THIRD.read(tmp_path / "1.json") == {"power_w": 2000, "site": 1}
    assert THIRD.read(tmp_path / "2.json") == {"power_w": 5, "site": 1}
    assert SECOND.read(tmp_path / "2.json") == {"power_w": 5}


def test_a_newer_version_and_another_format_are_refused(tmp_path):
    THIRD.write(path := tmp_path / "note.json", {})
    with pytest.raises(InputError, match=r"note\.json.*note/3, is newer.*Upgrade"):
        SECOND.read(path)
    with pytest.raises(InputError, match="cran-opt-run/1"):
        Format("run").upgraded({}, str(THIRD))
