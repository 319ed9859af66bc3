"""The driver's side of a sweep: hand runs to workers, and store each one as it comes back.

The *driver* is the process that called `sweep`. It keeps no run's tables in memory.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from cran_opt.progress import counting, notify
from cran_opt.runs.job import Job
from cran_opt.runs.replay import Depth, Difference
from cran_opt.sweeps.labels import describe_labels
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import (
    Assignment,
    Reply,
    Task,
    failure_reply,
    find_difference,
    perform,
    perform_call,
    pickle_calls,
    success_reply,
)
from cran_opt.workers.cluster import dask_client, on_cluster
from cran_opt.workers.long_calls import on_processes
from cran_opt.workers.pool import check_count, cores
from cran_opt.workers.process import LostWorkerError
from formulations.errors import InputError

SAME_COMMAND = "The same command does the rest."

_FAILURES_SHOWN = 5
_WORK_OF_A_LINK_SEARCH = 4  # as in `paper`
_WORK_OF_STORING = 30


def check_workers(workers: int | None, scheduler: Any) -> None:
    """Refuse a bad number of workers, or one that is given beside a scheduler."""
    check_count(workers)
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or a scheduler, not both: a cluster has its own workers.")


def complete(
    store: Store, tasks: Sequence[Task], workers: int | None, scheduler: Any, progress: bool
) -> dict[str, str]:
    """Do the runs that a claimed store lacks, or that failed before.

    Returns:
        The reason for each run that failed, by the run's name.
    """
    store.remove_leftovers()
    finished = store.finished()
    stored = sum(task.name in finished for task in tasks)
    if stored and progress:
        notify(f"{stored:,} of {len(tasks):,} runs are already stored.")
    reasons = {}
    work_left = sum(work_of(task.job) for task in tasks if task.name not in finished)
    with (
        counting("run", len(tasks), stored, progress, work_left) as advance,
        closing(_missing_runs(store, tasks, finished, workers, scheduler)) as replies,
    ):
        for task, reply in replies:
            store.put(task, reply)
            advance(work=work_of(task.job))
            if reply.reason:
                reasons[task.name] = reply.reason
                if progress and len(reasons) <= _FAILURES_SHOWN:
                    notify(f"Failed: {describe_labels(task.labels)}: {reply.reason}")
    return reasons


def work_of(job: Job) -> int:
    """A rough size of a run, in frames with fixed links, by which the time left is estimated."""
    frames = job.scenario.learning.slots * job.scenario.learning.frames
    if job.options.links == "all":
        return _WORK_OF_STORING + frames
    return _WORK_OF_STORING + _WORK_OF_A_LINK_SEARCH * frames


@contextmanager
def saying_what_is_kept(
    store: Store, tasks: Sequence[Task], remedy: str = SAME_COMMAND
) -> Iterator[None]:
    """Add to any exception how many of these runs are stored, and the `remedy` for the rest."""
    try:
        yield
    except BaseException as error:
        stored = len(store.finished() & {task.name for task in tasks})
        if stored:
            note = f"{stored:,} of {len(tasks):,} runs are stored in {store.folder}. {remedy}"
            if isinstance(error, KeyboardInterrupt | InputError):
                # The command line prints only the message of these two, and none of their notes.
                error.args = (f"{error} {note}".lstrip(),)
            else:
                error.add_note(note)
        raise


def replayed(
    store: Store,
    runs: Sequence[tuple[Task, Depth]],
    workers: int | None,
    scheduler: Any,
    progress: bool,
) -> Generator[tuple[Task, Difference | None], None, None]:
    """Play stored runs again. Yield each with how it now differs, or with None if it does not.

    They are played on the same workers as new runs, so that users' code meets the same files.
    """
    if not runs:
        return
    assignments = (
        Assignment(task, find_difference, (store.stored_run(task.name), depth))
        for task, depth in runs
    )
    with (
        counting("check", len(runs), 0, progress) as advance,
        closing(_on_workers(assignments, len(runs), workers, scheduler)) as outcomes,
    ):
        for task, outcome in outcomes:
            advance()
            if isinstance(outcome, LostWorkerError):
                outcome = Difference(f"it could not be played again. {str(outcome).rstrip('.')}")
            yield task, outcome


def _missing_runs(
    store: Store, tasks: Sequence[Task], finished: set[str], workers: int | None, scheduler: Any
) -> Generator[tuple[Task, Reply], None, None]:
    """Yield a reply for each run that is not finished.

    Of each `copy_group`, one run is the original and the others are copied from it in the store.
    So the caller must store each reply before it asks for the next.
    """
    # Finished runs come first, so that a group's original is a finished run if it has one.
    groups: dict[str, list[Task]] = {}
    for task in sorted(tasks, key=lambda task: task.name not in finished):
        group = task.name if task.copy_group is None else task.copy_group
        groups.setdefault(group, []).append(task)

    to_run: list[Task] = []
    copies_of: dict[str, list[Task]] = {}
    for original, *copies in groups.values():
        missing_copies = [copy for copy in copies if copy.name not in finished]
        if original.name in finished:
            for copy in missing_copies:
                yield copy, _copy_run(store, original, copy)
        else:
            to_run.append(original)
            copies_of[original.name] = missing_copies
    if not to_run:
        return

    assignments = (Assignment(task, perform, task.labels) for task in to_run)
    with closing(_on_workers(assignments, len(to_run), workers, scheduler)) as replies:
        for original, reply in replies:
            if isinstance(reply, LostWorkerError):
                reply = failure_reply(original.labels, f"{reply} Is memory short?")
            yield original, reply
            for copy in copies_of[original.name]:
                if reply.reason:
                    yield copy, failure_reply(copy.labels, reply.reason, reply.failed_case)
                else:
                    yield copy, _copy_run(store, original, copy)


def _copy_run(store: Store, original: Task, copy: Task) -> Reply:
    """The stored tables of `original`, with the labels and the scenario of `copy`."""
    scenario = copy.job.scenario
    result = store.result(original.name, scenario)
    info = {**result.info, "scenario_fingerprint": scenario.fingerprint()}
    return success_reply(copy.labels, replace(result, info=info))


def _on_workers(
    assignments: Iterable[Assignment], count: int, workers: int | None, scheduler: Any
) -> Generator[tuple[Task, Any], None, None]:
    """Yield each task as it ends, with what its function returned or with a `LostWorkerError`."""
    if scheduler is not None:
        with dask_client(scheduler) as client:
            yield from on_cluster(perform_call, pickle_calls(assignments, [1] * count), client)
    elif workers == 1:
        for task, function, argument in assignments:
            yield task, function(argument, task.job, 1)
    else:
        if workers is None:
            workers = cores()
        calls = pickle_calls(assignments, _threads_per_run(count, workers))
        yield from on_processes(perform_call, calls, min(count, workers))


def _threads_per_run(runs: int, workers: int) -> list[int]:
    """How many threads solve each run's frames. The last runs take the cores that fall idle."""
    if runs <= workers:
        return [workers // runs] * runs
    last_runs = workers // 2
    return [1] * (runs - last_runs) + [2] * last_runs
