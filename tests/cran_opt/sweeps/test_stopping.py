"""A sweep with no folder of its own keeps its finished runs, whatever stops it."""

import gc
import re
import tempfile
import warnings

import pytest

import cran_opt as co
from cran_opt.sweeps.store import Store
from tests.cran_opt.sweeps.rigs import assert_same_sweeps, snapshot, tiny


@pytest.fixture(autouse=True)
def _with_its_own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def stopped(monkeypatch, error, after):
    """The message of a sweep of three runs that stops once this many are stored."""
    put = Store.put

    def stopping(store, task, reply):
        if len(store.finished()) == after:
            raise error("Stopped.")
        put(store, task, reply)

    with monkeypatch.context() as patch, pytest.raises(error) as caught:
        patch.setattr(Store, "put", stopping)
        co.sweep(tiny(), "none", 3, workers=1)
    return " ".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


@pytest.mark.parametrize("error", [KeyboardInterrupt, co.InputError, MemoryError, SystemExit])
def test_the_message_says_how_to_go_on(error, monkeypatch, tmp_path):
    message = stopped(monkeypatch, error, after=2)
    gc.collect()
    [folder] = tmp_path.iterdir()
    assert "2 of 3 runs are stored" in message and f"out={str(folder)!r}" in message
    before = snapshot(folder)
    resumed = co.sweep(tiny(), "none", 3, workers=1, out=folder)
    assert before.items() < snapshot(folder).items()
    assert_same_sweeps(resumed, co.sweep(tiny(), "none", 3, workers=1))


def test_nothing_is_left_if_no_run_finished_or_the_sweep_is_dropped(monkeypatch, tmp_path):
    assert "stored" not in stopped(monkeypatch, KeyboardInterrupt, after=0)
    co.sweep(tiny(), "none", workers=1)
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_warning_that_is_made_an_error_loses_no_run():
    class Broken(co.Policy):
        def decide(self, known):
            raise RuntimeError

    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning) as caught:
        co.sweep(tiny(), ["none", Broken], workers=1)
    folder = re.search("stored in (.*?)\\. To do", caught.value.__notes__[0])[1]
    del caught
    gc.collect()
    assert set(co.load(folder).slots["policy"]) == {"none"}
