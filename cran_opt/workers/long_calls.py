"""Long calls, such as the runs of a sweep, on local processes. One whose process dies is retried.

Unlike a `Pool`, this gives the results in the order in which they end, so none waits in memory.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from multiprocessing.connection import wait
from typing import Any, NamedTuple, TypeVar

from cran_opt.workers.process import LostWorkerError, Worker
from formulations.errors import InputError

T = TypeVar("T")

ATTEMPTS = 3


class Call(NamedTuple):
    """One call of a function, to be made by a worker."""

    key: Any
    """It stays with the driver, and is given back beside the result."""
    arguments: tuple[Any, ...]


def on_processes(
    function: Callable[..., T], calls: Iterator[Call], workers: int
) -> Iterator[tuple[Any, T | LostWorkerError]]:
    """Make the calls of `function` on `workers` processes. Yield each key and result as it ends.

    The result is a `LostWorkerError` if the call's process died in each of its `ATTEMPTS`. The
    function must return its own failures: an exception means that no call can work, and stops all.
    """
    running: dict[Any, tuple[Worker, Call, int]] = {}  # by the worker's pipe

    def begin(worker: Worker, call: Call, attempt: int) -> None:
        worker.send(function, *call.arguments)
        running[worker.pipe] = worker, call, attempt

    def begin_next_call(worker: Worker) -> None:
        call = next(calls, None)
        if call is not None:
            begin(worker, call, attempt=1)

    with ExitStack() as stack:
        processes = [stack.enter_context(closing(Worker())) for _ in range(workers)]
        # Sending may wait until a process has started, so all are started first.
        for worker in processes:
            worker.start()
        for worker in processes:
            begin_next_call(worker)
        while running:
            ready_pipes = wait(list(running))
            worker, call, attempt = running.pop(ready_pipes[0])
            try:
                result = worker.receive()
            except LostWorkerError as lost:
                if attempt < ATTEMPTS:
                    begin(worker, call, attempt + 1)
                    continue
                result = LostWorkerError(
                    f"Its worker died {ATTEMPTS} times. The last time, {lost}."
                )
            except Exception as error:
                raise InputError(
                    f"A worker cannot load the run ({type(error).__name__}: {error}). "
                    "Try one worker."
                ) from None
            begin_next_call(worker)  # first, so that it works while the driver stores the result
            yield call.key, result
