"""Workers of a Dask cluster. They share no disk with the driver: all goes through the scheduler."""

import itertools
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from cran_opt.workers.pool import Call
from cran_opt.workers.process import LostWorkerError
from formulations.errors import InputError

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_SPARE_RUNS = 32  # queued for workers that have yet to join, and for a cluster that grows with load


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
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
    from distributed import as_completed

    queue, ended = _Queue(function, client), as_completed(loop=client.loop)
    try:
        ended.update(queue.fill(calls))
        if not queue.threads:
            print("The scheduler has no workers yet. Waiting for one.", file=sys.stderr, flush=True)
        for future in ended:
            yield queue.take(future)
            ended.update(queue.fill(calls))
    except (CancelledError, OSError) as error:
        raise InputError(
            f"The Dask scheduler was lost, or cancelled the runs ({type(error).__name__})."
        ) from None
    finally:
        queue.release()


class _Queue:
    """The calls that the scheduler has been given. Only a few are queued at a time."""

    def __init__(self, function: Callable[..., Any], client: Any) -> None:
        self.threads, self._function = 0, function
        self._client, self._counted = client, -float("inf")
        self._keys: dict[Any, Any] = {}
        self._sent: bytes | None = None
        self._shared: Any = None

    def fill(self, calls: Iterator[Call]) -> list[Any]:
        """Submit enough runs to keep every worker busy."""
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self.threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        room = max(0, 2 * self.threads + _SPARE_RUNS - len(self._keys))
        return [self._submit(key, *arguments) for key, arguments in itertools.islice(calls, room)]

    def take(self, future: Any) -> tuple[Any, Any]:
        from distributed import KilledWorker

        key = self._keys.pop(future)
        try:
            return key, future.result()
        except KilledWorker as error:
            return key, LostWorkerError(f"Its worker died {error.allowed_failures + 1} times.")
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
        for future in filter(None, [*self._keys, self._shared]):
            with suppress(Exception):  # the scheduler may be gone
                future.release()

    def _submit(self, key: Any, shared: bytes, *rest: Any) -> Any:
        if shared is not self._sent:
            # A task, not scattered data, so that Dask can make it again when a worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shared = self._client.submit(bytes, shared, pure=False)
            self._sent = shared
        future = self._client.submit(self._function, self._shared, *rest, pure=False)
        self._keys[future] = key
        return future
