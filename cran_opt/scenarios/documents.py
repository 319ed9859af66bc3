"""Scenario files as nested dictionaries, before any key is checked."""

import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from cran_opt.files.text import PathLike, existing_file, read_text
from cran_opt.scenarios.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_RESOLVED_BYTES
from formulations.errors import InputError, suggest

Document = dict[str, Any]
Change = tuple[tuple[str, ...], Any]
"""A key by its parts, and its value. None takes the key away."""

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}
RESOLVED = "# Written by cran-opt, with bases merged and defaults filled in."

_STRING_OR_COMMENT = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?""")
# What comes along when a scenario is copied from a web page: odd spaces, and a code fence.
_PASTED = re.compile(rf"({_STRING_OR_COMMENT.pattern})|[\xa0\u202f\u200b]|^```.*", re.MULTILINE)
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[^.,=\n]*+){{{MAX_NESTING}}}")
_TOML_ADVICE = (
    "In TOML, text goes in straight quotes, a number has a decimal point and no unit, true and "
    "false are in lower case, a comment starts with #, a path uses /, and a key is given once."
)


def value_at(document: Any, parts: tuple[str, ...]) -> Any:
    """The value of a key, given by its parts, or None."""
    for part in parts:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def locate(source: PathLike, folder: Path = Path()) -> Path:
    """The file of a built-in name, or else of a path from `folder`."""
    if isinstance(source, str) and source.strip().lower() in BUILT_IN:
        return BUILT_IN[source.strip().lower()]
    path = Path(path_from_folder(str(source), folder))
    if re.fullmatch(r"[\w -]{0,80}", str(source)) and not path.is_file():
        raise InputError(
            f"There is no built-in scenario or file named {str(source)!r}. "
            f"{suggest(str(source), BUILT_IN)} A file needs its whole name, with .toml."
        )
    return path


def path_from_folder(path: str, folder: Path) -> str:
    """A path from `folder`. One that is absolute on any system stays as it is."""
    if re.match(r"[/\\~]|[A-Za-z]:[/\\]", path):
        return path
    joined = folder / path.replace("\\", "/")
    return str(joined.resolve() if ".." in joined.parts else joined)


def read_document(path: Path) -> Document:
    """A TOML file's contents."""
    text = read_text(path, _size_limit(path), "scenario file")
    try:
        return parse_toml(_PASTED.sub(lambda match: match[1] or " ", text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _size_limit(path: Path) -> int:
    file = existing_file(path, sys.maxsize, "scenario file")
    if file.stat().st_size > MAX_FILE_BYTES:
        with file.open("rb") as stream:
            if RESOLVED.encode() in stream.readline(200):
                return MAX_RESOLVED_BYTES
    return MAX_FILE_BYTES


def parse_toml(text: str) -> Document:
    """TOML within the limit on nesting. An error quotes its line."""
    too_deep = InputError(f"Tables and lists are nested more than {MAX_NESTING} deep.")
    # tomllib takes quadratic time and memory over the parts of one dotted key.
    if _LONG_DOTTED_KEY.search(_STRING_OR_COMMENT.sub("", text)):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
        raise InputError(
            f"{line.strip()!r:.100} is not valid TOML: {error}. {_TOML_ADVICE}"
        ) from None
    if _too_nested(document):
        raise too_deep
    return document


def _too_nested(value: Any, allowed: int = MAX_NESTING) -> bool:
    """Whether tables and lists go deeper than `allowed`."""
    if not isinstance(value, dict | list):
        return False
    entries = value.values() if isinstance(value, dict) else value
    return allowed == 0 or any(_too_nested(entry, allowed - 1) for entry in entries)


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """`KEY=VALUE`, with the value as in TOML. A shell drops quotes, so a bare word is text."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not (key and equals and value):
        raise InputError(f"{assignment!r:.80} must be KEY=VALUE, such as learning.slots=10.")
    try:
        document = parse_toml(f"value = {value}")
    except InputError:
        if value[0] not in "[{\"'":
            return key, value
        document = {}
    if len(document) != 1:
        raise InputError(f"The value in {assignment!r:.100} is not valid TOML. {_TOML_ADVICE}")
    return key, document["value"]
