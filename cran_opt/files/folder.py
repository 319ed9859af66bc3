"""Read the JSON file in which cran-opt says what one of its folders holds."""

import json
import os
import re
from pathlib import Path
from typing import Any

from cran_opt.files.text import PathLike, read_text
from formulations.errors import InputError

_MAX_BYTES = 256 * 2**20


def read_versioned(path: Path, known: str, what: str) -> dict[str, Any]:
    """An object whose "format" is `known`, such as "cran-opt-run/1". A newer one is refused."""
    try:
        content = json.loads(read_text(path, _MAX_BYTES, what))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not cran-opt's: {error}. "
            "Restore it, or choose another folder."
        ) from None
    given = str(content.get("format")) if isinstance(content, dict) else ""
    if given == known:
        return content
    if re.fullmatch(rf"{known.partition('/')[0]}/\d+", given):
        raise InputError(
            f"{path} has the format {given}, newer than this version reads ({known}). "
            "Upgrade cran-opt."
        )
    raise InputError(f"{path} was not written by cran-opt. Choose another folder.")


def as_folder(given: PathLike) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise InputError(f"Give the path of a folder, not {given!r:.60}.")
    return Path(os.path.expanduser(given))
