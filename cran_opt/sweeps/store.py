"""A folder of runs: a subfolder for each table, with a Parquet file for each run.

A run's file in `runs` is written last, and a run without one does not count. So a run is stored
whole or not at all, whenever the writer is killed.
"""

import json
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

_ALWAYS = TABLES[:3]
_FAILED_CASES = "failed-cases"


class Store:
    """Anyone may read one. To write, `claim` its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()  # tables are read later, maybe from another directory
        self._saved: Scenario | None = None

    def names(self, table: str = "runs") -> set[str]:
        """The runs that have a file in a table. In `runs`, the failed ones have one too."""
        files = (self.folder / table).glob("*.parquet")
        return {file.stem for file in files if RUN_NAME.fullmatch(file.stem)}

    def finished(self) -> set[str]:
        return self.names().intersection(*map(self.names, _ALWAYS))

    def put(self, task: Task, reply: Reply) -> None:
        """Store a run in place of any earlier attempt. If that fails, nothing of it is left."""
        self.remove(task.name)
        try:
            self.put_scenario(task.job.scenario)
            if reply.failed_case is not None:
                write_case(reply.failed_case, self.failed_case(task.name))
            for table, content in {**reply.tables, "runs": reply.record}.items():
                with replacing(self._path(table, task.name), claimed=True) as temporary:
                    temporary.write_bytes(content)
        except BaseException:
            with suppress(WriteError):
                self.remove(task.name)
            raise

    def put_scenario(self, scenario: Scenario) -> None:
        if scenario is not self._saved:
            folder = self.scenario_folder(scenario.fingerprint())
            if not (folder / SCENARIO_FILE).exists():
                save_scenario(scenario, folder)
            self._saved = scenario

    def remove(self, name: str) -> None:
        for path in (*(self._path(t, name) for t in ("runs", *TABLES)), self.failed_case(name)):
            _delete(path)

    def tidy(self) -> None:
        """Delete what a killed writer left: parts of files, and parts of runs."""
        for path in list(self.folder.rglob(".partial-" + "[0-9a-f]" * 12 + ".*")):
            _delete(path)
        for name in set().union(*map(self.names, TABLES)) - self.names():
            self.remove(name)

    def read(
        self, table: str, names: Iterable[str], columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The rows of one or more runs, in their order. A column that a run lacks is null there."""
        parts = [self._read(table, name, columns) for name in names]
        whole = pa.concat_tables(parts, promote_options="default")
        del parts
        return whole.to_pandas(self_destruct=True)

    def records(self, names: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Each run's row of `runs`, with its name as `run`."""
        for name in names:
            yield {**self._read("runs", name).to_pylist()[0], "run": name}

    def labels_and_info(self, name: str) -> tuple[Labels, dict[str, Any]]:
        """A finished run's columns in front, and its `Result.info`."""
        record = self._read("runs", name)
        [row] = record.to_pylist()
        if row["status"] == "failed":
            raise InputError(f"The run {name} failed: {row['reason']}")
        labels = {column: value for column, value in row.items() if column not in RECORD.names}
        info = json.loads(record.schema.metadata[INFO_KEY])
        return labels, info if "policy_kind" in info else from_version_1(info)

    def result(self, name: str, scenario: Scenario | None = None) -> Result:
        """A finished run as `run` gave it. `scenario` saves loading the stored one."""
        tables, info = self._tables_and_info(name)
        scenario = scenario or load_scenario(self.scenario_folder(info["scenario_fingerprint"]))
        return Result(scenario=scenario, info=info, **tables)

    def stored_run(self, name: str) -> StoredRun:
        return StoredRun.of(*self._tables_and_info(name))

    def _tables_and_info(self, name: str) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        labels, info = self.labels_and_info(name)
        tables = {
            table: self._read(table, name).drop_columns(list(labels)).to_pandas(use_threads=False)
            for table in TABLES
            if table in _ALWAYS or info.get(table)
        }
        return tables, info

    def scenario_folder(self, fingerprint: str) -> Path:
        return self.folder / "scenarios" / fingerprint[:16]

    def failed_case(self, name: str) -> Path:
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
