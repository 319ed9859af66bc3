"""A comparison's folder: the table, its plot, and how they were made."""

import json
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cran_opt import __version__
from cran_opt.files.atomic import replacing, write_text
from cran_opt.files.text import PathLike
from cran_opt.results.folders import as_folder
from formulations.errors import InputError
from formulations.method import Method

FORMAT = "cran-opt-comparison/1"
TABLE, PLOT, INFO = "comparison.csv", "comparison.png", "comparison.json"


def claimed(out: PathLike) -> Path:
    """The folder, once it is known that we can write there and would replace only our own files."""
    folder = as_folder(out)
    try:
        ours = json.loads((folder / INFO).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        for path in (folder / name for name in (TABLE, PLOT, INFO)):
            if os.path.lexists(path):
                raise InputError(
                    f"{path} was not written by this version of cran-opt. Choose another folder."
                )
        write_text(folder / INFO, json.dumps({"format": FORMAT}) + "\n")
    return folder


def save(
    folder: Path,
    table: pd.DataFrame,
    methods: Mapping[tuple[str, str], Method],
    settings: Mapping[str, Any],
) -> None:
    """Write the three files."""
    from cran_opt.comparison.plot import plot_comparison

    info = {
        "format": FORMAT,
        "cran-opt": __version__,
        "platform": f"{platform.platform()}, Python {platform.python_version()}",
        **settings,
        "methods": [{"label": label, **each.settings()} for (label, _), each in methods.items()],
    }
    write_text(folder / INFO, json.dumps(info, indent=1, default=str) + "\n")
    texts = {name: table[name].map(_as_text) for name in ("case", "solver", "version", "reason")}
    write_text(folder / TABLE, table.assign(**texts).to_csv(index=False, lineterminator="\n"))
    with replacing(folder / PLOT) as temporary:
        plot_comparison(table).savefig(temporary, dpi=150)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
