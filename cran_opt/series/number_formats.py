"""The ways in which numbers are written. Patterns match shapes, so 0 is any digit."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cran_opt.series.cell_shapes import Shapes
from cran_opt.series.unit_formats import as_unit
from formulations.arrays import Floats

_MISSING = re.compile(
    r"[-–—.?*]*|n/?[ae]|n\.[ad]\.?|nan|nat|null|none|missing|<na>|\\n|#n/a|#nv|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_SPACES = "[ \u00a0\u202f\u2009'’]"
_NUMBER = re.compile(
    r"'?(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<before>[$€£])?\s?(?P<late_sign>[-−(])?"
    rf"(?P<body>[.,]?0(?:[0.,]|{_SPACES}0)*)(?P<exponent>[eE][-+]?0+)?"
    r"(?P<last_sign>-)?\s?(?P<after>[^0()]+(?:/m0|(?<=CO)0[^0()]+)?)?(?P<close>\))?"
)
_BODIES = {
    mark: re.compile(rf"(?:0*|0{{1,3}}(?:(?:[{other}]|{_SPACES})000)+)(?:[{mark}]0*)?")
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Spelling:
    """What a number's shape shows."""

    marks: str  # the decimal marks under which it is a number
    has_mark: bool
    is_negative: bool
    unit: str | None
    is_plain: bool  # nothing but a minus, digits, one mark and an exponent


def is_missing(shape: str) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return bool(_MISSING.fullmatch(shape))


@lru_cache(maxsize=4096)
def spelling(shape: str) -> Spelling | None:
    """How a number is written, or None if it is not one."""
    match = _NUMBER.fullmatch(shape) if len(shape) < 400 else None
    if not match:
        return None
    marks = "".join(mark for mark, body in _BODIES.items() if body.fullmatch(match["body"]))
    if match["exponent"] and len(marks) == 2:  # 1.234e5 has no thousands
        marks = "".join(mark for mark in marks if mark in match["body"]) or marks
    signs = "".join(match[name] or "" for name in ("open", "sign", "late_sign", "last_sign"))
    written = match["after"] or match["before"]
    unit = as_unit(written.replace("0", "2")) if written else None
    if not marks or len(signs) > 1 or (signs == "(") != bool(match["close"]):
        return None
    if written and not unit:
        return None
    is_plain = bool(re.fullmatch(r"-?0+([.,]0+)?([eE][-+]?0+)?", shape))
    has_mark = "." in match["body"] or "," in match["body"]
    return Spelling(marks, has_mark, signs not in ("", "+"), unit, is_plain)


def marks_shown(cells: pa.StringArray, shapes: Shapes) -> dict[str, int]:
    """Each decimal mark that some cell needs, with the first such cell. 1,234 needs neither."""
    shown = {}
    for mark in ".,":
        needs = shapes.mask(lambda shape, mark=mark: _marks(shape) == mark)  # type: ignore[misc]
        if not needs.any() and any(mark in shape for shape in shapes.distinct):
            # No one writes a thousands mark after a lone zero.
            lone_zero = pc.match_substring_regex(cells, rf"^\D*0[{mark}]\d")
            needs = np.asarray(lone_zero) & shapes.mask(spelling)
        if needs.any():
            shown[mark] = int(needs.argmax())
    return shown


def _marks(shape: str) -> str:
    found = spelling(shape)
    return found.marks if found else ""


def to_floats(cells: pa.StringArray, shapes: Shapes, mark: str) -> Floats:
    """The cells as numbers with this decimal mark, and NaN for those that are not."""
    spellings = {shape: spelling(shape) for shape in shapes.distinct if mark in _marks(shape)}
    other = "," if mark == "." else "."
    numeric = shapes.mask(spellings.get)
    text = cells if numeric.all() else cells.filter(numeric)
    is_plain = all(found and found.is_plain and other not in s for s, found in spellings.items())
    if not is_plain:
        text = pc.replace_substring_regex(text, rf"{_SPACES}|[{other}]", "")
        digits = rf"(?P<digits>[{mark}]?\d[\d{mark}]*(?:[eE][-+]?\d+)?)"
        text = pc.extract_regex(text, digits).field("digits")
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    # Arrow reads integers several times faster.
    kind = (
        pa.int64() if all(s.strip("0") == "" and len(s) < 16 for s in spellings) else pa.float64()
    )
    values = np.full(len(cells), np.nan)
    values[slice(None) if numeric.all() else numeric] = text.cast(kind).to_numpy()
    if not is_plain:
        values[shapes.mask(lambda s: (found := spellings.get(s)) and found.is_negative)] *= -1
    return values
