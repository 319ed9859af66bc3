"""Workers of a Dask cluster. They share no disk with the driver: all goes through the scheduler."""

import itertools
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from cran_opt.progress import notify
from cran_opt.workers.pool import Call
from cran_opt.workers.process import LostWorkerError
from formulations.errors import InputError

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_SPARE_RUNS = 32  # queued for workers that have yet to join, and for a cluster that grows with load


@contextmanager
def dask_client(scheduler: Any) -> Iterator[Any]:
    """A client for an address. A user's own client is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'cran-opt[dask]'.") from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running" or scheduler.asynchronous:
            raise InputError("The Dask client is closed or asynchronous. Give an open, plain one.")
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(
            "scheduler must be an address, such as tcp://127.0.0.1:8786, or a distributed.Client, "
            f"not {scheduler!r:.60}."
        )
    try:
        client = Client(scheduler.strip(), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {str(error).rstrip('.')}. "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        yield client
    finally:
        client.close()


def on_cluster(
    function: Callable[..., Any], calls: Iterator[Call], client: Any
) -> Iterator[tuple[Any, Any]]:
    """As `on_processes`. The first argument is bytes, sent once for the calls in a row with it."""
    queue = _Queue(function, client)
    try:
        while queue.fill(calls):
            for future in queue.ended():
                yield from queue.take(future)
    except (CancelledError, OSError) as error:
        raise InputError(
            f"The Dask scheduler was lost, or cancelled the runs ({type(error).__name__})."
        ) from None
    finally:
        queue.release()


class _Queue:
    """The calls that the scheduler has been given. Only a few are queued at a time.

    Dask blames a worker's death on every task that it held, started or not. So a call that Dask
    gives up on is only a suspect, until it has been tried again with no other beside it.
    """

    def __init__(self, function: Callable[..., Any], client: Any) -> None:
        self._threads, self._function = -1, function
        self._client, self._counted = client, -float("inf")
        self._calls: dict[Any, Call] = {}
        self._suspects: list[Call] = []
        self._alone, self._news = False, threading.Event()
        self._sent: bytes | None = None
        self._shared: Any = None

    def fill(self, calls: Iterator[Call]) -> bool:
        """Submit enough runs to keep every worker busy, and say whether any is out."""
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted >= _RECOUNT_SECONDS:
            threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            if not threads and self._threads:
                notify(
                    "The scheduler has no workers. Waiting for one; Ctrl-C keeps what is stored."
                )
            self._threads = threads
        room = max(0, 2 * self._threads + _SPARE_RUNS - len(self._calls))
        for call in itertools.islice(calls, room):
            self._submit(call)
        if self._suspects and not self._calls:
            self._alone = True
            self._submit(self._suspects.pop(0))
        return bool(self._calls)

    def ended(self) -> list[Any]:
        """None if that takes a while, so that the workers are counted again."""
        self._news.wait(_RECOUNT_SECONDS)
        self._news.clear()
        return [future for future in self._calls if future.done()]

    def take(self, future: Any) -> list[tuple[Any, Any]]:
        from distributed import KilledWorker

        call = self._calls.pop(future)
        try:
            return [(call[0], future.result())]
        except KilledWorker as error:
            if self._alone:
                deaths = error.allowed_failures + 1
                return [(call[0], LostWorkerError(f"Its worker died {deaths} times."))]
            self._suspects.append(call)
            return []
        except (CancelledError, OSError):
            raise
        except Exception as error:
            raise InputError(
                f"The Dask cluster cannot load the run ({type(error).__name__}: {error}). Give its "
                "scheduler and workers the same Python, cran-opt and packages as you have here."
            ) from None
        finally:
            future.release()

    def release(self) -> None:
        """Withdraw the runs that are left."""
        for future in filter(None, [*self._calls, self._shared]):
            with suppress(Exception):  # the scheduler may be gone
                future.release()

    def _submit(self, call: Call) -> None:
        shared, *rest = call[1]
        if shared is not self._sent:
            # A task, not scattered data, so that Dask can make it again when a worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shared = self._client.submit(bytes, shared, pure=False)
            self._sent = shared
        future = self._client.submit(self._function, self._shared, *rest, pure=False)
        future.add_done_callback(lambda _: self._news.set())
        self._calls[future] = call
