"""Where frames are solved: in this thread, in several threads, or in several processes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from cran_opt.workers import ONE_BLAS_THREAD
from formulations.arrays import is_whole
from formulations.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")


class Pool:
    """Workers that take tasks in the order given. Without an executor, the caller does them."""

    def __init__(self, executor: "Executor | None" = None, workers: int = 1) -> None:
        self._executor, self.workers = executor, workers

    def submit(self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Queue a task. Call what this returns, once, to wait for its result."""
        if self._executor is None:
            return partial(task, *arguments)
        return self._executor.submit(task, *arguments).result

    def map(self, task: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`task(item)` for each item, in order."""
        return [wait() for wait in [self.submit(task, item) for item in items]]


def check_count(workers: Any) -> None:
    """Refuse a user's number of workers unless it is None, for the default, or 1 or more."""
    if workers is not None and not is_whole(workers, 1):
        raise InputError(f"workers must be a whole number, 1 or more, not {workers!r:.60}.")


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def open_pool(workers: int, threads: bool) -> Iterator[Pool]:
    """`workers` threads or processes, each with one BLAS thread. Leaving drops what is queued."""
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        if workers == 1:
            yield Pool()
        elif threads:
            executor = ThreadPoolExecutor(workers)
            try:
                yield Pool(executor, workers)
            finally:
                executor.shutdown(wait=False, cancel_futures=True)
        else:
            processes = process_executor(workers)
            try:
                yield Pool(processes, workers)
            finally:
                processes.shutdown(kill_workers=True)


def process_executor(workers: int) -> Any:
    """A loky executor, whose workers leave Ctrl-C to this process and do not outlive it."""
    import loky

    return loky.ProcessPoolExecutor(
        workers, env=ONE_BLAS_THREAD, initializer=follow_driver, initargs=(os.getpid(),)
    )


def follow_driver(driver: int) -> None:
    """In a worker: ignore Ctrl-C, and exit when the process `driver` has gone."""
    import psutil

    def watch(process: psutil.Process) -> None:
        try:
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=(psutil.Process(driver),), daemon=True).start()
