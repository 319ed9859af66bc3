"""What a worker does: one run, made into Parquet, so that the driver has only to write it."""

import json
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cran_opt import __version__
from cran_opt.results.result import TABLES, Result
from cran_opt.runs.assembly import result_of
from cran_opt.runs.job import Job
from cran_opt.runs.loop import FailedSlotError, Loop
from cran_opt.sweeps.labels import Labels
from cran_opt.sweeps.store import INFO_KEY, RECORD
from cran_opt.sweeps.tasks import Answer
from cran_opt.workers import open_pool
from formulations.case import Case
from formulations.errors import InputError


def perform_parcel(scenario: bytes, rest: bytes, threads: int = 1) -> Answer:
    """Do the run in a `Parcel`'s pickles. An exception here means that the worker is unfit."""
    version, labels, fields = pickle.loads(rest)
    if version != __version__:
        raise InputError(f"it has cran-opt {__version__}, and the sweep was started with {version}")
    return perform(labels, Job(scenario=pickle.loads(scenario), **fields), threads)


def perform(labels: Labels, job: Job, threads: int = 1) -> Answer:
    """Do a run. Its failure is an answer too."""
    try:
        result = _play(job, threads)
    except FailedSlotError as stop:
        return failure(labels, stop.described(job.method), stop.failure.case)
    except (Exception, SystemExit) as error:
        return failure(labels, _described(error))
    tables = {name: table for name in TABLES if (table := getattr(result, name)) is not None}
    return Answer(
        record=_record(
            labels, {"status": "finished", "reason": "", **_totals(result)}, result.info
        ),
        tables={name: _parquet(labels, _arrow(table)) for name, table in tables.items()},
    )


def failure(labels: Labels, reason: str, case: Case | None = None) -> Answer:
    """The answer of a run that failed. It has no tables, so that no average takes in half a run."""
    reason = reason.encode(errors="backslashreplace").decode()
    record = _record(labels, {"status": "failed", "reason": reason}, {})
    return Answer(record=record, tables={}, reason=reason, failed_case=case)


def _play(job: Job, threads: int) -> Result:
    loop = Loop(job)
    job.method.prepare(lambda message: print(message, file=sys.stderr, flush=True))
    with open_pool(threads if job.method.releases_gil else 1, threads=True) as pool:
        loop.foresee(pool)
        for _ in loop.play(pool, lambda slot, explores: None):
            pass
    return result_of(loop)


def _described(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def _totals(result: Result) -> dict[str, Any]:
    slots, trials = result.slots, result.trials
    return {
        "cost": slots["cost"].mean(),
        "outages": slots["outages"].sum(),
        "solves": slots["solves"].sum() + (result.info["hindsight"] or {}).get("solves", 0),
        "worst_gap": trials["gap"][trials["status"] != "infeasible"].max(),
    }


def _record(labels: Labels, row: dict[str, Any], info: Any) -> bytes:
    table = pa.Table.from_pylist([row], RECORD)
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
