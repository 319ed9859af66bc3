"""Compiling, in the places where a cache goes wrong. The slow tests compile the solver."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, case_path

MAIN = "from cran_opt.cli.main import main; main()"
KERNEL = """
from formulations.jit import kernel

@kernel
def scaled(x):
    return {factor} * x
"""
ENTRY = """
from formulations.jit import entry_point
from formulations.native.toy_kernel import scaled

@entry_point()
def call(x):
    return scaled(x)
"""


@pytest.fixture
def toy_package(tmp_path):
    """`jit.py` in a package of its own, with an entry point whose kernel is in another file."""
    package = tmp_path / "formulations"
    (package / "native").mkdir(parents=True)
    (package / "__init__.py").touch()
    for name in ("jit.py", "errors.py"):
        shutil.copy(ROOT / "formulations" / name, package)
    (package / "native/toy_kernel.py").write_text(KERNEL.format(factor=2))
    (package / "native/toy_entry.py").write_text(ENTRY)
    return package


def python_beside(package, code):
    return subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=package.parent, capture_output=True, text=True
    )


def test_editing_a_kernel_compiles_its_entry_point_again(toy_package):
    def answer_and_whether_it_compiled():
        code = "from formulations.native.toy_entry import call; print(call(10))"
        done = python_beside(toy_package, code)
        assert done.returncode == 0, done.stderr
        return int(done.stdout), "Compiling" in done.stderr

    assert answer_and_whether_it_compiled() == (20, True)
    assert answer_and_whether_it_compiled() == (20, False)
    (toy_package / "native/toy_kernel.py").write_text(KERNEL.format(factor=3))
    assert answer_and_whether_it_compiled() == (30, True)


def test_a_kernel_in_a_file_whose_edits_would_be_missed_is_refused(toy_package):
    (toy_package / "stray.py").write_text(KERNEL.format(factor=2))
    done = python_beside(toy_package, "import formulations.stray")
    assert "stray.py has compiled code. Add it to COMPILED_SOURCES" in done.stderr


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


@pytest.mark.slow
def test_eight_processes_on_an_empty_cache_compile_once(tmp_path):
    processes = [start(ROOT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(8)]
    assert sum(map(compiled, processes)) == 1
    assert not compiled(start(ROOT, NUMBA_CACHE_DIR=str(tmp_path)))


@pytest.mark.slow
def test_with_no_writable_cache(tmp_path):
    # A file where each cache folder would go stops even root from making it.
    for package in ("formulations", "bandit", "cran_opt"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pyc*"))
    for folder in (tmp_path / "formulations").glob("**/"):
        (folder / "__pycache__").touch()
    nowhere = str(tmp_path / "formulations" / "__pycache__" / "cache")
    assert compiled(start(tmp_path, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere))
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.slow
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
