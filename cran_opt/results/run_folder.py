"""A run's folder: plain files that load bit for bit, and `run.json`, which says what they are.

While a run is going, the folder has `run.json` and the checkpoint. When it ends or stops, the
tables and the scenario are written, and only then does `run.json` get its key "tables".
"""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.files.atomic import WriteError, replacing
from cran_opt.files.folder import Format, claim
from cran_opt.files.ownership import check_folder, require_replaceable
from cran_opt.files.text import existing_file
from cran_opt.results.identity import differences, from_version_1, scenario_identity
from cran_opt.results.tables import OPTIONAL_TABLES, TABLES, TIME_TYPE, USUAL_TABLES
from cran_opt.scenarios.loading import DATA_FILE, SCENARIO_FILE, load_scenario, save_scenario
from cran_opt.scenarios.scenario import Scenario
from formulations.errors import InputError

FORMAT = Format("run", (from_version_1,))
INFO = "run.json"
CHECKPOINT = "checkpoint.log"
PLOT = "plot.png"
FAILED_CASE = "failed-case.json"
PLOT_MARK = "cran-opt run"
"""The command line writes this into its plot, as the name of the software that made it."""

# In `run.json`, "method" holds the solver options.
_KEYS_OF_ANY_RUN = {"scenario_fingerprint", "method", "policy_kind", "versions", "code_digests"}
_KEYS_OF_A_RESULT = {
    *("policy", "seed", "solver", "method", "finished_slots", "complete"),
    *("hindsight", "versions", "filled", "channel_checksums"),
}
_MAX_TABLE_BYTES = 64 * 2**30

Tables = Mapping[str, pd.DataFrame]


def stored_info(folder: Path) -> dict[str, Any] | None:
    """The `run.json` of a folder that we may write to, or None if the folder is empty."""
    if not check_folder(folder, INFO):
        return None
    info = FORMAT.read(folder / INFO)
    if not info.keys() >= _KEYS_OF_ANY_RUN or not isinstance(info["method"], dict):
        raise InputError(f"{folder / INFO} is damaged. Restore it, or choose another folder.")
    return info


def stored_identity(folder: Path) -> dict[str, Any] | None:
    """`stored_info`, with the scenario's values, which release 0.1 left in the saved scenario."""
    info = stored_info(folder)
    if info and "tables" in info and "scenario_values" not in info:
        info["scenario_values"] = scenario_identity(load_scenario(folder))["scenario_values"]
    return info


def note_code(folder: Path, digests: Sequence[str]) -> None:
    """Record which code is known to give a finished run's tables, so that it is tested once."""
    known = {"code_digests": list(dict.fromkeys(digests))}
    FORMAT.write(folder / INFO, FORMAT.read(folder / INFO) | known)


def is_finished(info: Mapping[str, Any]) -> bool:
    return "tables" in info and bool(info.get("complete"))


def has_slots(folder: Path, info: Mapping[str, Any]) -> bool:
    """Whether the folder's run finished any slot, so that there is something to lose."""
    return bool(info.get("finished_slots")) or (folder / CHECKPOINT).exists()


def save(folder: Path, tables: Tables, scenario: Scenario, info: Mapping[str, Any]) -> None:
    """Write a result. It may replace another, but not the checkpoint of a run that can resume."""
    with claim(folder, INFO, "run"):
        if stored_info(folder) and (folder / CHECKPOINT).exists():
            raise InputError(
                f"{folder} holds a run that is not finished. Finish it, delete it, "
                "or choose another folder."
            )
        write(folder, tables, scenario, info)


def check_free(folder: Path, info: Mapping[str, Any], scenario: Scenario) -> None:
    """Refuse a folder in which this run would replace a file that we did not write."""
    for name in sorted(_files_of(info, bool(scenario._data)) - _files_we_wrote(folder)):
        require_replaceable(folder / name)


def begin(folder: Path, info: Mapping[str, Any], scenario: Scenario) -> None:
    """Make a claimed folder this run's, with no tables yet. Only our own files are removed."""
    check_free(folder, info, scenario)
    if earlier := stored_info(folder):
        stale = _files_we_wrote(folder) - _files_of(info, bool(scenario._data))
        has_other_scenario = earlier["scenario_fingerprint"] != info["scenario_fingerprint"]
        if has_other_scenario or differences(earlier, info):  # these two show the other run
            if is_our_plot(folder):
                stale.add(PLOT)
            if not earlier.get("complete"):
                stale.add(FAILED_CASE)
        # If this stops half way, the files that are left are still known as ours, but never load.
        earlier.pop("tables", None)
        FORMAT.write(folder / INFO, earlier)
        for name in stale:
            (folder / name).unlink(missing_ok=True)
    FORMAT.write(folder / INFO, info)


def is_our_plot(folder: Path) -> bool:
    """Whether the plot is there, and has the mark that the command line gives it."""
    if not (folder / PLOT).is_file():
        return False
    with (folder / PLOT).open("rb") as file:
        return f"Software\0{PLOT_MARK}".encode() in file.read(1024)


def _files_of(info: Mapping[str, Any], has_data: bool) -> set[str]:
    """What a run saves beside `run.json`. `has_data` says whether its scenario reads files."""
    tables = info.get("tables")
    if not tables:
        tables = [*USUAL_TABLES, *(name for name in OPTIONAL_TABLES if info.get(name))]
    files = {SCENARIO_FILE, *(f"{name}.csv" for name in tables)}
    if has_data:
        files.add(DATA_FILE)
    return files


def _files_we_wrote(folder: Path) -> set[str]:
    """The files of the run that the folder holds."""
    earlier = stored_info(folder)
    if not earlier:
        return set()
    scenario_file = folder / SCENARIO_FILE
    if "tables" in earlier and scenario_file.is_file():
        return _files_of(earlier, has_data=DATA_FILE.encode() in scenario_file.read_bytes())
    return _files_of(earlier, has_data=True)  # a save may have been cut short after that file


def write(folder: Path, tables: Tables, scenario: Scenario, info: Mapping[str, Any]) -> None:
    """Write into a claimed folder. What it held is untouched until all new files are written."""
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
        begin(folder, {**info, **{name: name in tables for name in OPTIONAL_TABLES}}, scenario)
        for file in list(staging.iterdir()):
            if file.name != INFO:
                file.replace(folder / file.name)
        (staging / INFO).replace(folder / INFO)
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

    columns = {name: kind(dtype) for name, dtype in table.dtypes.items()}
    return {"rows": len(table), "columns": columns}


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
        if missing := _KEYS_OF_A_RESULT - info.keys():
            raise KeyError(min(missing))
        return {**tables, "scenario": load_scenario(folder), "info": info}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / INFO} is damaged: {error!r}. Restore it.") from None


def _read_table(path: Path, layout: Mapping[str, Any]) -> pd.DataFrame:
    """Read with Arrow's parser, since that of pandas can be off in a float's last digit."""
    import pyarrow as pa
    from pyarrow import csv

    existing_file(path, _MAX_TABLE_BYTES, "table")
    kinds = layout["columns"]
    arrow_types = {"time": pa.timestamp("us", "UTC"), "text": pa.string()}
    try:
        types = {
            name: arrow_types.get(kind) or pa.type_for_alias(kind.lower())
            for name, kind in kinds.items()
        }
        with path.open("rb") as file:
            stored = csv.read_csv(file, convert_options=csv.ConvertOptions(column_types=types))
        if stored.column_names != list(kinds) or stored.num_rows != layout["rows"]:
            raise ValueError(f"it had {layout['rows']} rows of {', '.join(kinds)}")
        pandas_types = {"time": TIME_TYPE, "text": str}
        dtypes = {name: pandas_types.get(kind, kind) for name, kind in kinds.items()}
        return stored.to_pandas().astype(dtypes)
    except ValueError as error:
        raise InputError(
            f"{path} has changed since it was saved: {error!s:.400}. Restore it, or run again."
        ) from None
