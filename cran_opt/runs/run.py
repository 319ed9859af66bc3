"""Run a policy on a scenario: start or resume, keep what is finished, and give the result."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bandit.exploration import Reward
from cran_opt.files.cases import write_case
from cran_opt.files.folder import as_folder, claim
from cran_opt.files.text import PathLike
from cran_opt.policies.catalogue import PolicyLike, find_policies
from cran_opt.progress import counting, notify
from cran_opt.results import checkpoint
from cran_opt.results import folder as folders
from cran_opt.results.identity import differences, edited, warn_of_solver, with_raised_limits
from cran_opt.results.result import Result, tables_of
from cran_opt.runs.duration import DurationWatch
from cran_opt.runs.job import Job
from cran_opt.runs.play import Play
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.simulation.engine import NotThisRunError
from cran_opt.simulation.frame import FailedSolveError
from cran_opt.simulation.records import SlotRecord
from cran_opt.workers.pool import check_count, default_workers
from formulations.errors import InputError
from formulations.links import AT_LIMIT
from formulations.options import SolveOptions, solver_arguments
from formulations.problem.case import Case
from formulations.problem.interface import Solver

_RESUMES = " The same command resumes the run."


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
    tolerance: float | None = None,
    max_iterations: int | None = None,
    solver_options: Mapping[str, Any] | None = None,
    max_nodes: int | None = None,
    link_penalty: float = 0.0,
    on_failure: str = "stop",
    reward: Reward | None = None,
    baseline: bool = False,
    terminals: bool = False,
    workers: int | None = None,
    out: PathLike | None = None,
    progress: bool = False,
) -> Result:
    """Run a policy on a scenario. One seed gives the same tables for any number of workers.

    Args:
        scenario: A `Scenario`, a built-in name or a TOML path.
        policy: A built-in name, `"file.py:Class"`, a `Policy` class, or an object, which is copied.
        solver: A name or an object. It, `links` and the next six are as for `solve`.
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
    scenario = loading.scenario(scenario)
    job = Job(
        scenario=scenario,
        policy=find_policies([policy], scenario.policy)[0],
        seed=seed,
        method=SolveOptions.of(**solver_arguments(locals())),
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
    play = Play(job)
    if folder is None:
        return _run_to_the_end(play, workers, None, progress)
    with claim(folder, folders.INFO, "run"):
        held = folders.held(folder)
        had_stopped = held is not None and not folders.is_finished(held)
        if held and not held.get("finished_slots") and not (folder / folders.CHECKPOINT).exists():
            held = None  # it stopped in its first slot, so there is nothing to lose
        if held and (found := obstacles(held, play.identity)):
            raise InputError(
                f"{folder} holds a different run ({'; '.join(found)}). "
                "Choose another folder, or delete that one."
            )
        if held and edited(held, play.identity):
            warn_of_solver(folder)
        if held and folders.is_finished(held):
            notify(f"{folder} already holds this run, finished. Delete it to solve again.")
            result = Result(**folders.read(folder))
        else:
            folders.check_free(folder, play.identity, job.scenario)
            if held and held["method"] != play.identity["method"]:
                _go_on_otherwise(play, folder, held["method"])
            result = _run_to_the_end(play, workers, folder, progress)
        for name in (folders.CHECKPOINT, *[folders.FAILED_CASE] * had_stopped):
            (folder / name).unlink(missing_ok=True)
        return result


def obstacles(held: Mapping[str, Any], identity: Mapping[str, Any]) -> list[str]:
    """Why a stored run is not this one. An unfinished one may raise its limits, or skip."""
    if not folders.is_finished(held) and isinstance(held.get("method"), dict):
        method = with_raised_limits(held["method"], wanted := identity["method"])
        held = {**held, "method": {"on_failure": wanted.get("on_failure", "stop"), **method}}
    return differences(held, identity)


def _go_on_otherwise(play: Play, folder: Path, before: Mapping[str, Any]) -> None:
    """Go back to before the first slot in which a lower limit may have cut a solve short."""
    raised = with_raised_limits(before, play.identity["method"]) != before
    for _ in checkpoint.recover(folder / folders.CHECKPOINT, only_proven=raised):
        pass
    folders.begin(folder, play.identity, play.job.scenario)


def _run_to_the_end(play: Play, workers: int | None, folder: Path | None, progress: bool) -> Result:
    try:
        _play(play, workers, folder, progress)
    except FailedSolveError as failed:
        raise _solve_error(play, failed, folder) from None
    except NotThisRunError as error:
        raise InputError(
            f"Cannot resume the run in {folder}: {error}. The policy, the software or the machine "
            "has changed, or the policy draws from something other than setting.rng. "
            "Choose another folder."
        ) from None
    except KeyboardInterrupt as interrupt:
        interrupt.result, kept = _keep(play, folder)  # type: ignore[attr-defined]
        interrupt.args = (kept,)
        raise
    except Exception as error:  # such as a bug in a user's policy
        if folder and play.engine.records:
            with suppress(Exception):  # the checkpoint has them, and the first error matters more
                error.add_note(_keep(play, folder)[1])
        raise
    result = play.result()
    if folder:
        folders.write(folder, tables_of(result), result.scenario, result.info)
    return result


def _play(play: Play, workers: int | None, folder: Path | None, progress: bool) -> None:
    job, learning = play.job, play.job.scenario.learning
    case = play.engine.world.slot(1).frames[0].case
    workers = min(int(workers or default_workers(job.method.traits, case)), learning.frames)
    job.method.traits.load()
    watch = DurationWatch(job, case, workers)
    stored = list(checkpoint.recover(folder / folders.CHECKPOINT)) if folder else []
    if stored:
        notify(f"Resuming the run in {folder} after slot {len(stored)}.")
    with counting("slot", learning.slots, len(stored), progress) as advance:

        def keep(record: SlotRecord) -> None:
            if folder:
                if record.slot == 1:  # until now there was nothing to keep
                    folders.begin(folder, play.identity, job.scenario)
                checkpoint.append(folder / folders.CHECKPOINT, record)
            advance()

        play.to_the_end(workers, stored, before=watch.slot_starts, after=keep)


def _stored_slots(folder: Path) -> int:
    in_tables = (folders.held(folder) or {}).get("finished_slots", 0)
    return max(in_tables, sum(1 for _ in checkpoint.recover(folder / folders.CHECKPOINT)))


def _keep(play: Play, folder: Path | None) -> tuple[Result, str]:
    """The finished slots of a run that has stopped, and a sentence on where they are."""
    result = play.result()
    finished = f"{len(result.slots)} of {play.job.scenario.learning.slots} slots are finished"
    if folder is None:
        return result, f"{finished}, and are in this exception's `result`."
    if len(result.slots) < _stored_slots(folder):  # it stopped while resuming
        return result, f"{folder} is as it was.{_RESUMES}"
    folders.write(folder, tables_of(result), result.scenario, result.info)
    return result, f"{finished}, and are saved in {folder}.{_RESUMES}"


def _solve_error(play: Play, failed: FailedSolveError, folder: Path | None) -> SolveError:
    result, kept = _keep(play, folder)
    if AT_LIMIT in failed.reason:  # the same limit would stop it again
        kept = kept.removesuffix(_RESUMES)
    path = (folder or Path(tempfile.mkdtemp(prefix="cran-opt-"))) / folders.FAILED_CASE
    try:
        write_case(failed.case, path)
        written = f"Its case is in {path}."
    except InputError as error:
        written = f"Its case could not be written: {error}"
    return SolveError._of(failed, f"{failed.described(play.job.method)} {written} {kept}", result)
