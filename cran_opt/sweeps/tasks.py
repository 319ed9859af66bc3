"""One run of a sweep: on its way to a worker, and made into Parquet there."""

import json
import pickle
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
from cran_opt.usercode.fingerprint import source_digest
from cran_opt.usercode.pickling import by_value, users_modules
from cran_opt.version import __version__
from cran_opt.workers.pool import Call
from formulations.errors import InputError
from formulations.problem.case import Case

RUN_NAME = re.compile(r"[A-Za-z0-9][\w-]*-seed\d+-[0-9a-f]{16}")
INFO_KEY = b"cran-opt-run"
"""Where, in the metadata of its file in `runs`, a run keeps its `Result.info`."""
RECORD = pa.schema(
    {
        "status": pa.string(),
        "reason": pa.string(),
        "cost": pa.float64(),
        "outages": pa.int64(),
        "failures": pa.int64(),  # only for a run that skips
        "solves": pa.int64(),
        "worst_gap": pa.float64(),
        "stored_wh": pa.float64(),  # only with batteries
    }
)


@dataclass(frozen=True, eq=False)
class Task:
    """A run, with the name of its files and the columns that its rows start with."""

    name: str
    labels: Labels
    job: Job
    essence: str = ""
    """Shared by runs that differ only in varied options that their policy does not take."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Reply:
    """A run as Parquet files, ready to store."""

    record: bytes
    """Its row of `runs`."""
    tables: Mapping[str, bytes]
    reason: str = ""
    """Why it failed, if it did."""
    failed_case: Case | None = None


def run_name(labels: Labels, identity: Mapping[str, Any]) -> str:
    """A file name that people can read, and that no other identity has."""
    policy = re.sub(r"[^A-Za-z0-9]+", "-", str(labels["policy"])).strip("-")[:40] or "policy"
    return f"{policy}-seed{labels['seed']}-{digest_of(identity)}"


Work = tuple[Task, Callable[[Any, Job, int], Any], Any]
"""A task, the function that a worker is to call for it, and the argument before the task's job."""


def calls(work: Iterable[Work], threads: Iterable[int]) -> Iterator[Call]:
    """Pickle each task when its turn comes, and a scenario once for the tasks in a row with it."""
    modules, scenario, pickled = users_modules(), None, b""
    for (task, function, argument), count in zip(work, threads, strict=True):
        fields = dict(vars(task.job))
        if fields.pop("scenario") is not scenario:
            scenario, pickled = task.job.scenario, by_value(task.job.scenario, modules)
        rest = __version__, source_digest(), function, argument, fields
        yield task, (pickled, by_value(rest, modules), count)


def perform_call(scenario: bytes, rest: bytes, threads: int) -> Any:
    """Do the work in a call's pickles. An exception here means that the worker is unfit."""
    version, source, function, argument, fields = pickle.loads(rest)
    if version != __version__:
        raise InputError(f"it has cran-opt {__version__}, and the sweep was started with {version}")
    if source != source_digest():
        raise InputError(
            "its cran-opt has other source files than the sweep was started with. "
            "After editing them, start Python again"
        )
    return function(argument, Job(scenario=pickle.loads(scenario), **fields), threads)


def check(
    how: tuple[StoredRun, replay.Depth], job: Job, threads: int = 1
) -> replay.Difference | None:
    """Why a stored run is not what the job gives today, or nothing if it is."""
    try:
        replay.check(job, *how, workers=threads if job.options.traits.threads else 1)
    except replay.OtherTablesError as reason:
        return replay.Difference(str(reason), reason.part)
    except FailedSolveError as stop:
        why = f"a solve of slot {stop.slot} now fails: {stop.reason.rstrip('.')}"
        return replay.Difference(why, "solves")
    except (Exception, SystemExit) as error:
        return replay.Difference(f"playing it again fails with {_described(error).rstrip('.')}")
    return None


def perform(labels: Labels, job: Job, threads: int = 1) -> Reply:
    """Do a run. Its failure is a reply too."""
    try:
        simulation = Simulation.for_job(job)
        with simulation.workers(threads if job.options.traits.threads else 1) as pool:
            while not simulation.done:
                simulation.buy()
                simulation.play_slot(pool=pool)
        result = simulation.result()
    except FailedSolveError as stop:
        return failure(labels, stop.described(job.options), stop.case)
    except (Exception, SystemExit) as error:
        return failure(labels, _described(error))
    return success(labels, result)


def success(labels: Labels, result: Result) -> Reply:
    return Reply(
        record=_record(
            labels, {"status": "finished", "reason": "", **_totals(result)}, result.info
        ),
        tables={name: _parquet(labels, _arrow(table)) for name, table in tables_of(result).items()},
    )


def failure(labels: Labels, reason: str, case: Case | None = None) -> Reply:
    """The reply of a run that failed. It has no tables, so that no average takes in half a run."""
    reason = reason.encode(errors="backslashreplace").decode()
    record = _record(labels, {"status": "failed", "reason": reason}, {})
    return Reply(record=record, tables={}, reason=reason, failed_case=case)


def _described(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def _totals(result: Result) -> dict[str, Any]:
    slots, trials = result.slots, result.trials
    return {
        "cost": slots["cost"].mean(),
        **slots.filter(["outages", "failures"]).sum(),
        "solves": slots["solves"].sum() + (result.info["hindsight"] or {}).get("solves", 0),
        "worst_gap": trials["gap"].max(),
    } | ({} if result.batteries is None else {"stored_wh": stored_wh(result).iloc[-1]})


def _record(labels: Labels, row: dict[str, Any], info: Any) -> bytes:
    unused = {"failures", "stored_wh"} - row.keys()
    table = pa.Table.from_pylist([row], RECORD).drop_columns(sorted(unused))
    return _parquet(labels, table.replace_schema_metadata({INFO_KEY: json.dumps(info)}))


def _arrow(frame: pd.DataFrame) -> pa.Table:
    """With one type for text, whichever pandas made the frame, and even if it has no rows."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    fields = [
        field.with_type(pa.string()) if field.type in (pa.large_string(), pa.null()) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(fields, table.schema.metadata))


def _parquet(labels: Labels, table: pa.Table) -> bytes:
    for place, (key, label) in enumerate(labels.items()):
        table = table.add_column(place, key, pa.repeat(label, len(table)))
    # Floats seldom repeat, so a dictionary of them only costs time.
    repeating = [field.name for field in table.schema if field.type != pa.float64()]
    file = pa.BufferOutputStream()
    pq.write_table(
        table, file, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    )
    return file.getvalue().to_pybytes()
