"""Long calls on a Dask cluster.

Its workers share no disk with the driver, so all arguments and results go through the scheduler.
"""

import itertools
import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from cran_opt.progress import notify
from cran_opt.workers.long_calls import Call
from cran_opt.workers.process import LostWorkerError
from formulations.errors import InputError

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5
_SPARE_CALLS = 32  # for workers that have yet to join, and for a cluster that grows with its load


@contextmanager
def dask_client(scheduler: Any) -> Iterator[Any]:
    """A client for a scheduler's address, or the user's own client, which is left open."""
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
    """Make the calls of `function` on a cluster. Yield each key and result as `on_processes` does.

    A call's first argument must be bytes. It may be large, so consecutive calls that have the same
    one send it only once.
    """
    queue = _ClusterQueue(function, client)
    try:
        queue.fill(calls)
        while queue.submitted:
            for future in queue.wait_for_ended():
                outcome = queue.take(future)
                if outcome is not None:
                    yield outcome
            queue.fill(calls)
    except (CancelledError, OSError) as error:
        raise InputError(
            f"The Dask scheduler was lost, or cancelled the runs ({type(error).__name__})."
        ) from None
    finally:
        queue.release()


class _ClusterQueue:
    """The calls that the scheduler has been given. Only a few are queued at a time.

    Dask blames a worker's death on every task that it held, started or not. So a call that Dask
    gives up on is put aside, and is tried again at the end with no other beside it.
    """

    def __init__(self, function: Callable[..., Any], client: Any) -> None:
        self._function = function
        self._client = client
        self.submitted: dict[Any, Call] = {}  # by Dask's future
        self._one_has_ended = threading.Event()
        self._to_retry_alone: list[Call] = []
        self._is_retrying = False
        self._threads = 0  # of all the cluster's workers
        self._counted_at = -math.inf
        self._has_said_no_workers = False
        self._first_argument: bytes | None = None
        self._first_argument_future: Any = None

    def fill(self, calls: Iterator[Call]) -> None:
        """Submit enough calls to keep every worker busy."""
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            self._count_threads()
        room = max(0, 2 * self._threads + _SPARE_CALLS - len(self.submitted))
        for call in itertools.islice(calls, room):
            self._submit(call)
        if self._to_retry_alone and not self.submitted:
            self._is_retrying = True
            self._submit(self._to_retry_alone.pop(0))

    def wait_for_ended(self) -> list[Any]:
        """The futures that have ended. After a while it gives none, so that `fill` can recount."""
        self._one_has_ended.wait(_RECOUNT_SECONDS)
        self._one_has_ended.clear()
        return [future for future in self.submitted if future.done()]

    def take(self, future: Any) -> tuple[Any, Any] | None:
        """The key and result of a call that has ended, or None if it is to be tried again."""
        from distributed import KilledWorker

        call = self.submitted.pop(future)
        try:
            return call.key, future.result()
        except KilledWorker as error:
            if self._is_retrying:
                deaths = error.allowed_failures + 1
                return call.key, LostWorkerError(f"Its worker died {deaths} times.")
            self._to_retry_alone.append(call)
            return None
        except (CancelledError, OSError):  # the scheduler is lost, which `on_cluster` reports
            raise
        except Exception as error:
            raise InputError(
                f"The Dask cluster cannot load the run ({type(error).__name__}: {error}). Give its "
                "scheduler and workers the same Python, cran-opt and packages as you have here."
            ) from None
        finally:
            future.release()

    def release(self) -> None:
        """Withdraw all that the scheduler still holds for us."""
        for future in [*self.submitted, self._first_argument_future]:
            if future is not None:
                with suppress(Exception):  # the scheduler may be gone
                    future.release()

    def _count_threads(self) -> None:
        """Workers may join and leave. Say so once each time that none is left."""
        self._threads = sum(self._client.nthreads().values())
        self._counted_at = time.monotonic()
        if self._threads:
            self._has_said_no_workers = False
        elif not self._has_said_no_workers:
            notify("The scheduler has no workers. Waiting for one; Ctrl-C keeps what is stored.")
            self._has_said_no_workers = True

    def _submit(self, call: Call) -> None:
        first, *rest = call.arguments
        if first is not self._first_argument:
            # A task, not scattered data, so that Dask can make it again when a worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._first_argument_future = self._client.submit(bytes, first, pure=False)
            self._first_argument = first
        future = self._client.submit(self._function, self._first_argument_future, *rest, pure=False)
        future.add_done_callback(lambda _: self._one_has_ended.set())
        self.submitted[future] = call
