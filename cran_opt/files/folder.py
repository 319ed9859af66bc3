"""The folders that we write: the version of what they hold, and one writer at a time."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cran_opt.files.atomic import WriteError, write_text
from cran_opt.files.lock import locked
from cran_opt.files.ownership import check_folder
from cran_opt.files.text import PathLike, read_bytes
from formulations.errors import InputError

Document = dict[str, Any]

_MAX_BYTES = 256 * 2**20
_LOCK = ".cran-opt-lock"


@dataclass(frozen=True)
class Format:
    """A stored format, such as `cran-opt-run/1`.

    `upgrades[0]` turns a document of version 1 into one of version 2, and so on. So the current
    version is one more than the number of upgrades.
    """

    name: str
    upgrades: tuple[Callable[[Document], Document], ...] = ()

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def __str__(self) -> str:
        return f"cran-opt-{self.name}/{self.version}"

    def upgraded(self, document: Document, stated: Any) -> Document:
        """Bring a document of the `stated` format up to the current version."""
        found = re.fullmatch(
            rf"cran-opt-{self.name}/0*([1-9]\d{{0,8}})", str(stated).strip().lower()
        )
        if not found:
            raise InputError(f'Its format is {stated!r:.60}, but a {self.name} file has "{self}".')
        stated_version = int(found[1])
        if stated_version > self.version:
            raise InputError(
                f"Its format, {stated}, is newer than this version reads ({self}). "
                "Upgrade cran-opt."
            )
        for upgrade in self.upgrades[stated_version - 1 :]:
            document = upgrade(document)
        return document

    def read(self, path: Path) -> Document:
        """Read what `write` wrote, in this release or an earlier one."""
        try:
            content = json.loads(read_bytes(path, _MAX_BYTES, f"{self.name} file"))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged, or is not cran-opt's: {error}. "
                "Restore it, or choose another folder."
            ) from None
        stated = content.pop("format", "") if isinstance(content, dict) else ""
        if not str(stated).startswith(f"cran-opt-{self.name}/"):
            raise InputError(f"{path} was not written by cran-opt. Choose another folder.")
        try:
            return self.upgraded(content, stated)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def write(self, path: Path, content: Mapping[str, Any], **options: Any) -> None:
        """Write a JSON object that states its format. `options` are those of `json.dumps`."""
        write_text(path, json.dumps({"format": str(self), **content}, indent=1, **options) + "\n")


def as_folder(given: PathLike) -> Path:
    """Turn what a user gave into a path, with `~` expanded."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"Give the path of a folder, not {given!r:.60}.")
    return Path(os.path.expanduser(given))


@contextmanager
def claim(folder: Path, marker: str, writer: str) -> Iterator[None]:
    """Be the only writer to a folder that is new, or is ours because it holds the file `marker`.

    `writer` is a word for the message, such as "run" or "sweep".
    """
    check_folder(folder, marker)  # so that not even the lock is put in a folder of others
    with ExitStack() as stack:
        if not folder.exists():
            stack.callback(_remove_if_empty, folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder / _LOCK))
        except TimeoutError:
            raise InputError(
                f"Another {writer} is writing to {folder}. Wait for it, or choose another folder. "
                f"If it was killed, on a file system with no locks, delete {folder / _LOCK}."
            ) from None
        except OSError as error:
            raise WriteError(
                f"Cannot write to {folder}: {error.strerror}. "
                "Choose a folder that you can write to."
            ) from None
        yield


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
