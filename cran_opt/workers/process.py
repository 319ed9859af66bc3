"""One supervised process, with limits on its time and memory.

Each has a pipe of its own, where a process pool shares one queue. So a worker that dies, even in
the middle of an answer, costs only its own call, and we know which call that was. A worker imports
this module before it can ignore Ctrl-C, so its imports must stay quick.
"""

import math
import os
import pickle
import queue
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cloudpickle
import psutil

from cran_opt.workers import ONE_BLAS_THREAD

T = TypeVar("T")

_POLL_SECONDS = 0.05


class LostWorkerError(BrokenExecutor):
    """The process died, or was stopped at a limit. The message says which."""


class Worker:
    """A process that makes one call at a time. It starts on demand, and again once it is lost.

    `memory_limit` is in bytes, for the process and all that it starts.
    """

    def __init__(self, memory_limit: float = math.inf) -> None:
        self.memory_limit = memory_limit
        self._process: Any = None

    @property
    def started(self) -> bool:
        return self._process is not None

    def call(self, function: Callable[..., T], *arguments: Any, limit_s: float = math.inf) -> T:
        """What `function(*arguments)` returns, or raises, in the process."""
        self.send(function, *arguments)
        return self.receive(limit_s)

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Begin a call. `pipe` is ready to read when it has ended."""
        message = cloudpickle.dumps((function, arguments))
        self.start()
        with suppress(OSError):  # it has died, which `receive` will find
            self.pipe.send_bytes(message)

    def receive(self, limit_s: float = math.inf) -> Any:
        """Wait at most `limit_s` for the call that was begun, and return or raise as it did."""
        deadline = time.monotonic() + limit_s
        try:
            while not self.pipe.poll(_POLL_SECONDS):
                if time.monotonic() > deadline:
                    raise self._lost(f"stopped at the time limit of {limit_s:g} s")
                if self.memory_limit < math.inf and self._bytes_used() > self.memory_limit:
                    gigabytes = self.memory_limit / 1e9
                    raise self._lost(f"stopped at the memory limit of {gigabytes:.2g} GB")
            message = self.pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join(5)
            code = self._process.exitcode or 0  # a signal gives minus its number
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            raise self._lost(f"the process died, with {how}") from None
        value, error = pickle.loads(message)
        if error is not None:
            raise error
        return value

    def start(self) -> None:
        """Start the process, unless it is there already."""
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from loky.backend import get_context

        if self._process is None:
            context = get_context("loky")
            self.pipe, workers_end = context.Pipe()
            process = context.Process(target=_serve, args=(workers_end,), env=ONE_BLAS_THREAD)
            process.start()
            self._process = process
            workers_end.close()  # otherwise the pipe would stay open when the worker dies

    def kill(self) -> None:
        """End the process, and any that it started. Another thread may be waiting for it."""
        for process in self._process_tree():
            with suppress(psutil.Error):
                process.kill()

    def close(self) -> None:
        """End the process and close its pipe. A later call starts a new one."""
        if self._process is not None:
            self.kill()
            self._process.join()
            self.pipe.close()
            self._process = None

    def _lost(self, why: str) -> LostWorkerError:
        """Close the process, and make the error that says why."""
        self.close()
        return LostWorkerError(why)

    def _process_tree(self) -> list[psutil.Process]:
        """The processes that the worker started, and then the worker. Empty if it has ended."""
        process = self._process  # read once, since another thread may close it
        with suppress(psutil.Error):
            if process is not None and process.is_alive():
                root = psutil.Process(process.pid)
                return [*root.children(recursive=True), root]
        return []

    def _bytes_used(self) -> int:
        with suppress(psutil.Error):
            return sum(process.memory_info().rss for process in self._process_tree())
        return 0


def _serve(pipe: Connection) -> None:
    """The worker's main loop: make each call, and send back the pair (value, error).

    It leaves Ctrl-C to the driver, and ends as soon as the driver does.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        """A thread of its own reads the pipe, so that it sees it close even during a call."""
        try:
            while True:
                inbox.put(pipe.recv_bytes())
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            function, arguments = pickle.loads(inbox.get())
            reply = cloudpickle.dumps((function(*arguments), None))
        except BaseException as error:
            reply = _pickled_error(error)
        with suppress(OSError):
            print(end="", flush=True)  # what a user's code printed, since we may now be killed
        with suppress(OSError):  # the driver has gone, and `listen` is ending this process
            pipe.send_bytes(reply)


def _pickled_error(error: BaseException) -> bytes:
    """The reply for an error, with its traceback as a note."""
    error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
    try:
        reply = cloudpickle.dumps((None, error))
        pickle.loads(reply)
    except Exception:  # some errors cannot be pickled, or not loaded again, so send the text
        reply = pickle.dumps((None, RuntimeError(f"{type(error).__name__}: {error}")))
    return reply
