"""The README and its folder.

`figures.json` has each section, the options that it was drawn with, and a digest of each file.
"""

import hashlib
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cran_opt.files.atomic import replacing
from cran_opt.files.folder import Format
from cran_opt.files.markup import csv_text
from cran_opt.files.ownership import require_replaceable
from cran_opt.files.text import read_bytes
from cran_opt.studies.common.captions import PageSection
from cran_opt.studies.contents import ENTRIES, Entry
from formulations.errors import InputError

_INTRODUCTION = """\
# Results

These experiments are our reconstruction of those in Wan Ariffin et al., Sensors 21(7), 2308, 2021.
We have not seen that paper's equations, parameters or figures, and claim to match none of its
numbers. `cran-opt figures` drew this page and computed every number on it.

Each radio site, or RRH, buys power ahead of time for each time slot, and a *policy* decides how
much. Online CMAB (`cmab`) is the paper's policy, a combinatorial multi-armed bandit. The ascending
and descending searches, Forecast and Planner are ours, and Recent needs is the obvious baseline.
CUCB and Thompson sampling are two standard bandits. The best fixed purchase and the clairvoyant
see the future, so they are yardsticks and not rivals.

All policies meet the same random draws, which a *seed* sets. A *frame* is one draw of the radio
channels. The costs in a figure are all on the same frames, those that all its runs served, and the
note under it gives the share that this leaves out. Savings are net of the change in stored energy.
The note also says how the *links* were chosen, which are the RRHs that serve each terminal.

Bands, bars and brackets are 95% intervals, over seeds unless a note says otherwise. A percentage
is a ratio of means, with Fieller's interval. In a CSV, an estimate is `mean`, `low` and `high`, and
a row with no slot or hour is for the whole run."""

_WHAT_IS_OURS = (
    "Online CMAB follows the paper's algorithms. The problem that it solves, its rewards, the "
    "scenario and the baselines are ours, so these are not the paper's numbers."
)

# With no dates in them, the same data gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200},
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
}


def files(entry: Entry, section: PageSection) -> dict[str, bytes]:
    made = {f"{entry.name}.csv": csv_text(section.data, "%.5g").encode()}
    for suffix, options in _SAVING.items():
        if section.figure is not None:
            section.figure.savefig(file := io.BytesIO(), format=suffix, **options)
            made[f"{entry.name}.{suffix}"] = file.getvalue()
    return made


def markdown(entry: Entry, section: PageSection, quick: bool) -> str:
    links = ", ".join(f"[{file[-3:].upper()}]({file})" for file in entry.files)
    warning = " Drawn with `--quick`, from too few runs to cite." if quick else ""
    parts = [
        _heading(entry),
        f"![{entry.title}]({entry.name}.png)" if entry.number else "",
        section.table,
        f"**{section.conclusion}** {section.caption}",
        _WHAT_IS_OURS if entry.in_paper_set else "",
        f"<sub>{section.setting}{warning} {links}</sub>",
    ]
    return "\n\n".join(filter(None, parts))


def skipped(entry: Entry, reason: str) -> str:
    return f"{_heading(entry)}\n\nSkipped: {reason}."


def readme(sections: Mapping[str, str]) -> bytes:
    known = [sections[entry.name] for entry in ENTRIES if entry.name in sections]
    return ("\n\n".join([_INTRODUCTION, *known]) + "\n").encode()


def _heading(entry: Entry) -> str:
    return f"## {entry.title}"


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not say with which options a figure was drawn."""
    return record | {"options": {}}


Options = Mapping[str, str]
"""Those of the command that change a figure and are not at their defaults, each with its value."""

FORMAT = Format("figures", (_from_version_1,))
RECORD, PAGE, RUNS = "figures.json", "README.md", "runs"
_MAX_BYTES = 2**28


class Folder:
    """It replaces a file only if that is, to the byte, one that it wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Choose a folder for the figures.")
        self.sections, self.options, self._digests = _read(path / RECORD)

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of these files is there, and is not ours."""
        for name in names:
            fault = "is not a file that `cran-opt figures` wrote"
            if name in self._digests:
                fault = "was changed since `cran-opt figures` wrote it"
            remedy = "choose another folder with --out"
            require_replaceable(self.path / name, self._is_ours, fault, remedy)

    def check_options(self, entry: Entry, options: Options) -> None:
        """Refuse if the folder has this figure, drawn with other options."""
        held = self.options.get(entry.name)
        if held == options or not any((self.path / file).exists() for file in entry.files):
            return
        how = "by an earlier release, which did not note its options"
        if held is not None:
            how = f"with {_in_words(held)}, not with {_in_words(options)}"
        raise InputError(
            f"{self.path / entry.files[0]} was drawn {how}, so it is not replaced. "
            f"Choose another folder with --out, or give --out {self.path} to replace it."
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
        record = {"sections": self.sections, "options": self.options, "files": self._digests}
        FORMAT.write(self.path / RECORD, record, sort_keys=True, ensure_ascii=False)


def _in_words(options: Options) -> str:
    typed = [f"{option} {value}".strip() for option, value in options.items()]
    return " ".join(typed) or "the default options"


def _digest(content: bytes) -> str:
    """Git may change a text file's line ends, and it is still ours."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _read(path: Path) -> tuple[dict[str, str], dict[str, Options], dict[str, list[str]]]:
    if not os.path.lexists(path):
        return {}, {}, {}
    record = FORMAT.read(path)
    try:
        sections = {name: str(section) for name, section in record["sections"].items()}
        options: dict[str, Options] = {name: dict(each) for name, each in record["options"].items()}
        return sections, options, {name: list(digests) for name, digests in record["files"].items()}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is damaged. Restore it, or choose another folder.") from None
