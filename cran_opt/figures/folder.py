"""The output folder. `figures.json` has each section of its page, and a digest of each file."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from cran_opt.files.atomic import replacing, write_text
from cran_opt.files.text import read_bytes
from cran_opt.files.versioned import read_versioned
from formulations.errors import InputError

FORMAT = "cran-opt-figures/1"
RECORD, PAGE, RUNS = "figures.json", "README.md", "runs"
_MAX_BYTES = 2**28


class Folder:
    """It replaces a file only if that is, to the byte, one that it wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Choose a folder for the figures.")
        self.sections, self._digests = _read(path / RECORD)

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of these files is there, and is not ours."""
        for name in names:
            path = self.path / name
            if os.path.lexists(path) and not self._is_ours(path):
                how = "was changed since" if name in self._digests else "is not a file that"
                raise InputError(
                    f"{path} {how} `cran-opt figures` wrote{' it' * (name in self._digests)}, so "
                    "it is not replaced. Move or delete it, or choose another folder with --out."
                )

    def write(self, files: Mapping[str, bytes]) -> None:
        """Until all are written, the record owns both versions, so a crash blocks nothing."""
        self.check(files)
        new = {name: [_digest(content)] for name, content in files.items()}
        self._record({name: self._digests.get(name, []) + new[name] for name in files})
        for name, content in files.items():
            with replacing(self.path / name) as temporary:
                temporary.write_bytes(content)
        self._record(new)

    def _is_ours(self, path: Path) -> bool:
        digests = self._digests.get(path.name, [])
        is_known = bool(digests) and path.is_file()
        return is_known and _digest(read_bytes(path, _MAX_BYTES, "figure")) in digests

    def _record(self, digests: Mapping[str, list[str]]) -> None:
        self._digests.update(digests)
        record = {"format": FORMAT, "sections": self.sections, "files": self._digests}
        text = json.dumps(record, indent=1, sort_keys=True, ensure_ascii=False)
        write_text(self.path / RECORD, text + "\n")


def _digest(content: bytes) -> str:
    """Git may change a text file's line ends, and it is still ours."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _read(path: Path) -> tuple[dict[str, str], dict[str, list[str]]]:
    if not os.path.lexists(path):
        return {}, {}
    record = read_versioned(path, FORMAT, "record of figures")
    try:
        sections = {name: str(section) for name, section in record["sections"].items()}
        return sections, {name: list(digests) for name, digests in record["files"].items()}
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged. Restore it, or choose another folder.") from None
