"""A folder of runs: a subfolder for each table, with a Parquet file for each run.

A run's file in `runs` is written last, and a run without one does not count. So a run is stored
completely or not at all, whenever the writer is killed.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cran_opt.files.atomic import WriteError, replacing
from cran_opt.files.case_files import write_case
from cran_opt.files.text import refuse_lfs_pointer
from cran_opt.results.identity import from_version_1
from cran_opt.results.result import Result
from cran_opt.results.tables import TABLES
from cran_opt.runs.stored import StoredRun
from cran_opt.scenarios.loading import SCENARIO_FILE, load_scenario, save_scenario
from cran_opt.scenarios.scenario import Scenario
from cran_opt.sweeps.labels import Labels
from cran_opt.sweeps.tasks import INFO_KEY, RECORD, RUN_NAME, Reply, Task
from formulations.errors import InputError

_TABLES_OF_EVERY_RUN = ("trials", "arms", "slots")
_FAILED_CASES = "failed-cases"
_PARTIAL_FILE = re.compile(r"\.partial-[0-9a-f]{12}\..*")
"""The name of a temporary file of `replacing`."""


class Store:
    """The runs in a folder. Anyone may read them, but a writer must first `claim` the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()  # tables are read later, maybe from another directory
        self._last_saved_scenario: Scenario | None = None

    def names(self, table: str = "runs") -> set[str]:
        """The runs that have a file in a table. In `runs`, the failed ones have one too."""
        files = (self.folder / table).glob("*.parquet")
        return {file.stem for file in files if RUN_NAME.fullmatch(file.stem)}

    def finished(self) -> set[str]:
        """The runs that have their record and their tables. A failed run has only its record."""
        return self.names().intersection(*map(self.names, _TABLES_OF_EVERY_RUN))

    def put(self, task: Task, reply: Reply) -> None:
        """Store a run in place of any earlier attempt. If that fails, nothing of it is left."""
        self.remove(task.name)
        try:
            self.put_scenario(task.job.scenario)
            if reply.failed_case is not None:
                write_case(reply.failed_case, self._failed_case_path(task.name))
            for table, content in {**reply.tables, "runs": reply.record}.items():
                with replacing(self._path(table, task.name), claimed=True) as temporary:
                    temporary.write_bytes(content)
        except BaseException:
            with suppress(WriteError):
                self.remove(task.name)
            raise

    def put_scenario(self, scenario: Scenario) -> None:
        """Save a scenario, unless the folder has it already."""
        if scenario is not self._last_saved_scenario:
            folder = self._scenario_folder(scenario.fingerprint())
            if not (folder / SCENARIO_FILE).exists():
                save_scenario(scenario, folder)
            self._last_saved_scenario = scenario

    def remove(self, name: str) -> None:
        """Delete a run. Its record goes first, so that it stops counting at once."""
        for table in ("runs", *TABLES):
            _delete(self._path(table, name))
        _delete(self._failed_case_path(name))

    def remove_leftovers(self) -> None:
        """Delete what a killed writer left: parts of files, and parts of runs."""
        for path in list(self.folder.rglob(".partial-*")):
            if _PARTIAL_FILE.fullmatch(path.name):
                _delete(path)
        with_a_table = {name for table in TABLES for name in self.names(table)}
        for name in with_a_table - self.names():
            self.remove(name)

    def read(
        self, table: str, names: Iterable[str], columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The rows of one or more runs, in their order. A column that a run lacks is null there."""
        parts = [self._read(table, name, columns) for name in names]
        joined = pa.concat_tables(parts, promote_options="default")
        del parts  # so that each column's memory is freed as pandas takes it over
        return joined.to_pandas(self_destruct=True)

    def records(self, names: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Each run's row of `runs`, with its name as `run`."""
        for name in names:
            yield {**self._read("runs", name).to_pylist()[0], "run": name}

    def labels_and_info(self, name: str) -> tuple[Labels, dict[str, Any]]:
        """A finished run's labels, and its `Result.info`."""
        record = self._read("runs", name)
        [row] = record.to_pylist()
        if row["status"] == "failed":
            raise InputError(f"The run {name} failed: {row['reason']}")
        labels = {column: value for column, value in row.items() if column not in RECORD.names}
        info = json.loads(record.schema.metadata[INFO_KEY])
        if "policy_kind" not in info:  # release 0.1 stored it
            info = from_version_1(info)
        return labels, info

    def scenario(self, fingerprint: str) -> Scenario:
        """The saved scenario that has this fingerprint."""
        return load_scenario(self._scenario_folder(fingerprint))

    def scenario_of_run(self, name: str) -> Scenario:
        """A finished run's scenario. None of the run's tables is read for it."""
        _, info = self.labels_and_info(name)
        return self.scenario(info["scenario_fingerprint"])

    def result(self, name: str, scenario: Scenario | None = None) -> Result:
        """A finished run as `run` gave it. `scenario` saves loading the stored one."""
        tables, info = self._tables_and_info(name)
        if scenario is None:
            scenario = self.scenario(info["scenario_fingerprint"])
        return Result(scenario=scenario, info=info, **tables)

    def stored_run(self, name: str) -> StoredRun:
        """A finished run in the form in which it is played again."""
        return StoredRun.of(*self._tables_and_info(name))

    def _tables_and_info(self, name: str) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        labels, info = self.labels_and_info(name)
        tables = {
            table: self._read(table, name).drop_columns(list(labels)).to_pandas(use_threads=False)
            for table in TABLES
            if table in _TABLES_OF_EVERY_RUN or info.get(table)
        }
        return tables, info

    def _scenario_folder(self, fingerprint: str) -> Path:
        return self.folder / "scenarios" / fingerprint[:16]

    def _failed_case_path(self, name: str) -> Path:
        return self.folder / _FAILED_CASES / f"{name}.json"

    def _path(self, table: str, name: str) -> Path:
        return self.folder / table / f"{name}.parquet"

    def _read(self, table: str, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        path = self._path(table, name)
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                return file.read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            with suppress(OSError), path.open("rb") as stream:
                refuse_lfs_pointer(stream.read(100), path)
            raise InputError(
                f"{path} is missing or damaged: {str(error).strip().rstrip('.')}. Restore it, or "
                f"delete {self._path('runs', name)} and repeat the sweep to do that run again."
            ) from None


def _delete(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"Cannot delete {path}: {error.strerror}.") from None
