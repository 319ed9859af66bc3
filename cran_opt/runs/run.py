"""Run a policy on a scenario: start or resume, keep what is finished, and give the result."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from bandit.exploration import Reward
from cran_opt.engine.frame import FailedSolveError
from cran_opt.files.case_files import write_case
from cran_opt.files.folder import as_folder, claim
from cran_opt.files.text import PathLike
from cran_opt.policy_lookup import PolicyLike, find_policies
from cran_opt.progress import counting, notify
from cran_opt.results import checkpoint, run_folder
from cran_opt.results.identity import Identity
from cran_opt.results.result import Result, tables_of
from cran_opt.runs import resuming
from cran_opt.runs.duration import DurationWatch
from cran_opt.runs.job import Job
from cran_opt.runs.replay import OtherTablesError
from cran_opt.runs.simulation import Simulation
from cran_opt.runs.solve_error import SolveError, solve_error
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.workers.pool import check_count
from formulations.errors import InputError
from formulations.options import SolveOptions, SolverKeywords, check_keywords
from formulations.problem.interface import Solver
from formulations.search import AT_LIMIT

_HOW_TO_RESUME = " The same command resumes the run."


def run(
    scenario: Scenario | PathLike = "paper",
    policy: PolicyLike = "cmab",
    seed: int = 0,
    solver: str | Solver = "native",
    links: str = "exact",
    *,
    gap: float | None = None,
    on_failure: str = "stop",
    reward: Reward | None = None,
    baseline: bool = False,
    terminals: bool = False,
    workers: int | None = None,
    out: PathLike | None = None,
    progress: bool = False,
    **solver_keywords: Unpack[SolverKeywords],
) -> Result:
    """Run a policy on a scenario. One seed gives the same tables for any number of workers.

    Args:
        scenario: A `Scenario`, a built-in name or a TOML path.
        policy: A built-in name, `"file.py:Class"`, a `Policy` class, or an object, which is copied.
        solver: A name or an object. It, `links`, `gap` and the solver's keywords,
            such as `tolerance`, are as for `solve`.
        on_failure: `"skip"` records a frame whose solve failed as not served, and goes on.
        reward: `reward(trial, first)` gives each RRH's reward, in place of equation (17).
        baseline: Also solve each frame with nothing bought ahead, for `Result.baseline`.
        terminals: Also make `Result.terminals`.
        workers: By default all cores, but one for a solver of your own.
        out: A folder to save to. The same call resumes a run that stopped there.
        progress: Show progress on standard error.

    Raises:
        SolveError: A solve failed. Its `result` has the finished slots, as has that of a
            `KeyboardInterrupt`.
    """
    check_keywords(run, solver_keywords)
    scenario = loading.scenario(scenario)
    job = Job(
        scenario=scenario,
        policy=find_policies([policy], scenario.policy)[0],
        seed=seed,
        options=SolveOptions.of(solver, links, gap, on_failure=on_failure, **solver_keywords),
        reward=reward,
        baseline=baseline,
        terminals=terminals,
    )
    return execute(job, workers, None if out is None else as_folder(out), progress)


def execute(
    job: Job, workers: int | None = 1, folder: Path | None = None, progress: bool = False
) -> Result:
    """Do a job, or what `folder` lacks of it."""
    check_count(workers)
    if folder is None:
        return _SavingRun(job, workers, None, progress).finish()
    with claim(folder, run_folder.INFO, "run"):
        stored = run_folder.stored_identity(folder)
        had_stopped = stored is not None and not run_folder.is_finished(stored)
        if stored is None or not run_folder.has_slots(folder, stored):  # there is nothing to lose
            result = _SavingRun(job, workers, folder, progress).finish()
        else:
            result = _with_stored_run(job, workers, folder, progress, stored)
        (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
        if had_stopped:
            (folder / run_folder.FAILED_CASE).unlink(missing_ok=True)
        return result


def _with_stored_run(
    job: Job, workers: int | None, folder: Path, progress: bool, stored: Identity
) -> Result:
    """Return the folder's run if it is finished, and otherwise finish it."""
    wanted = job.identity()
    resuming.require_same_run(folder, stored, wanted)
    try:
        if not run_folder.is_finished(stored):
            return _SavingRun(job, workers, folder, progress, stored).finish()
        result = resuming.checked_result(job, workers, folder, progress)
    except OtherTablesError as reason:
        raise resuming.changed_run_error(folder, stored, wanted, reason) from None
    notify(f"{folder} already holds this run, finished. Delete it to solve again.")
    return result


class _SavingRun:
    """A loop over a simulation that keeps the finished slots, however it stops."""

    def __init__(
        self,
        job: Job,
        workers: int | None,
        folder: Path | None,
        progress: bool,
        to_resume: Identity | None = None,
    ) -> None:
        """`to_resume` is the `run.json` of an unfinished run in the folder."""
        self._job = job
        self._workers = job.worker_count(workers)
        self._folder = folder
        self._progress = progress
        self._to_resume = to_resume  # None again once its slots have passed their replay
        self._simulation = Simulation.for_job(job)

    def finish(self) -> Result:
        """Play the slots that are left, and save the tables, also if it stops early."""
        try:
            self._play()
        except OtherTablesError:
            raise
        except FailedSolveError as failure:
            raise self._solve_error(failure) from None
        except KeyboardInterrupt as interrupt:
            result = self._save()
            interrupt.result = result  # type: ignore[attr-defined]
            interrupt.args = (self._where_it_is_kept(result),)
            raise
        except Exception as error:  # such as a bug in a user's policy
            if self._folder and self._simulation.records:
                with suppress(Exception):  # the checkpoint has them, and the error matters more
                    error.add_note(self._where_it_is_kept(self._save()))
            raise
        return self._save()

    def _play(self) -> None:
        job, simulation, folder = self._job, self._simulation, self._folder
        if folder:
            run_folder.check_free(folder, simulation.identity, job.scenario)
        job.options.traits.load()
        watch = DurationWatch(simulation, self._workers)
        if self._progress and simulation.trader.has_hindsight:
            notify(
                f"{job.policy.name} first studies all the run's frames, in a search whose length "
                "is not known beforehand. The slots are counted after that."
            )
        with simulation.workers(self._workers) as pool:
            if folder and self._to_resume:
                resuming.resume(
                    simulation, folder, self._to_resume, pool, self._workers, self._progress
                )
                self._to_resume = None
            slots = job.scenario.learning.slots
            with counting("slot", slots, len(simulation.records), self._progress) as count_one:
                while not simulation.done:
                    simulation.buy()
                    watch.slot_starts()
                    simulation.play_slot(pool=pool)
                    if folder:
                        self._add_to_checkpoint(folder)
                    count_one()

    def _add_to_checkpoint(self, folder: Path) -> None:
        record = self._simulation.records[-1]
        if record.slot == 1:  # until now there was nothing to keep
            resuming.begin_folder(self._simulation, folder)
        checkpoint.append(folder / run_folder.CHECKPOINT, record)

    def _save(self) -> Result:
        """The finished slots. They go to the folder, unless its own are still being replayed."""
        # A solver that counts or caches as it works has another digest now, but is the same solver.
        digest = self._job.code_digest()
        if digest not in self._simulation.code_digests:
            self._simulation.code_digests.append(digest)
        result = self._simulation.result()
        if self._folder and not self._to_resume:
            run_folder.write(self._folder, tables_of(result), result.scenario, result.info)
        return result

    def _where_it_is_kept(self, result: Result) -> str:
        """What to tell the user of a run that has stopped."""
        finished = f"{len(result.slots)} of {self._job.scenario.learning.slots} slots are finished"
        if self._folder is None:
            return f"{finished}, and are in this exception's `result`."
        if self._to_resume:
            return f"{self._folder} is as it was.{_HOW_TO_RESUME}"
        return f"{finished}, and are saved in {self._folder}.{_HOW_TO_RESUME}"

    def _solve_error(self, failure: FailedSolveError) -> SolveError:
        """Save the finished slots and the case that failed, and say where they are."""
        result = self._save()
        about_slots = self._where_it_is_kept(result)
        if AT_LIMIT in failure.reason:  # the same limit would stop it again
            about_slots = about_slots.removesuffix(_HOW_TO_RESUME)
        folder = self._folder or Path(tempfile.mkdtemp(prefix="cran-opt-"))
        path = folder / run_folder.FAILED_CASE
        try:
            write_case(failure.case, path)
            about_case = f"Its case is in {path}."
        except InputError as error:
            about_case = f"Its case could not be written: {error}"
        message = f"{failure.described(self._job.options)} {about_case} {about_slots}"
        return solve_error(failure, message, result)
