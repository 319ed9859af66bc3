"""A run's folder: plain files that load bit for bit, and `run.json`, which says what they are."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.files.atomic import WriteError, replacing
from cran_opt.files.folder import Format, claim
from cran_opt.files.ownership import is_ours, require_replaceable
from cran_opt.files.text import existing_file
from cran_opt.results.identity import differences, from_version_1, scenario_identity
from cran_opt.results.tables import TABLES, TIME_TYPE
from cran_opt.scenarios.loading import DATA_FILE, SCENARIO_FILE, load_scenario, save_scenario
from cran_opt.scenarios.scenario import Scenario
from formulations.errors import InputError

FORMAT = Format("run", (from_version_1,))
INFO, CHECKPOINT, PLOT, FAILED_CASE = "run.json", "checkpoint.log", "plot.png", "failed-case.json"
PLOT_MARK = "cran-opt run"
_IDENTITY = {"scenario_fingerprint", "method", "policy_kind", "versions", "code_digests"}
_NEEDED = {
    *("policy", "seed", "solver", "method", "finished_slots", "complete"),
    *("hindsight", "versions", "filled", "channel_checksums"),
}
_MAX_TABLE_BYTES = 64 * 2**30

Tables = Mapping[str, pd.DataFrame]


def held(folder: Path) -> dict[str, Any] | None:
    """The `run.json` of a folder that we may write to, or None if it is empty.

    It has the key "tables" once the tables are whole.
    """
    if not is_ours(folder, INFO):
        return None
    info = FORMAT.read(folder / INFO)
    if not info.keys() >= _IDENTITY or not isinstance(info["method"], dict):
        raise InputError(f"{folder / INFO} is damaged. Restore it, or choose another folder.")
    return info


def stored_identity(folder: Path) -> dict[str, Any] | None:
    """As `held`, with the scenario's values for a run of release 0.1, if it saved its scenario."""
    info = held(folder)
    if info and "tables" in info and "scenario_values" not in info:
        info["scenario_values"] = scenario_identity(load_scenario(folder))["scenario_values"]
    return info


def note_code(folder: Path, digests: Sequence[str]) -> None:
    """Record which code is known to give a finished run's tables, so that it is tested once."""
    known = {"code_digests": list(dict.fromkeys(digests))}
    FORMAT.write(folder / INFO, FORMAT.read(folder / INFO) | known)


def is_finished(info: Mapping[str, Any]) -> bool:
    return "tables" in info and bool(info.get("complete"))


def save(folder: Path, tables: Tables, scenario: Scenario, info: Mapping[str, Any]) -> None:
    """Write a result. It may replace another, but not the checkpoint of a run that can resume."""
    with claim(folder, INFO, "run"):
        if held(folder) and (folder / CHECKPOINT).exists():
            raise InputError(
                f"{folder} holds a run that is not finished. Finish it, delete it, "
                "or choose another folder."
            )
        write(folder, tables, scenario, info)


def check_free(folder: Path, info: Mapping[str, Any], scenario: Scenario) -> None:
    """Refuse a folder in which this run would replace a file that we did not write."""
    for name in sorted(_files(info, bool(scenario._data)) - _written(folder)):
        require_replaceable(folder / name)


def begin(folder: Path, info: Mapping[str, Any], scenario: Scenario) -> None:
    """Make a claimed folder this run's, with no tables yet. Only our own files are removed."""
    check_free(folder, info, scenario)
    if earlier := held(folder):
        stale = _written(folder) - _files(info, bool(scenario._data))
        is_other = earlier["scenario_fingerprint"] != info["scenario_fingerprint"]
        if is_other or differences(earlier, info):  # these showed the other run
            stale |= {PLOT} if is_our_plot(folder) else set()
            stale |= set() if earlier.get("complete") else {FAILED_CASE}
        FORMAT.write(folder / INFO, {k: v for k, v in earlier.items() if k != "tables"})
        for name in stale:
            (folder / name).unlink(missing_ok=True)
    FORMAT.write(folder / INFO, info)


def is_our_plot(folder: Path) -> bool:
    """Whether the plot is there, and has the mark that the command line gives it."""
    if not (folder / PLOT).is_file():
        return False
    with (folder / PLOT).open("rb") as file:
        return f"Software\0{PLOT_MARK}".encode() in file.read(1024)


def _files(info: Mapping[str, Any], has_data: bool) -> set[str]:
    """What a run saves beside `run.json`."""
    tables = info.get("tables") or [name for name in TABLES if info.get(name, name in TABLES[:3])]
    return {SCENARIO_FILE, *(f"{name}.csv" for name in tables), *[DATA_FILE] * has_data}


def _written(folder: Path) -> set[str]:
    """The files of the run that the folder holds."""
    earlier, toml = held(folder), folder / SCENARIO_FILE
    if not earlier:
        return set()
    is_integer = "tables" in earlier and toml.is_file()
    return _files(earlier, not is_integer or DATA_FILE.encode() in toml.read_bytes())


def write(folder: Path, tables: Tables, scenario: Scenario, info: Mapping[str, Any]) -> None:
    """Write into a claimed folder. What it held is untouched until every new file is whole."""
    staging = folder / ".cran-opt-staging"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        save_scenario(scenario, staging, home=folder)
        for name, table in tables.items():
            with replacing(staging / f"{name}.csv") as temporary:
                table.to_csv(temporary, index=False, lineterminator="\n")
        layouts = {name: _layout(table) for name, table in tables.items()}
        FORMAT.write(staging / INFO, {**info, "tables": layouts})
        # Until the last move, run.json lists no tables, so a mix of old and new never loads.
        begin(folder, {**info, **{name: name in tables for name in TABLES[3:]}}, scenario)
        for file in sorted(staging.iterdir(), key=lambda file: file.name == INFO):
            file.replace(folder / file.name)
    except OSError as error:
        raise WriteError(f"Cannot write to {folder}: {error.strerror}.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _layout(table: pd.DataFrame) -> dict[str, Any]:
    """What CSV forgets: how many rows there are, and each column's type."""

    def kind(dtype: Any) -> str:
        if isinstance(dtype, pd.DatetimeTZDtype):
            return "time"
        return str(dtype) if pd.api.types.is_numeric_dtype(dtype) else "text"

    return {"rows": len(table), "columns": {name: kind(t) for name, t in table.dtypes.items()}}


def read(folder: Path) -> dict[str, Any]:
    """The tables, `scenario` and `info`, by the names that a `Result` gives them."""
    info = FORMAT.read(folder / INFO)
    if "tables" not in info:
        raise InputError(
            f"The run in {folder} is still going, or was killed before it wrote its tables. "
            "The command that started it also resumes it."
        )
    try:
        layouts = info.pop("tables")
        tables = {
            name: _read_table(folder / f"{name}.csv", layouts[name])
            for name in TABLES
            if name in layouts
        }
        for key in sorted(_NEEDED - info.keys()):
            raise KeyError(key)
        return {**tables, "scenario": load_scenario(folder), "info": info}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / INFO} is damaged: {error!r}. Restore it.") from None


def _read_table(path: Path, layout: Mapping[str, Any]) -> pd.DataFrame:
    """With Arrow's parser, which is exact. That of pandas can be off in a float's last digit."""
    import pyarrow as pa
    from pyarrow import csv

    existing_file(path, _MAX_TABLE_BYTES, "table")
    kinds = layout["columns"]
    special = {"time": pa.timestamp("us", "UTC"), "text": pa.string()}
    try:
        types = {
            name: special.get(kind) or pa.type_for_alias(kind.lower())
            for name, kind in kinds.items()
        }
        with path.open("rb") as file:
            stored = csv.read_csv(file, convert_options=csv.ConvertOptions(column_types=types))
        if stored.column_names != list(kinds) or stored.num_rows != layout["rows"]:
            raise ValueError(f"it had {layout['rows']} rows of {', '.join(kinds)}")
        dtypes = {"time": TIME_TYPE, "text": str}
        return stored.to_pandas().astype({name: dtypes.get(k, k) for name, k in kinds.items()})
    except ValueError as error:
        raise InputError(
            f"{path} has changed since it was saved: {error!s:.400}. Restore it, or run again."
        ) from None
