"""What a killed writer leaves is removed by the next write, and nothing else is."""

import errno
import subprocess
import sys

import filelock

from cran_opt.files.atomic import replacing, write_text
from tests.helpers import ROOT

WRITER = """
import sys, pathlib
from cran_opt.files.atomic import replacing
with replacing(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_a_partial_file_stays_while_its_writer_lives_and_goes_once_it_is_killed(tmp_path):
    mine = {".partial-notes.npz", ".partial-0123456789ab.tar.gz", "partial-0123456789ab.npz"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    command = [sys.executable, "-c", WRITER, tmp_path / "data.npz"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    ) as writer:
        writer.stdout.readline()
        during = names(tmp_path)
        assert during > mine
        write_text(tmp_path / "other.txt", "complete")
        assert names(tmp_path) == during | {"other.txt"}
        writer.kill()
    write_text(tmp_path / "other.txt", "complete")
    assert names(tmp_path) == mine | {"other.txt"}


def test_two_writes_in_one_process_leave_each_other_alone(tmp_path):
    with replacing(tmp_path / "a.txt") as temporary:
        temporary.write_text("last")
        write_text(tmp_path / "a.txt", "first")
    assert names(tmp_path) == {"a.txt"} and (tmp_path / "a.txt").read_text() == "last"


def test_with_no_locks_files_are_written_and_no_partial_one_is_removed(tmp_path, monkeypatch):
    def no_locks(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", no_locks)
    (tmp_path / ".partial-0123456789ab.npz").write_text("being written")
    write_text(tmp_path / "a.txt", "complete")
    assert names(tmp_path) == {".partial-0123456789ab.npz", "a.txt"}
