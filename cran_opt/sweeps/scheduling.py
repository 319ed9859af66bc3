"""Hand runs to workers, and store each as it comes back. No run's tables are kept in memory."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from cran_opt.progress import counting, notify
from cran_opt.runs.replay import Depth, Difference
from cran_opt.sweeps.labels import in_words
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import (
    Reply,
    Task,
    Work,
    calls,
    check,
    failure,
    perform,
    perform_call,
    success,
)
from cran_opt.workers.cluster import connected, on_cluster
from cran_opt.workers.pool import check_count, cores, on_processes
from cran_opt.workers.process import LostWorkerError
from formulations.errors import InputError

SAME_COMMAND = "The same command does the rest."

_FAILURES_SHOWN = 5


def check_workers(workers: int | None, scheduler: Any) -> None:
    check_count(workers)
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or a scheduler, not both: a cluster has its own workers.")


def complete(
    store: Store, tasks: Sequence[Task], workers: int | None, scheduler: Any, progress: bool
) -> dict[str, str]:
    """Do the runs that a claimed store lacks, or that failed before. Give each failure's reason."""
    store.tidy()
    finished = store.finished()
    stored, reasons = sum(task.name in finished for task in tasks), {}
    if stored and progress:
        notify(f"{stored:,} of {len(tasks):,} runs are already stored.")
    with (
        counting("run", len(tasks), stored, progress) as advance,
        closing(_once_each(store, tasks, finished, workers, scheduler)) as replies,
    ):
        for task, reply in replies:
            store.put(task, reply)
            advance()
            if reply.reason:
                reasons[task.name] = reply.reason
                if progress and len(reasons) <= _FAILURES_SHOWN:
                    notify(f"Failed: {in_words(task.labels)}: {reply.reason}")
    return reasons


@contextmanager
def saying_what_is_kept(
    store: Store, tasks: Sequence[Task], remedy: str = SAME_COMMAND
) -> Iterator[None]:
    """Whatever stops these runs says how many of them are stored, and how to go on."""
    try:
        yield
    except BaseException as stop:
        if stored := len(store.finished() & {task.name for task in tasks}):
            kept = f"{stored:,} of {len(tasks):,} runs are stored in {store.folder}. {remedy}"
            if isinstance(stop, KeyboardInterrupt | InputError):
                stop.args = (f"{stop} {kept}".lstrip(),)
            else:
                stop.add_note(kept)
        raise


def replayed(
    store: Store,
    runs: Sequence[tuple[Task, Depth]],
    workers: int | None,
    scheduler: Any,
    progress: bool,
) -> Generator[tuple[Task, Difference | None], None, None]:
    """Each stored run, and why today's code would give it other tables, if it would.

    They are played where new runs are, so that users' code meets the same files.
    """
    if not runs:
        return
    work = ((task, check, (store.stored_run(task.name), depth)) for task, depth in runs)
    with (
        counting("check", len(runs), 0, progress) as advance,
        closing(_replies(work, len(runs), workers, scheduler)) as replies,
    ):
        for task, reply in replies:
            advance()
            if isinstance(reply, LostWorkerError):
                reply = Difference(f"it could not be played again. {str(reply).rstrip('.')}")
            yield task, reply


def _once_each(
    store: Store, tasks: Sequence[Task], finished: set[str], workers: int | None, scheduler: Any
) -> Generator[tuple[Task, Reply], None, None]:
    """The missing runs, each to be stored at once. Of those with one essence, only one is done."""
    alike: dict[str, list[Task]] = {}
    for task in sorted(tasks, key=lambda task: task.name not in finished):
        alike.setdefault(task.essence or task.name, []).append(task)
    others = {first.name: rest for first, *rest in alike.values()}

    def copies(first: Task, reply: Reply | None = None) -> Iterator[tuple[Task, Reply]]:
        for task in (each for each in others[first.name] if each.name not in finished):
            if reply and reply.reason:
                yield task, failure(task.labels, reply.reason, reply.failed_case)
                continue
            result = store.result(first.name, scenario := task.job.scenario)
            info = {**result.info, "scenario_fingerprint": scenario.fingerprint()}
            yield task, success(task.labels, replace(result, info=info))

    firsts = [group[0] for group in alike.values()]
    for first in (each for each in firsts if each.name in finished):
        yield from copies(first)
    if missing := [each for each in firsts if each.name not in finished]:
        work = ((task, perform, task.labels) for task in missing)
        with closing(_replies(work, len(missing), workers, scheduler)) as replies:
            for task, reply in replies:
                if isinstance(reply, LostWorkerError):
                    reply = failure(task.labels, f"{reply} Is memory short?")
                yield task, reply
                yield from copies(task, reply)


def _replies(
    work: Iterable[Work], runs: int, workers: int | None, scheduler: Any
) -> Generator[tuple[Task, Any], None, None]:
    """What the function gives for each task, or a `LostWorkerError`."""
    if scheduler is not None:
        with connected(scheduler) as client:
            yield from on_cluster(perform_call, calls(work, [1] * runs), client)
    elif workers == 1:
        yield from ((task, function(argument, task.job, 1)) for task, function, argument in work)
    else:
        workers = workers or cores()
        pickled = calls(work, _threads(runs, workers))
        yield from on_processes(perform_call, pickled, min(runs, workers))


def _threads(runs: int, workers: int) -> list[int]:
    """The threads for each run's frames. The last runs take over the cores that fall idle."""
    if runs <= workers:
        return [workers // runs] * runs
    return [1] * (runs - workers // 2) + [2] * (workers // 2)
