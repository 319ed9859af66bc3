"""Use a run that a folder already holds: return it if it is finished, or else go on with it.

Two things are asked first. `differences` says whether it was asked to be the same run, and
`replay` whether today's code still gives its tables.
"""

from itertools import takewhile
from pathlib import Path

from cran_opt.progress import notify
from cran_opt.results import checkpoint, run_folder
from cran_opt.results.identity import Identity, by_another_release, differences, with_raised_limits
from cran_opt.results.result import Result, tables_of
from cran_opt.runs import replay
from cran_opt.runs.job import Job
from cran_opt.runs.simulation import Simulation
from cran_opt.runs.stored import StoredRun
from cran_opt.workers.pool import Pool
from formulations.errors import InputError


class ChangedRunError(InputError):
    """A folder holds the run that was asked for, but today's code gives it other tables."""


def obstacles(stored: Identity, wanted: Identity) -> list[str]:
    """Why a stored run is not the wanted one. An unfinished one may raise its limits, or skip."""
    if not run_folder.is_finished(stored):
        stored = with_raised_limits(stored, wanted)
        stored["method"].setdefault("on_failure", wanted["method"].get("on_failure", "stop"))
    return differences(stored, wanted)


def require_same_run(folder: Path, stored: Identity, wanted: Identity) -> None:
    """Refuse a folder that holds a run which was asked to be something else."""
    if reasons := obstacles(stored, wanted):
        raise InputError(
            f"{folder} holds a different run ({'; '.join(reasons)})."
            f"{by_another_release(stored, wanted)} Choose another folder, or delete that one."
        )


def changed_run_error(
    folder: Path, stored: Identity, wanted: Identity, reason: replay.OtherTablesError
) -> ChangedRunError:
    """The refusal of a folder whose run has failed its replay."""
    return ChangedRunError(
        f"{folder} holds a run that would now give other tables: {reason}."
        f"{by_another_release(stored, wanted, reason.part)} It is kept as it was. "
        "Choose another folder, or delete that one."
    )


def checked_result(job: Job, workers: int | None, folder: Path, progress: bool) -> Result:
    """The result in a folder, once today's code has been seen to give it."""
    result = Result(**run_folder.read(folder))
    known_digests = result.info["code_digests"]
    digest_before = job.code_digest()
    is_same_code = digest_before in known_digests
    if not is_same_code:
        _say_that_slots_are_solved_again(folder)
    if depth := replay.Depth.of(job, is_same_code):
        stored_run = StoredRun.of(tables_of(result), result.info)
        worker_count = 1 if is_same_code else job.worker_count(workers)
        replay.check(job, stored_run, depth, worker_count, progress)

    # Note the code that has passed, so that it is not tested again. A user's solver that counts or
    # caches as it works has another digest after the replay than before it.
    digest_after = job.code_digest()
    if not is_same_code:
        run_folder.note_code(folder, [digest_before, digest_after])
    elif digest_after not in known_digests:
        run_folder.note_code(folder, [known_digests[0], digest_after])
    return result


def resume(
    simulation: Simulation, folder: Path, stored: Identity, pool: Pool, workers: int, progress: bool
) -> None:
    """Lead a new simulation through the stored slots. Nothing is written until all have passed."""
    log = folder / run_folder.CHECKPOINT
    records = list(checkpoint.read(log))
    if not records and stored.get("finished_slots"):
        # `Result.save` writes no checkpoint, so the run starts anew. It must not replace tables
        # that it would not give again.
        checked_result(simulation.job, workers, folder, progress)
    has_higher_limits = (
        with_raised_limits(stored, simulation.identity)["method"] != stored["method"]
    )
    if has_higher_limits:  # only the slots that the old limits did not cut short stay
        records = list(takewhile(lambda record: record.proven, records))

    is_same_code = simulation.code_digests[0] in stored["code_digests"]
    if records:
        if not is_same_code:
            _say_that_slots_are_solved_again(folder)
        replay.resume(simulation, records, is_same_code, pool, progress)
        notify(f"Resuming the run in {folder} after slot {len(records)}.")
    checkpoint.cut(log, len(records))
    if not is_same_code or differences(stored, simulation.identity):
        begin_folder(simulation, folder)


def begin_folder(simulation: Simulation, folder: Path) -> None:
    """Write the `run.json` that says whose slots the folder's checkpoint holds."""
    info = {**simulation.identity, "code_digests": simulation.code_digests}
    run_folder.begin(folder, info, simulation.job.scenario)


def _say_that_slots_are_solved_again(folder: Path) -> None:
    notify(
        f"The run in {folder} was stored with other code or libraries. "
        "Its slots are solved again, once, to see that they still hold."
    )
