"""Write files so that a crash or a full disk never leaves half of one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from formulations.errors import InputError

_LOCK = ".writer-lock"
_PARTIAL = re.compile(r"(\.partial-[0-9a-f]{12})(\.[^.]+)?")


class WriteError(InputError):
    """A file could not be written. What was stored before is unharmed."""


@contextmanager
def replacing(path: Path, claimed: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to, which becomes `path` once it is whole.

    The temporary name starts with a dot, so Parquet readers pass over one that a crash left. The
    next write to the folder removes that. A caller that has `claimed` the folder does so itself,
    which saves listing a large folder for every file.
    """
    name = f".partial-{uuid.uuid4().hex[:12]}"
    temporary = path.with_name(name + path.suffix)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            if not claimed:
                _remove_abandoned(path.parent)
                lock = path.with_name(name + _LOCK)
                try:
                    stack.enter_context(_locked(lock, wait_s=10))
                except (OSError, NotImplementedError):
                    # The file system has no locks, so nothing will take this write for abandoned.
                    lock.unlink(missing_ok=True)
            stack.callback(temporary.unlink, missing_ok=True)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space, or choose a folder that you can write to."
        ) from None


def _remove_abandoned(folder: Path) -> None:
    """Remove the partial files of writers that were killed. A live writer holds its file's lock."""
    with suppress(PermissionError):  # a folder may take files without listing them
        for found in filter(None, map(_PARTIAL.fullmatch, os.listdir(folder))):
            with (
                suppress(OSError, NotImplementedError),
                _locked(folder / (found[1] + _LOCK), wait_s=0),
            ):
                (folder / found[0]).unlink(missing_ok=True)


@contextmanager
def _locked(path: Path, wait_s: float) -> Iterator[None]:
    """Hold a lock, which the system lets go if this process is killed, and remove its file."""
    from filelock import FileLock

    with FileLock(path, wait_s):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file, and does so on release
                path.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
