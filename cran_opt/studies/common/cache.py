"""The experiments' runs, each stored once so that drawing a figure again repeats none."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.files.atomic import write_text
from cran_opt.files.folder import claim
from cran_opt.results.result import Result
from cran_opt.runs.job import Job
from cran_opt.runs.replay import Depth
from cran_opt.sweeps import scheduling
from cran_opt.sweeps.labels import Labels
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import Task, run_name

_MARKER = "cache.txt"
_NOTE = "Runs that cran-opt keeps so as not to repeat them. You may delete this folder.\n"


class RunCache:
    """A folder of runs. One that today's code might not give is done again."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._tasks: dict[Job, Task] = {}

    def complete(
        self,
        jobs: Iterable[Job],
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
    ) -> dict[Job, str]:
        """Do the missing jobs in their order, equal ones once. Give each failure's reason."""
        scheduling.check_workers(workers, scheduler)
        tasks = [self._task(job) for job in jobs]
        distinct = list({task.name: task for task in tasks}.values())
        with claim(self._store.folder, _MARKER, "sweep"):
            write_text(self._store.folder / _MARKER, _NOTE)
            finished = self._store.finished()
            stored = [
                (task, depth)
                for task in distinct
                if task.name in finished and (depth := Depth.of(task.job, is_same_code=True))
            ]
            for task, reason in scheduling.replayed(
                self._store, stored, workers, scheduler, progress
            ):
                if reason:
                    self._store.remove(task.name)
            with scheduling.saying_what_is_kept(self._store, distinct):
                reasons = scheduling.complete(self._store, distinct, workers, scheduler, progress)
        return {task.job: reasons[task.name] for task in tasks if task.name in reasons}

    def result(self, job: Job) -> Result:
        """What `run` gives for a job that is complete."""
        return self._store.result(self._task(job).name, job.scenario)

    def table(self, job: Job, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """One table of a job that is complete, with the columns `policy` and `seed` in front."""
        return self._store.read(name, [self._task(job).name], columns)

    def _task(self, job: Job) -> Task:
        """Named by its identity and its code digest, so a run of other code is never found."""
        if job not in self._tasks:
            identity = job.identity() | {"code": job.code_digest(), "feedback": job.policy.feedback}
            del identity["scenario_fingerprint"]  # it takes in other policies' options
            del identity["input_hashes"]  # it has the files' names
            labels: Labels = {"policy": job.policy.name, "seed": int(job.seed)}
            self._tasks[job] = Task(run_name(labels, identity), labels, job)
        return self._tasks[job]
