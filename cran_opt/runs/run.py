"""Run a policy on a scenario: start or resume, keep what is finished, and give the result."""

import tempfile
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Unpack

from bandit.exploration import Reward
from cran_opt.engine.frame import FailedSolveError
from cran_opt.engine.records import SlotRecord
from cran_opt.files.case_files import write_case
from cran_opt.files.folder import as_folder, claim
from cran_opt.files.text import PathLike
from cran_opt.policy_lookup import PolicyLike, find_policies
from cran_opt.progress import counting, notify
from cran_opt.results import checkpoint
from cran_opt.results import run_folder as folders
from cran_opt.results.identity import Identity, by_another_release, differences, with_raised_limits
from cran_opt.results.result import Result, tables_of
from cran_opt.runs import replay
from cran_opt.runs.duration import DurationWatch
from cran_opt.runs.job import Job
from cran_opt.runs.play import Play
from cran_opt.runs.stored import StoredRun
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.workers.pool import Pool, check_count, default_workers
from formulations.errors import InputError
from formulations.options import SolveOptions, SolverKeywords, check_keywords
from formulations.problem.case import Case
from formulations.problem.interface import Solver
from formulations.search import AT_LIMIT

_RESUMES = " The same command resumes the run."
_SOLVING_AGAIN = (
    "The run in {} was stored with other code or libraries. "
    "Its slots are solved again, once, to see that they still hold."
)


class ChangedRunError(InputError):
    """A folder holds the run that was asked for, but today's code gives it other tables."""


class SolveError(RuntimeError):
    """A solve failed, which stops a run: a failure says nothing about what was bought."""

    result: Result
    """The slots that were finished."""
    case: Case
    slot: int
    frame: int
    trial: int

    @classmethod
    def _of(cls, failed: FailedSolveError, message: str, result: Result) -> "SolveError":
        stop = cls(message)
        stop.result, stop.case = result, failed.case
        stop.slot, stop.frame, stop.trial = failed.slot, failed.frame, failed.trial
        return stop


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
        return _Run(job, workers, None, progress).to_the_end()
    with claim(folder, folders.INFO, "run"):
        held = folders.stored_identity(folder)
        had_stopped = held is not None and not folders.is_finished(held)
        if held and not held.get("finished_slots") and not (folder / folders.CHECKPOINT).exists():
            held = None  # it stopped in its first slot, so there is nothing to lose
        if held and (found := obstacles(held, job.identity())):
            note = by_another_release(held, job.identity())
            raise InputError(
                f"{folder} holds a different run ({'; '.join(found)}).{note} "
                "Choose another folder, or delete that one."
            )
        try:
            if held and folders.is_finished(held):
                result = _checked_tables(job, workers, folder)
                notify(f"{folder} already holds this run, finished. Delete it to solve again.")
            else:
                result = _Run(job, workers, folder, progress).to_the_end(held)
        except replay.OtherTablesError as reason:
            note = by_another_release(held, job.identity(), reason.part) if held else ""
            raise ChangedRunError(
                f"{folder} holds a run that would now give other tables: {reason}."
                f"{note} It is kept as it was. "
                "Choose another folder, or delete that one."
            ) from None
        (folder / folders.CHECKPOINT).unlink(missing_ok=True)
        if had_stopped:
            (folder / folders.FAILED_CASE).unlink(missing_ok=True)
        return result


def obstacles(held: Identity, identity: Identity) -> list[str]:
    """Why a stored run is not this one. An unfinished one may raise its limits, or skip."""
    if not folders.is_finished(held):
        held = with_raised_limits(held, identity)
        held["method"].setdefault("on_failure", identity["method"].get("on_failure", "stop"))
    return differences(held, identity)


def _checked_tables(job: Job, workers: int | None, folder: Path) -> Result:
    """The result in a folder, once today's code has been seen to give it."""
    result, digest = Result(**folders.read(folder)), job.code_digest()
    is_same_code = digest in result.info["code_digests"]
    if not is_same_code:
        notify(_SOLVING_AGAIN.format(folder))
    if depth := replay.Depth.of(job, is_same_code):
        stored = StoredRun.of(tables_of(result), result.info)
        replay.check(job, stored, depth, _worker_count(job, workers) if not is_same_code else 1)
    if not is_same_code or job.code_digest() not in result.info["code_digests"]:
        before = result.info["code_digests"][0] if is_same_code else digest
        folders.note_code(folder, [before, job.code_digest()])
    return result


def _worker_count(job: Job, workers: int | None) -> int:
    workers = workers or default_workers(job.options.traits, _first_case(job))
    return min(int(workers), job.scenario.learning.frames)


def _first_case(job: Job) -> Case:
    return world_of(job.scenario, job.seed).slot(1).frames[0].case


class _Run:
    """A run that keeps its finished slots, however it stops."""

    def __init__(self, job: Job, workers: int | None, folder: Path | None, progress: bool) -> None:
        self._job, self._folder, self._progress = job, folder, progress
        self._workers = _worker_count(job, workers)
        self._play = Play(job)
        self._is_resuming = False

    def to_the_end(self, held: Identity | None = None) -> Result:
        """Go on from the unfinished run `held`, or from the start."""
        try:
            self._play_all(held)
        except replay.OtherTablesError:
            raise
        except FailedSolveError as failed:
            raise self._solve_error(failed) from None
        except KeyboardInterrupt as interrupt:
            interrupt.result, kept = self._keep()  # type: ignore[attr-defined]
            interrupt.args = (kept,)
            raise
        except Exception as error:  # such as a bug in a user's policy
            if self._folder and self._play.engine.records:
                with suppress(Exception):  # the checkpoint has them, and the error matters more
                    error.add_note(self._keep()[1])
            raise
        return self._keep()[0]

    def _play_all(self, held: Identity | None) -> None:
        job, play, folder = self._job, self._play, self._folder
        self._is_resuming = held is not None
        if folder:
            folders.check_free(folder, play.identity, job.scenario)
        job.options.traits.load()
        watch = DurationWatch(job, _first_case(job), self._workers)
        with play.working(self._workers) as pool:
            if folder and held:
                self._resume(folder, held, pool)
            done, slots = len(play.engine.records), job.scenario.learning.slots
            with counting("slot", slots, done, self._progress) as advance:

                def keep(record: SlotRecord) -> None:
                    if folder:
                        if record.slot == 1:  # until now there was nothing to keep
                            self._begin(folder)
                        checkpoint.append(folder / folders.CHECKPOINT, record)
                    advance()

                play.to_the_end(pool, before=watch.slot_starts, after=keep)

    def _resume(self, folder: Path, held: Identity, pool: Pool) -> None:
        """Replay the stored slots. Nothing is written until all of them have passed."""
        play, log = self._play, folder / folders.CHECKPOINT
        stored = list(checkpoint.read(log))
        if not stored and held.get("finished_slots"):  # `Result.save` writes no checkpoint
            _checked_tables(self._job, self._workers, folder)
        if with_raised_limits(held, play.identity)["method"] != held["method"]:
            stored = list(takewhile(lambda record: record.proven, stored))  # no limit cut these
        is_same_code = play.code_digests[0] in held["code_digests"]
        if stored:
            if not is_same_code:
                notify(_SOLVING_AGAIN.format(folder))
            replay.resume(play, stored, is_same_code, pool)
            notify(f"Resuming the run in {folder} after slot {len(stored)}.")
        checkpoint.cut(log, len(stored))
        if not is_same_code or differences(held, play.identity):
            self._begin(folder)
        self._is_resuming = False

    def _begin(self, folder: Path) -> None:
        info = {**self._play.identity, "code_digests": self._play.code_digests}
        folders.begin(folder, info, self._job.scenario)

    def _keep(self) -> tuple[Result, str]:
        """The finished slots, and for a run that has stopped, a sentence on where they are."""
        # A solver that counts or caches as it works is still the same solver.
        if (digest := self._job.code_digest()) not in self._play.code_digests:
            self._play.code_digests.append(digest)
        result, folder = self._play.result(), self._folder
        finished = f"{len(result.slots)} of {self._job.scenario.learning.slots} slots are finished"
        if folder is None:
            return result, f"{finished}, and are in this exception's `result`."
        if self._is_resuming:
            return result, f"{folder} is as it was.{_RESUMES}"
        folders.write(folder, tables_of(result), result.scenario, result.info)
        return result, f"{finished}, and are saved in {folder}.{_RESUMES}"

    def _solve_error(self, failed: FailedSolveError) -> SolveError:
        result, kept = self._keep()
        if AT_LIMIT in failed.reason:  # the same limit would stop it again
            kept = kept.removesuffix(_RESUMES)
        path = (self._folder or Path(tempfile.mkdtemp(prefix="cran-opt-"))) / folders.FAILED_CASE
        try:
            write_case(failed.case, path)
            written = f"Its case is in {path}."
        except InputError as error:
            written = f"Its case could not be written: {error}"
        message = f"{failed.described(self._job.options)} {written} {kept}"
        return SolveError._of(failed, message, result)
