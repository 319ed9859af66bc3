"""The first compile, in the places where a cache goes wrong. Each test compiles the solver."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, case_path

pytestmark = pytest.mark.slow
MAIN = "from cran_opt.cli.main import main; main()"


def start(folder, **environment):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", MAIN, "solve", case_path("fronthaul")],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def compiled(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "optimal" in out
    return "Compiling" in err


def test_eight_processes_on_an_empty_cache_compile_once(tmp_path):
    processes = [start(ROOT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(8)]
    assert sum(map(compiled, processes)) == 1
    assert not compiled(start(ROOT, NUMBA_CACHE_DIR=str(tmp_path)))


def test_with_no_writable_cache(tmp_path):
    # A file where each cache folder would go stops even root from making it.
    for package in ("formulations", "bandit", "cran_opt"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pyc*"))
    for folder in (tmp_path / "formulations").glob("**/"):
        (folder / "__pycache__").touch()
    nowhere = str(tmp_path / "formulations" / "__pycache__" / "cache")
    assert compiled(start(tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere))
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cache_that_cannot_be_filled_is_explained(tmp_path):
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        [sys.executable, "-B", "-c", MAIN, "compile"],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "folder with free space" in done.stderr) == (2, True)
