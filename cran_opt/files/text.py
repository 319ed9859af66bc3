"""Read users' files however they were saved, within a limit on size."""

import codecs
import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from formulations.errors import InputError

PathLike = str | os.PathLike[str]

_POINTER_BYTES = 1024  # a Git LFS pointer is smaller

# Text with no byte-order mark is in the first of these that can decode it. Latin-1 decodes any
# bytes, so the digits of a file survive even where its names are in an encoding not listed here.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def existing_file(path: PathLike, max_bytes: int, what: str) -> Path:
    """The path of a readable file within the limit. `what` is its kind, such as "case file"."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a {what}, not {path!r:.60}.")
    file = Path(os.path.expanduser(path))
    try:
        size = file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"The {what} {path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the {what} {path}: {error}. Check the path.") from None
    if file.is_dir():
        raise InputError(f"{path} is a folder. Give the path of a {what}.")
    if not os.access(file, os.R_OK):
        raise InputError(f"Cannot read the {what} {path}. Check its permissions.")
    require_size(size, max_bytes, path, what)
    if file.is_file() and size < _POINTER_BYTES:  # reading a pipe here would empty it
        with suppress(OSError):  # whoever reads the file reports this
            refuse_lfs_pointer(file.read_bytes(), path)
    return file


def refuse_lfs_pointer(data: bytes, path: PathLike) -> None:
    """Refuse the few lines that a clone holds in place of a file kept in Git LFS."""
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise InputError(
            f"{path} is a Git LFS pointer, not the file itself. Install Git LFS and run "
            "`git lfs pull` in its repository, or download the file from the repository's page."
        )


def require_size(size: int, max_bytes: int, path: PathLike, what: str) -> None:
    """Refuse contents that are over the limit."""
    if size > max_bytes:
        raise InputError(
            f"{path} is too large: the limit for a {what} is {max_bytes / 2**20:g} MiB. "
            "Check that it is the right file, or keep only the part that you need."
        )


def read_bytes(path: PathLike, max_bytes: int, what: str) -> bytes:
    """A file's contents."""
    file = existing_file(path, max_bytes, what)
    try:
        with file.open("rb") as stream:
            data = stream.read(max_bytes + 1)  # a pipe does not know its size beforehand
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    require_size(len(data), max_bytes, path, what)
    return data


def read_text(path: PathLike, max_bytes: int, what: str) -> str:
    """A file's text, with no byte-order mark and with `\\n` ending every line."""
    return decode(read_bytes(path, max_bytes, what), path, what)


def decode(data: bytes, path: PathLike, what: str, encoding: str | None = None) -> str:
    """Turn bytes into text with `\\n` ending every line.

    With no `encoding`, it may be UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark.
    """
    from bs4 import UnicodeDammit  # slow to import

    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):
        return ""  # the library would log that it could not decode an empty file
    if encoding is None:
        text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    else:
        try:
            text = data.decode(encoding)
        except ValueError:
            raise InputError(f"{path} is not {encoding} text. Save it as UTF-8.") from None
    text = text.lstrip("\ufeff").rstrip("\x1a\x00")  # old Windows tools mark the end of a file
    if "\x00" in text:
        line = text.count("\n", 0, text.index("\x00")) + 1
        raise InputError(
            f"{path} has a NUL character in line {line}, so it is not text, or is UTF-16 with no "
            f"byte-order mark. Check that it is the right {what}. Then save it as UTF-8, or "
            "remove the character."
        )
    if "\r" in text:
        # Python's csv module writes "\r\r\n" on Windows unless it is told not to.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text


def parse_json(text: str | bytes) -> Any:
    """Parse JSON in which no object repeats a key. Every number becomes a float.

    Bytes may be UTF-8, UTF-16 or UTF-32, which the `json` module tells apart by itself.
    """
    if not text.strip():
        raise InputError("The file is empty.")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=float)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not Unicode text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 20, 0) : error.pos + 20].strip()
        raise InputError(
            f"Line {error.lineno}, column {error.colno}, near {near!r}, is not valid JSON: "
            f"{error.msg}. JSON needs straight double quotes, and allows no comments and no "
            "comma before a closing bracket."
        ) from None
    except RecursionError:
        raise InputError("Its brackets are nested too deeply. Check the path.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"The key {key!r} is given twice. Keep one.")
    return table
