"""Save a result as a folder of plain files, and load it bit for bit."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.files.atomic import WriteError, replacing
from cran_opt.files.text import PathLike, existing_file
from cran_opt.results import folders
from cran_opt.results.result import TABLES, Result
from cran_opt.results.tables import TIME_TYPE
from cran_opt.scenarios.storage import DATA_FILE, SCENARIO_FILE, load_scenario, save_scenario
from formulations.errors import InputError

_NEEDED = {
    *("policy", "seed", "solver", "method", "finished_slots", "complete"),
    *("hindsight", "versions", "filled", "channel_checksums"),
}
_MAX_TABLE_BYTES = 64 * 2**30


def save(result: Result, given: PathLike) -> None:
    """Write a result. It may replace another, but not the checkpoint of a run that can resume."""
    folder = folders.as_folder(given)
    with folders.claim(folder) as held:
        if held and (folder / folders.CHECKPOINT).exists():
            raise InputError(
                f"{folder} holds a run that is not finished. Finish it, delete it, "
                "or choose another folder."
            )
        write(result, folder)
        if held and folders.differences(held, result.info):
            for name in (folders.PLOT, folders.FAILED_CASE):  # they showed the other run
                (folder / name).unlink(missing_ok=True)


def write(result: Result, folder: Path) -> None:
    """Write into a claimed folder. What it held is untouched until every new file is whole."""
    tables = {name: table for name in TABLES if (table := getattr(result, name)) is not None}
    staging = folder / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        save_scenario(result.scenario, staging)
        for name, table in tables.items():
            with replacing(staging / f"{name}.csv") as temporary:
                table.to_csv(temporary, index=False, lineterminator="\n")
        layouts = {name: _layout(table) for name, table in tables.items()}
        folders.write_info(staging, {**result.info, "tables": layouts})
        # Until the last move, run.json lists no tables, so a mix of old and new never loads.
        folders.write_info(folder, result.info)
        for name in (*(f"{name}.csv" for name in TABLES), SCENARIO_FILE, DATA_FILE, folders.INFO):
            if (staging / name).exists():
                (staging / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)  # an earlier result's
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


def load(folder: PathLike) -> Any:
    """Open a saved run as a `Result`, or a sweep, which has the same tables with more columns."""
    path = folders.as_folder(folder)
    if (path / "sweep.json").exists():
        from cran_opt.sweeps.storage import load_sweep

        return load_sweep(path)
    if not (path / folders.INFO).exists():
        cause = "holds neither run.json nor sweep.json" if path.is_dir() else "is not a folder"
        raise InputError(f"{path} {cause}. Give the folder that a run or a sweep was saved to.")
    return read(path)


def read(folder: Path) -> Result:
    info = folders.read_info(folder)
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
        del info["format"]
        for key in sorted(_NEEDED - info.keys()):
            raise KeyError(key)
        return Result(scenario=load_scenario(folder), info=info, **tables)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / folders.INFO} is damaged: {error!r}. Restore it.") from None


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
