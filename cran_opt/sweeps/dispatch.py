"""Hand runs to workers, and store each as it comes back. No run's tables are kept in memory."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from tqdm import tqdm

from cran_opt.sweeps.labels import in_words
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import Reply, Task, parcels, perform
from cran_opt.workers.cluster import connected, on_cluster
from cran_opt.workers.pool import check_count, cores
from cran_opt.workers.process import on_processes
from formulations.errors import InputError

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
    missing = [task for task in tasks if task.name not in finished]
    stored, reasons = len(tasks) - len(missing), {}
    if stored and progress:
        print(f"{stored:,} of {len(tasks):,} runs are already stored.", file=sys.stderr, flush=True)
    if not missing:
        return {}
    try:
        with (
            tqdm(
                total=len(tasks), initial=stored, unit="run", disable=not progress, leave=False
            ) as bar,
            closing(_answers(missing, workers, scheduler)) as answers,
        ):
            for task, answer in answers:
                store.put(task, answer)
                bar.update()
                if not answer.reason:
                    stored += 1
                    continue
                reasons[task.name] = answer.reason
                if progress and len(reasons) <= _FAILURES_SHOWN:
                    bar.write(f"Failed: {in_words(task.labels)}: {answer.reason}", sys.stderr)
    except (KeyboardInterrupt, InputError) as stop:
        if stored:
            kept = f"{stored:,} of {len(tasks):,} runs are stored in {store.folder}"
            stop.args = (f"{stop} {kept}. The same command does the rest.".lstrip(),)
        raise
    return reasons


def _answers(
    tasks: Sequence[Task], workers: int | None, scheduler: Any
) -> Generator[tuple[Task, Reply], None, None]:
    if scheduler is not None:
        with connected(scheduler) as client:
            yield from on_cluster(parcels(tasks), client)
    elif workers == 1:
        yield from ((task, perform(task.labels, task.job)) for task in tasks)
    else:
        yield from on_processes(parcels(tasks), len(tasks), workers or cores())
