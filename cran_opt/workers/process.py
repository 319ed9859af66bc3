"""Workers on this machine.

Each has a pipe of its own, where a pool shares one queue. So a worker that dies, even in the middle
of an answer, costs only its own run, and we know which run that was.
"""

import os
import queue
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from cran_opt.workers import ONE_BLAS_THREAD
from formulations.errors import InputError

if TYPE_CHECKING:  # a worker imports this module before it can ignore Ctrl-C, so keep that quick
    from cran_opt.sweeps.tasks import Parcel, Reply, Task

ATTEMPTS = 3


def on_processes(
    parcels: Iterator["Parcel"], runs: int, cores: int
) -> Iterator[tuple["Task", "Reply"]]:
    """Do the runs on a process for each core, and yield each as it ends."""
    workers: list[_Worker] = []
    orders = zip(parcels, _threads(runs, cores), strict=True)
    try:
        workers.extend(_Worker() for _ in range(min(runs, cores)))
        for worker in workers:
            worker.give(*next(orders, ()))
        while busy := {worker.pipe: worker for worker in workers if worker.parcel}:
            for worker in [busy[pipe] for pipe in wait(list(busy))]:
                if ended := worker.take():
                    worker.give(*next(orders, ()))  # first, so that it works while we write
                    yield ended
    finally:
        for worker in workers:
            worker.stop()


def _threads(runs: int, cores: int) -> list[int]:
    """The threads for each run's frames. The last runs take over the cores that fall idle."""
    if runs <= cores:
        return [cores // runs] * runs
    return [1] * (runs - cores // 2) + [2] * (cores // 2)


class _Worker:
    """A process, and the run that it is doing."""

    def __init__(self) -> None:
        self.parcel: Parcel | None = None
        self._threads, self._deaths = 1, 0
        self._start()

    def give(self, parcel: "Parcel | None" = None, threads: int = 1) -> None:
        self.parcel, self._threads, self._deaths = parcel, threads, 0
        self._send()

    def take(self) -> "tuple[Task, Reply] | None":
        """Its run and the answer. None if the process died, and a new one is trying again."""
        from cran_opt.sweeps.tasks import failure

        assert self.parcel
        task = self.parcel.task
        try:
            answer = self.pipe.recv()
        except (EOFError, OSError):
            self.stop()
            code, self._deaths = self._process.exitcode, self._deaths + 1
            self._start()
            if self._deaths < ATTEMPTS:
                self._send()
                return None
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            reason = f"Its worker died {ATTEMPTS} times, the last with {how}. Is memory short?"
            return task, failure(task.labels, reason)
        if isinstance(answer, str):
            raise InputError(f"A worker cannot load the run ({answer}). Try one worker.")
        return task, answer

    def stop(self) -> None:
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()
        self.pipe.close()

    def _start(self) -> None:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from loky.backend import get_context

        context = get_context("loky")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), env=ONE_BLAS_THREAD)
        self._process.start()
        theirs.close()

    def _send(self) -> None:
        if self.parcel:
            with suppress(OSError):  # it has died, which `take` will find
                self.pipe.send((self.parcel.scenario, self.parcel.rest, self._threads))


def _serve(pipe: Connection) -> None:
    """A worker's life. It leaves Ctrl-C to the driver, and ends as soon as the driver does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pipe.recv())
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    from cran_opt.sweeps.tasks import perform_parcel

    while True:
        try:
            answer: Reply | str = perform_parcel(*inbox.get())
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        with suppress(OSError):
            print(end="", flush=True)  # what a user's code printed, since we may now be killed
        with suppress(OSError):  # the driver has gone, and `listen` is ending this process
            pipe.send(answer)
