"""An edit to one of our own files is noticed if that file can change a run's tables."""

import shutil
from pathlib import Path

import pytest

from cran_opt.usercode import fingerprint

ROOT = Path(fingerprint.__file__).parents[2]


@pytest.mark.parametrize(
    ("file", "is_behind_a_run"),
    [
        ("cran_opt/files/array_files.py", True),
        ("cran_opt/files/channel_files.py", True),
        ("bandit/battery.py", True),
        ("cran_opt/studies/battery_size.py", False),
    ],
)
def test_the_digest_follows_the_files_behind_a_run(file, is_behind_a_run, tmp_path, monkeypatch):
    copy = tmp_path / file
    copy.parent.mkdir(parents=True)
    shutil.copy(ROOT / file, copy)
    monkeypatch.setattr(fingerprint, "__file__", str(tmp_path / "cran_opt/usercode/fingerprint.py"))
    digest = fingerprint.source_digest.__wrapped__  # past the cache
    before = digest()
    copy.write_bytes(copy.read_bytes() + b"EDITED = True\n")
    assert (digest() != before) == is_behind_a_run
