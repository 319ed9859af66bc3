"""A pool of local threads or processes for short tasks, and how many workers it should have."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from cran_opt.workers.process import Worker
from formulations import interrupts
from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.memory import bytes_free
from formulations.problem.case import Case
from formulations.problem.interface import Traits

T = TypeVar("T")


class Pool:
    """Workers that take tasks in the order given. `open_pool` makes one.

    `submit(task, *arguments)` queues a task and returns a function. Call that function, once, to
    wait for the task's result.
    """

    def __init__(self, submit: Callable[..., Callable[[], Any]]) -> None:
        self.submit = submit

    def map(self, task: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`task(item)` for each item, in order."""
        pending = [self.submit(task, item) for item in items]
        return [wait_for_result() for wait_for_result in pending]


THIS_THREAD = Pool(submit=partial)
"""The pool with no workers. A task is done by the caller, when it asks for the result."""


@contextmanager
def open_pool(workers: int, threads: bool) -> Iterator[Pool]:
    """A pool of `workers` threads, or else processes, each with one BLAS thread.

    Leaving the `with` block drops the tasks that are queued, and ends those that are running.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        if workers == 1:
            yield THIS_THREAD
        elif threads:
            with _thread_pool(workers) as pool:
                yield pool
        else:
            with _process_pool(workers) as pool:
                yield pool


def check_count(workers: Any) -> None:
    """Refuse a user's number of workers unless it is None, for the default, or 1 or more."""
    if workers is not None and not is_integer(workers, 1):
        raise InputError(f"workers must be an integer, 1 or more, not {workers!r:.60}.")


def cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


def default_workers(traits: Traits, case: Case) -> int:
    """How many workers suit a solver with these traits, on cases like this one."""
    if traits.threads:
        # If RRHs may sleep, a search chooses which. It holds Python's lock, so threads slow it.
        return cores() if case.sleep_w is None else 1
    bytes_per_solve = traits.estimate_bytes(case)
    if not bytes_per_solve:  # a user's solver, which may be impossible to pickle
        return 1
    fit_in_memory = int(bytes_free() / bytes_per_solve)
    return max(1, min(cores(), fit_in_memory))


@contextmanager
def _thread_pool(workers: int) -> Iterator[Pool]:
    """A thread cannot be killed, so its solves watch an event that tells them to stop."""
    stop = threading.Event()
    executor = ThreadPoolExecutor(workers, initializer=interrupts.watch, initargs=(stop,))

    def submit(task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        return executor.submit(task, *arguments).result

    try:
        yield Pool(submit)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        stop.set()


@contextmanager
def _process_pool(workers: int) -> Iterator[Pool]:
    """Threads take the tasks from the queue. Each hands its task to an idle process, and waits."""
    executor = ThreadPoolExecutor(workers)
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    def call_in_a_process(task: Callable[..., Any], *arguments: Any) -> Any:
        process = idle.get()
        try:
            return process.call(task, *arguments)
        finally:
            idle.put(process)

    def submit(task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        return executor.submit(call_in_a_process, task, *arguments).result

    # The stack is undone from its end. It drops the queued tasks and kills the processes, which
    # wakes the threads. It waits for those, and only then closes the pipes that they were reading.
    with ExitStack() as stack:
        processes = [stack.enter_context(closing(Worker())) for _ in range(workers)]
        stack.callback(executor.shutdown)
        for process in processes:
            process.start()
            stack.callback(process.kill)
            idle.put(process)
        stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        yield Pool(submit)
