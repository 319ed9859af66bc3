"""Open what a run or a sweep saved."""

from typing import Any

from cran_opt.files.folder import as_folder
from cran_opt.files.text import PathLike
from cran_opt.results.result import Result
from cran_opt.results.run_folder import INFO, read
from formulations.errors import InputError


def load(folder: PathLike) -> Any:
    """Open a saved run as a `Result`, or a sweep, which has the same tables with more columns."""
    path = as_folder(folder)
    if (path / "sweep.json").exists():
        # Imported here, so that opening one run does not load all that sweeps need.
        from cran_opt.sweeps.sweep_result import load_sweep

        return load_sweep(path)
    if not (path / INFO).exists():
        cause = "holds neither run.json nor sweep.json" if path.is_dir() else "is not a folder"
        raise InputError(f"{path} {cause}. Give the folder that a run or a sweep was saved to.")
    return Result(**read(path))
