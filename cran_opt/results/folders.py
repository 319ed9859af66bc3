"""A run's folder: its files, who may write to it, and `run.json`, which says what it holds."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cran_opt.files.atomic import WriteError, write_text
from cran_opt.files.text import PathLike
from cran_opt.files.versioned import read_versioned
from formulations.errors import InputError

FORMAT = "cran-opt-run/1"
INFO, CHECKPOINT, PLOT, FAILED_CASE = "run.json", "checkpoint.log", "plot.png", "failed-case.json"


def as_folder(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"Give the path of a folder, not {given!r:.60}.")
    return Path(os.path.expanduser(given))


def read_info(folder: Path) -> dict[str, Any]:
    """`run.json`. It has the key "tables" once the tables are whole."""
    return read_versioned(folder / INFO, FORMAT, "description of a run")


def write_info(folder: Path, info: Mapping[str, Any]) -> None:
    write_text(folder / INFO, json.dumps({"format": FORMAT, **info}, indent=1) + "\n")


def held(folder: Path) -> dict[str, Any] | None:
    """What a folder that we may write to holds, or None if nothing. Any other is refused."""
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose a folder.") from None
    if INFO in names:
        return read_info(folder)
    if names:
        raise InputError(
            f"{folder} is not empty (it holds {names[0]}), and is not the folder of a run. "
            "Choose a new or an empty folder."
        )
    return None


def is_finished(info: Mapping[str, Any]) -> bool:
    return "tables" in info and bool(info.get("complete"))


def differences(info: Mapping[str, Any], identity: Mapping[str, Any]) -> list[str]:
    """In what a stored run is not this one, in words."""
    words = []
    for key, value in identity.items():
        if info.get(key) == value:
            continue
        if key.endswith("_fingerprint"):
            words.append(f"another {key.removesuffix('_fingerprint')}")
        elif isinstance(value, dict) and isinstance(info.get(key), dict):
            words += differences(info[key], value)
        else:
            words.append(f"{key} {info.get(key)!r}, not {value!r}")
    return list(dict.fromkeys(words))


@contextmanager
def claim(folder: Path) -> Iterator[dict[str, Any] | None]:
    """Be the only writer to a folder, and yield what it holds. A killed process lets go."""
    from filelock import FileLock, Timeout

    held(folder)  # so that not even the lock is put in a folder that is not ours
    lock, is_new = FileLock(folder / ".lock", timeout=0), not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise WriteError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder that you can write to."
        ) from None
    try:
        yield held(folder)
    finally:
        with suppress(OSError):  # Windows cannot remove an open file, and does so on release
            os.unlink(lock.lock_file)
            if is_new:
                folder.rmdir()  # only if nothing was written
        lock.release()
