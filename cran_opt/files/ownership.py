"""Decide whether a folder or a file is ours to write over. A user's own work never is.

Whatever writes to a path that a user chose asks here first: `check_folder` for a folder with one
run or one sweep, and `require_replaceable` for a single file.
"""

import os
from collections.abc import Callable
from pathlib import Path

from formulations.errors import InputError

Recogniser = Callable[[Path], bool]
"""Given an existing regular file, it says whether cran-opt wrote that file."""


def check_folder(folder: Path, marker: str | None) -> bool:
    """Return True if the folder holds the file `marker`, and False if it is new or empty.

    Any other folder is refused. Hidden files, such as our lock, do not count. With no `marker`,
    only a new or entirely empty folder is accepted.
    """
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose a folder.") from None
    if marker is not None:
        names = [name for name in names if not name.startswith(".")]
    if names and marker not in names:
        lack = f", and has no {marker}" if marker else ""
        raise InputError(
            f"{folder} is not empty (it holds {names[0]}){lack}. Choose a new or an empty folder."
        )
    return bool(names)


def is_replaceable(path: Path, we_wrote: Recogniser | None = None) -> bool:
    """Whether nothing is at `path`, not even a broken link, or a file that `we_wrote`."""
    if not os.path.lexists(path):
        return True
    return we_wrote is not None and path.is_file() and we_wrote(path)


def require_replaceable(
    path: Path,
    we_wrote: Recogniser | None = None,
    fault: str = "was not written by cran-opt",
    remedy: str = "choose another folder",
) -> None:
    """Refuse a path that is not replaceable. `fault` and `remedy` complete the message."""
    if not is_replaceable(path, we_wrote):
        raise InputError(f"{path} {fault}. Move it, or {remedy}.")
