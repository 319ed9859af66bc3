"""One run of a sweep, from the driver to a worker and back.

The driver pickles a `Task` with `pickle_calls`, and the worker unpickles it with `perform_call`.
The worker then does the run with `perform`, or checks a stored one with `find_difference`. A new
run comes back as a `Reply`, already in Parquet, so that the driver has only to write the bytes.
"""

import json
import pickle
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cran_opt.engine.frame import FailedSolveError
from cran_opt.results.identity import digest_of
from cran_opt.results.result import Result, stored_wh, tables_of
from cran_opt.runs import replay
from cran_opt.runs.job import Job
from cran_opt.runs.simulation import Simulation
from cran_opt.runs.stored import StoredRun
from cran_opt.sweeps.labels import Labels
from cran_opt.usercode.pickling import pickle_by_value, users_modules
from cran_opt.usercode.source_digest import source_digest
from cran_opt.version import __version__
from cran_opt.workers.long_calls import Call
from formulations.errors import InputError
from formulations.problem.case import Case

RUN_NAME = re.compile(r"[A-Za-z0-9][\w-]*-seed\d+-[0-9a-f]{16}")
"""What `run_name` gives. A file with any other name is not ours."""
INFO_KEY = b"cran-opt-run"
"""Where, in the metadata of its file in `runs`, a run keeps its `Result.info`."""
RECORD = pa.schema(
    {
        "status": pa.string(),
        "reason": pa.string(),
        "cost": pa.float64(),
        "outages": pa.int64(),
        "failures": pa.int64(),  # only for a run that skips failed frames
        "solves": pa.int64(),
        "worst_gap": pa.float64(),
        "stored_wh": pa.float64(),  # only with batteries
        "served_share": pa.float64(),  # only with `terminals.overload`
    }
)
"""The columns of a run's *record*, which is its row of the table `runs`, after its labels."""


@dataclass(frozen=True, eq=False)
class Task:
    """A run, with the name of its files and the labels that its rows start with."""

    name: str
    labels: Labels
    job: Job
    copy_group: str | None = None
    """A name shared by the runs that differ only in varied options which their policy does not
    take. They have the same tables, so one is run and the others are copied from it."""


class Assignment(NamedTuple):
    """What a worker is to do for a task: call `function(argument, task.job, threads)`."""

    task: Task
    function: Callable[[Any, Job, int], Any]
    argument: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class Reply:
    """A run as the contents of Parquet files, ready to store."""

    record: bytes
    """Its row of the table `runs`."""
    tables: Mapping[str, bytes]
    reason: str = ""
    """Why it failed, if it did."""
    failed_case: Case | None = None


def run_name(labels: Labels, identity: Mapping[str, Any]) -> str:
    """A file name that people can read, and that no run with another `identity` has."""
    policy = re.sub(r"[^A-Za-z0-9]+", "-", str(labels["policy"])).strip("-")[:40]
    if not policy:
        policy = "policy"
    return f"{policy}-seed{labels['seed']}-{digest_of(identity)}"


def pickle_calls(assignments: Iterable[Assignment], threads: Iterable[int]) -> Iterator[Call]:
    """The arguments of `perform_call` for each assignment, pickled only when its turn comes.

    A scenario may be large, so it has a pickle of its own, which consecutive tasks share.
    """
    modules = users_modules()
    scenario = None
    pickled_scenario = b""
    for (task, function, argument), thread_count in zip(assignments, threads, strict=True):
        if task.job.scenario is not scenario:
            scenario = task.job.scenario
            pickled_scenario = pickle_by_value(scenario, modules)
        job_fields = {name: value for name, value in vars(task.job).items() if name != "scenario"}
        rest = (__version__, source_digest(), function, argument, job_fields)
        yield Call(task, (pickled_scenario, pickle_by_value(rest, modules), thread_count))


def perform_call(pickled_scenario: bytes, pickled_rest: bytes, threads: int) -> Any:
    """Do an assignment in a worker.

    A run's own failure is returned. So an exception means that this worker can do no run at all.
    """
    version, source, function, argument, job_fields = pickle.loads(pickled_rest)
    if version != __version__:
        raise InputError(f"it has cran-opt {__version__}, and the sweep was started with {version}")
    if source != source_digest():
        raise InputError(
            "its cran-opt has other source files than the sweep was started with. "
            "After editing them, start Python again"
        )
    job = Job(scenario=pickle.loads(pickled_scenario), **job_fields)
    return function(argument, job, threads)


def find_difference(
    run_and_depth: tuple[StoredRun, replay.Depth], job: Job, threads: int = 1
) -> replay.Difference | None:
    """Why a stored run is not what the job gives today, or None if it is."""
    stored, depth = run_and_depth
    try:
        replay.check(job, stored, depth, workers=threads if job.options.traits.threads else 1)
    except replay.OtherTablesError as error:
        return replay.Difference(str(error), error.part)
    except FailedSolveError as error:
        reason = f"a solve of slot {error.slot} now fails: {error.reason.rstrip('.')}"
        return replay.Difference(reason, "solves")
    except (Exception, SystemExit) as error:  # users' code may raise anything
        reason = f"playing it again fails with {_describe_error(error).rstrip('.')}"
        return replay.Difference(reason)
    return None


def perform(labels: Labels, job: Job, threads: int = 1) -> Reply:
    """Do a run. A failure is a reply too, so that the other runs go on."""
    try:
        simulation = Simulation.for_job(job)
        with simulation.workers(threads if job.options.traits.threads else 1) as pool:
            while not simulation.done:
                simulation.buy()
                simulation.play_slot(pool=pool)
        result = simulation.result()
    except FailedSolveError as error:
        return failure_reply(labels, error.described(job.options), error.case)
    except (Exception, SystemExit) as error:  # users' code may raise anything
        return failure_reply(labels, _describe_error(error))
    return success_reply(labels, result)


def success_reply(labels: Labels, result: Result) -> Reply:
    """The reply of a run that finished."""
    row = {"status": "finished", "reason": "", **_totals(result)}
    tables = {
        name: _to_parquet(labels, _to_arrow(table)) for name, table in tables_of(result).items()
    }
    return Reply(record=_record(labels, row, result.info), tables=tables)


def failure_reply(labels: Labels, reason: str, case: Case | None = None) -> Reply:
    """The reply of a run that failed. It has no tables, so that no average takes in half a run."""
    reason = reason.encode(errors="backslashreplace").decode()  # Parquet needs valid UTF-8
    record = _record(labels, {"status": "failed", "reason": reason}, {})
    return Reply(record=record, tables={}, reason=reason, failed_case=case)


def _describe_error(error: BaseException) -> str:
    """One line for an error. For a bug, it names the file and the line, as a traceback would."""
    if isinstance(error, InputError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def _totals(result: Result) -> dict[str, Any]:
    """The numbers in a finished run's record."""
    slots = result.slots
    totals = {
        "cost": slots["cost"].mean(),
        **slots.filter(["outages", "failures"]).sum(),
        "solves": slots["solves"].sum() + hindsight_solves(result),
        "worst_gap": result.trials["gap"].max(),
        **slots.filter(["served_share"]).mean(),
    }
    if result.batteries is not None:
        totals["stored_wh"] = stored_wh(result).iloc[-1]
    return totals


def hindsight_solves(result: Result) -> int:
    """The solves that a benchmark made before the first slot, to study the entire run."""
    hindsight = result.info["hindsight"]
    return hindsight.get("solves", 0) if hindsight else 0


def _record(labels: Labels, row: dict[str, Any], info: Mapping[str, Any]) -> bytes:
    """A run's file in `runs`: one row, with `info` in the metadata."""
    unused = {"failures", "stored_wh", "served_share"} - row.keys()
    table = pa.Table.from_pylist([row], RECORD).drop_columns(sorted(unused))
    return _to_parquet(labels, table.replace_schema_metadata({INFO_KEY: json.dumps(info)}))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    """An Arrow table with one type for text, whichever pandas made it, even if it has no rows."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    fields = [
        field.with_type(pa.string()) if field.type in (pa.large_string(), pa.null()) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields, table.schema.metadata))


def _to_parquet(labels: Labels, table: pa.Table) -> bytes:
    """The contents of a Parquet file that holds the table, with the labels as its first columns."""
    for place, (key, label) in enumerate(labels.items()):
        table = table.add_column(place, key, pa.repeat(label, len(table)))
    # Floats seldom repeat, so a dictionary of them only costs time.
    repeating = [field.name for field in table.schema if field.type != pa.float64()]
    file = pa.BufferOutputStream()
    pq.write_table(
        table, file, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    )
    return file.getvalue().to_pybytes()
