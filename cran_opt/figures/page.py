"""A sheet as files, and as a section of the folder's README."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cran_opt.figures.catalogue import ENTRIES, Entry
from cran_opt.figures.sheets.sheet import Sheet

_INTRODUCTION = """\
# Results

`cran-opt figures` wrote this page, and computed every number on it.

These are reconstructions of experiments like those of Wan Ariffin et al., Sensors 21(7), 2308,
2021. We have not seen that paper's equations, parameters or figures, and nothing here is claimed
to match its numbers. `cmab` is its algorithm, and `forecast` is ours. `best-fixed` and
`clairvoyant` use hindsight. Ranges are 95% intervals, unless a heading says otherwise."""

# With no dates in them, the same data gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"dpi": 200},
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
}


def files(entry: Entry, sheet: Sheet) -> dict[str, bytes]:
    made = {f"{entry.name}.csv": _csv(sheet.data)}
    for suffix, options in _SAVING.items():
        if sheet.figure is not None:
            sheet.figure.savefig(file := io.BytesIO(), format=suffix, **options)
            made[f"{entry.name}.{suffix}"] = file.getvalue()
    return made


def section(entry: Entry, sheet: Sheet, quick: bool) -> str:
    links = ", ".join(f"[{file[-3:].upper()}]({file})" for file in entry.files)
    status = "A reconstruction" + ", drawn with `--quick` from too few runs to cite" * quick
    parts = [
        _heading(entry),
        sheet.table or f"![{entry.title}]({entry.name}.png)",
        "\n".join(f"- {finding}" for finding in sheet.findings),
        f"{sheet.caption} {status}. {links}",
    ]
    return "\n\n".join(parts)


def skipped(entry: Entry, reason: str) -> str:
    return f"{_heading(entry)}\n\nSkipped: {reason}."


def readme(sections: Mapping[str, str]) -> bytes:
    known = [sections[entry.name] for entry in ENTRIES if entry.name in sections]
    return ("\n\n".join([_INTRODUCTION, *known]) + "\n").encode()


def _heading(entry: Entry) -> str:
    return f"## Figure {entry.number}. {entry.title}" if entry.number else f"## {entry.title}"


def _csv(data: pd.DataFrame) -> bytes:
    """A user's text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = data.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, float_format="%.5g", lineterminator="\n").encode()
