"""Local workers: threads or processes for short tasks, and retries for long ones."""

import operator
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from multiprocessing.connection import wait
from typing import Any, NamedTuple, TypeVar

from cran_opt.workers.process import LostWorkerError, Worker
from formulations import interrupts
from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.memory import bytes_free
from formulations.problem.case import Case
from formulations.problem.interface import Traits

T = TypeVar("T")

ATTEMPTS = 3


class Call(NamedTuple):
    """One call of a function, to be made by a worker."""

    key: Any
    """It stays with the caller, and is given back beside the result."""
    arguments: tuple[Any, ...]


class Pool:
    """Workers that take tasks in the order given.

    `submit(task, *arguments)` queues one. Call what it returns, once, to wait for the result.
    """

    def __init__(self, submit: Callable[..., Callable[[], Any]]) -> None:
        self.submit = submit

    def map(self, task: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`task(item)` for each item, in order."""
        return [result() for result in [self.submit(task, item) for item in items]]


THIS_THREAD = Pool(partial)


def check_count(workers: Any) -> None:
    """Refuse a user's number of workers unless it is None, for the default, or 1 or more."""
    if workers is not None and not is_integer(workers, 1):
        raise InputError(f"workers must be an integer, 1 or more, not {workers!r:.60}.")


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


def default_workers(traits: Traits, case: Case) -> int:
    """All the cores that memory allows. A user's solver may not survive the trip to a process."""
    if traits.threads:  # the search over sleeping RRHs is in NumPy, and threads only slow it
        return cores() if case.sleep_w is None else 1
    needed = traits.estimate_bytes(case)
    return max(1, min(cores(), int(bytes_free() / needed))) if needed else 1


@contextmanager
def open_pool(workers: int, threads: bool) -> Iterator[Pool]:
    """`workers` threads or processes, each with one BLAS thread.

    Leaving drops what is queued, and ends the searches that are running.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), ExitStack() as stack:
        if workers == 1:
            yield THIS_THREAD
            return
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()

        def in_a_process(task: Callable[..., T], *arguments: Any) -> T:
            worker = idle.get()
            try:
                return worker.call(task, *arguments)
            finally:
                idle.put(worker)

        stop = threading.Event()
        executor = ThreadPoolExecutor(workers, initializer=interrupts.watch, initargs=(stop,))
        stack.callback(stop.set)
        if not threads:  # each thread then only waits for a process, and ends when that is killed
            processes = [stack.enter_context(closing(Worker())) for _ in range(workers)]
            stack.callback(executor.shutdown)
            for worker in processes:
                worker.start()
                stack.callback(worker.kill)
                idle.put(worker)
        stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        call: Callable[..., Any] = operator.call if threads else in_a_process
        yield Pool(lambda *task: executor.submit(call, *task).result)


def on_processes(
    function: Callable[..., T], calls: Iterator[Call], workers: int
) -> Iterator[tuple[Any, T | LostWorkerError]]:
    """Each call's key and result, as it ends. One whose process dies is tried again."""
    busy: dict[Any, tuple[Worker, Call, int]] = {}

    def give(worker: Worker, call: Call | None, attempt: int = 1) -> None:
        if call:
            worker.send(function, *call[1])
            busy[worker.pipe] = worker, call, attempt

    with ExitStack() as stack:
        team = [stack.enter_context(closing(Worker())) for _ in range(workers)]
        for worker in team:
            worker.start()
        for worker in team:
            give(worker, next(calls, None))
        while busy:
            worker, call, attempt = busy.pop(wait(list(busy))[0])
            try:
                result = worker.receive()
            except LostWorkerError as lost:
                if attempt < ATTEMPTS:
                    give(worker, call, attempt + 1)
                    continue
                result = LostWorkerError(
                    f"Its worker died {ATTEMPTS} times. The last time, {lost}."
                )
            except Exception as error:
                raise InputError(
                    f"A worker cannot load the run ({type(error).__name__}: {error}). "
                    "Try one worker."
                ) from None
            give(worker, next(calls, None))  # first, so that it works while the caller writes
            yield call[0], result
