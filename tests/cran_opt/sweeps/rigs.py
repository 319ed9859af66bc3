"""A tiny scenario, a policy that misbehaves on request, and ways to watch a sweep."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

import cran_opt as co
from tests.cran_opt.runs.rigs import assert_same_tables

SETTINGS = {"learning.slots": 3, "learning.frames": 2, "learning.trials": 3}
TINY = ["small", *(f"--set={key}={value}" for key, value in SETTINGS.items())]
PROGRAM = [sys.executable, "-c", "from cran_opt.cli.main import main; main()"]
SINR = "terminals.sinr_db"

# Files tell it to misbehave.
MOODY = """
import os, signal, time
from pathlib import Path
import cran_opt as co

class Moody(co.Policy):
    def __init__(self, moods=""):
        self.moods = moods

    def decide(self, known):
        moods = Path(self.moods)
        if known.slot == 2 and self.moods:
            if (moods / "die").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            if (moods / "raise").exists():
                raise RuntimeError("not today")
            while (moods / "wait").exists():
                (moods / f"waiting-{os.getpid()}").touch()
                time.sleep(0.02)
        return co.Plan(packages=self.setting.rng.integers(5))
"""


def tiny(overrides=None):
    return co.scenario("small", SETTINGS | (overrides or {}))


def moody(folder):
    """The policy's name, and the override that makes it heed the files in `folder`."""
    (folder / "moody.py").write_text(MOODY)
    return f"{folder / 'moody.py'}:Moody", {"policy.moods": str(folder)}


def waiting_workers(folder):
    return [int(file.name.split("-")[1]) for file in folder.glob("waiting-*")]


def assert_same_sweeps(one, other):
    assert_same_tables(one, other, ("trials", "arms", "slots", "runs"))


def snapshot(folder):
    """Tells whether any stored file was written again."""
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([str(part) for part in command], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()
