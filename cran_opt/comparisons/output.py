"""A comparison of solvers as text, and as a folder with its table, plot and settings."""

import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt.files.atomic import replacing, write_text
from cran_opt.files.folder import Format, as_folder
from cran_opt.files.markup import csv_text, markdown_table
from cran_opt.files.ownership import require_replaceable
from cran_opt.files.text import PathLike
from cran_opt.version import __version__
from formulations.options import SolveOptions

FORMAT = Format("comparison")
TABLE, PLOT, INFO = "comparison.csv", "comparison.png", "comparison.json"


def claimed(out: PathLike) -> Path:
    """The folder, once it is known that we can write there and would replace only our own files."""
    folder = as_folder(out)
    if os.path.lexists(folder / INFO):
        FORMAT.read(folder / INFO)
        return folder
    for path in (folder / TABLE, folder / PLOT):
        require_replaceable(path)
    FORMAT.write(folder / INFO, {})
    return folder


def save(
    folder: Path,
    table: pd.DataFrame,
    options_by_name: Mapping[tuple[str, str], SolveOptions],
    settings: Mapping[str, Any],
) -> None:
    """Write the three files."""
    from cran_opt.plots.comparison_plot import plot_comparison

    info = {
        "cran-opt": __version__,
        "platform": f"{platform.platform()}, Python {platform.python_version()}",
        **settings,
        "methods": [
            {"label": label, **each.settings()} for (label, _), each in options_by_name.items()
        ],
    }
    FORMAT.write(folder / INFO, info, default=str)
    write_text(folder / TABLE, csv_text(table))
    with replacing(folder / PLOT) as temporary:
        plot_comparison(table).savefig(temporary, dpi=150)


_HEADER = (
    "solver",
    "version",
    "links",
    "statuses",
    "median distance",
    "worst distance",
    "worst violation",
    "set-up (s)",
    "median solve (s)",
)
_MOST_REASONS = 10


def summary(table: pd.DataFrame) -> str:
    """A line for each solver and link mode, then the reasons for the failed rows."""
    groups = table.groupby(["solver", "version", "links"], sort=False)
    cells = [_HEADER, *((*key, *_measures(rows)) for key, rows in groups)]
    lines = [markdown_table(cells, aligned=True)]

    failed = table[table["status"] == "failed"]
    if len(failed):
        lines += ["", "Failed:"]
    for row in failed.head(_MOST_REASONS).itertuples():
        lines.append(f"- {row.case}, {row.solver}, links {row.links}: {row.reason}")
    if len(failed) > _MOST_REASONS:
        lines.append(f"- and {len(failed) - _MOST_REASONS} more")
    return "\n".join(lines)


def _measures(rows: pd.DataFrame) -> list[str]:
    counts = rows["status"].value_counts()
    answered = rows[rows["status"] != "failed"]
    numbers = (
        (answered["distance"].dropna().median(), ".1e"),
        (answered["distance"].max(), ".1e"),
        (answered["violation"].max(), ".1e"),
        (rows["setup_s"].sum(min_count=1), ".2f"),
        (answered["solve_s"].median(), ".3g"),
    )
    return [
        ", ".join(f"{count} {status}" for status, count in counts.items()),
        *("" if pd.isna(value) else format(value, style) for value, style in numbers),
    ]
