"""Write files so that a crash or a full disk never leaves half of one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cran_opt.files.lock import locked
from formulations.errors import InputError

_LOCK_SUFFIX = ".writer-lock"
_PARTIAL = re.compile(r"(?P<stem>\.partial-[0-9a-f]{12})(\.[^.]+)?")


class WriteError(InputError):
    """A file could not be written. What was stored before is unharmed."""


@contextmanager
def replacing(path: Path, claimed: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to, which becomes `path` once it is complete.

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
                stack.enter_context(locked(path.with_name(name + _LOCK_SUFFIX), wait_s=10))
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
    """Remove the partial files of writers that were killed.

    Such a writer leaves a lock file that no one holds, while a live writer holds its lock.
    """
    try:
        names = os.listdir(folder)
    except PermissionError:  # a folder may take files without listing them
        return
    for name in names:
        partial = _PARTIAL.fullmatch(name)
        if partial is None:
            continue
        lock_name = partial["stem"] + _LOCK_SUFFIX
        if lock_name in names:
            with suppress(OSError), locked(folder / lock_name):
                (folder / name).unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
