"""One worker serves runs, sweeps and comparisons: what it gives back, and how it is lost."""

import os
import time
from contextlib import closing

import pytest

from cran_opt.workers.pool import open_pool
from cran_opt.workers.process import LostWorkerError, Worker


def test_a_worker_passes_on_errors_and_starts_again_once_it_is_lost():
    class TwoPartError(Exception):  # such an error can be pickled, but not loaded
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")

    def awkward():
        raise TwoPartError(1, 2)

    with closing(Worker()) as worker:
        first = worker.call(os.getpid)
        with pytest.raises(ZeroDivisionError):
            worker.call(divmod, 1, 0)
        with pytest.raises(RuntimeError, match="TwoPartError: 1 and 2"):
            worker.call(awkward)
        assert worker.call(os.getpid) == first != os.getpid()
        with pytest.raises(LostWorkerError, match="exit code 7"):
            worker.call(os._exit, 7)
        with pytest.raises(LostWorkerError, match="time limit"):
            worker.call(time.sleep, 600, limit_s=0.1)
        assert worker.call(os.getpid) != first


def test_leaving_a_pool_ends_its_processes_in_the_middle_of_their_work():
    with open_pool(2, threads=False) as pool:
        pids = set(pool.map(lambda _: os.getpid(), range(8)))
        for _ in range(4):
            pool.submit(time.sleep, 600)
    assert len(pids) == 2
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
