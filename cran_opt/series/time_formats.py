"""The ways in which dates and times are written. Patterns match shapes, so 0 is any digit."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cran_opt.series.cell_shapes import Shapes
from formulations.arrays import Bools, Ints

DAY = 86400
ABSENT = -(10**6)

# How months start in English, German, French, Spanish, Italian, Dutch and the Nordic languages.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|f[eé]v",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "ma[yijg]|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "sep|set",
    "o[ckt]t",
    "nov",
    "d[eé][czs]|dic",
)
_LABELS_BY_HOURS = {
    -8: "pst",
    -7: "mst pdt",
    -6: "mdt",
    -5: "est cdt",
    -4: "edt",
    0: "z utc gmt wet",
    1: "cet mez bst west",
    2: "cest mesz eet",
    3: "eest",
    9: "jst",
    10: "aest",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_LABEL_HOURS = {name: hours for hours, names in _LABELS_BY_HOURS.items() for name in names.split()}
# CST and IST each name several zones. The others mark a repeated hour, or mean "o'clock".
_OTHER_LABELS = ["cst", "ist", "dst", "a", "b", r"\*", "h", "uhr"]
# A pair of labels names a clock that keeps summer time.
PAIRS = {"cet/cest": "CET", "mez/mesz": "CET", "eet/eest": "EET", "wet/west": "WET"}
PAIRS |= {"gmt/bst": "Europe/London", "aest/aedt": "Australia/Sydney"}
PAIRS |= {f"{z}st/{z}dt": f"{z.upper()}ST{hours}{z.upper()}DT" for hours, z in enumerate("ecmp", 5)}
_ZONE = ("label", "sign", "offset_hour", "offset_minute")

_WEEKDAY = r"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|di|mi|do|fr|sa|so)\.?,?\s+)?"
_NAME = rf"(?P<name>(?:{'|'.join(_MONTHS)})[^\W\d_]{{0,7}})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>0000|00(?![:.]0|\s*[ap]m))"
_DATES = (
    r"(?P<year>0000)[-/.年]\s?(?P<month>00?)[-/.月]\s?(?P<day>00?)(?!0)[日.]?",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)",
    rf"(?P<day>00?)(?P<open>[-/.])\s?(?P<month>00?)(?P=open)\s?{_YEAR}(?!0)\.?",
    r"(?P<day>00?)(?P<open>[-/.])(?P<month>00?)\.?(?=\s+00?:)",
    rf"{_DAY}\.?[-/ ]?{_NAME}(?:[-/ ,]*{_YEAR})?(?!0)",
    rf"{_NAME}[-/ ]+{_DAY}(?:[-/ ,]+{_YEAR})?(?!0)",
    rf"(?P<year>0000)[-/ ]{_NAME}[-/ ]{_DAY}(?!0)",
)
_CLOCK = (
    r"(?P<hour>00?)(?:[:.h]?(?P<minute>00)(?:[:.]?(?P<second>00)(?:[.,](?P<tenths>0)0*)?)?)?"
    r"(?:\s*(?P<half>[ap])\.?m\.?)?"
    rf"\s*\(?(?P<label>{'|'.join([*PAIRS, *_LABEL_HOURS, *_OTHER_LABELS])})?"
    r"(?:\s?(?P<sign>[-+−])(?P<offset_hour>00?)(?::?(?P<offset_minute>00))?)?\)?"
    r"(?:\[[\w/+-]+\])?"
)
_JOIN = r"\s*(?:[t_,:-]|at|kl\.?)?\s*"
_PATTERNS = [
    *(re.compile(rf"{_WEEKDAY}{date}(?:{_JOIN}{_CLOCK})?", re.IGNORECASE) for date in _DATES),
    re.compile(_CLOCK, re.IGNORECASE),
]


@dataclass(frozen=True)
class Layout:
    """Where a shape holds its digits, in bytes, and the words among them."""

    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    words: dict[str, str] = field(default_factory=dict)
    is_range: bool = False

    @property
    def has_date(self) -> bool:
        return "day" in self.spans


@lru_cache(maxsize=4096)
def layout(shape: str) -> Layout | None:
    """The layout of a date, a time of day or both. Of a range, that of its start.

    A zone that is written once, after a range's end, is the start's too.
    """
    if len(shape) > 100 or "0" not in shape:
        return None
    middle = len(shape) // 2
    halves = re.split(r"\s+(?:-|to|bis)\s+|\s*[–—]\s*", shape)
    if re.fullmatch(r"00?(:00)?-00?(:00)?", shape):
        halves = shape.split("-")
    elif shape[middle] in "-/" and shape[:middle] == shape[middle + 1 :]:
        halves = [shape[:middle]] * 2
    if len(halves) == 2:
        start, end = map(_single, halves)
        # "2024-01-31 - 13:00" is a date and a time, not a range.
        if start and end and ("hour" in start.spans or end.has_date):
            zone = () if start.words.keys() & _ZONE else _ZONE
            shift = len(shape.encode()) - len(halves[1].encode())
            spans = {
                key: (a + shift, b + shift) for key, (a, b) in end.spans.items() if key in zone
            }
            words = {key: word for key, word in end.words.items() if key in zone}
            return Layout(start.spans | spans, start.words | words, is_range=True)
    return _single(shape)


def _single(shape: str) -> Layout | None:
    match = next(filter(None, (pattern.fullmatch(shape) for pattern in _PATTERNS)), None)
    if not match:
        return None
    found = Layout()
    for name, text in match.groupdict().items():
        if text and text[0] == "0":
            start = len(shape[: match.start(name)].encode())
            found.spans[name] = (start, start + len(text))
        elif text:
            found.words[name] = text.casefold()
    return found


@dataclass(frozen=True)
class Times:
    """The fields of a column of times. Those that a cell leaves out are `ABSENT`."""

    year: Ints
    month: Ints
    day: Ints
    is_open: Bools  # such as 01/02/24, here taken day first: the order is still to be settled
    clock: Ints  # seconds after midnight; -1 if no clock shows that
    offset: Ints  # seconds east of Greenwich
    is_range: bool = False
    is_dotted: bool = False


def parse_times(shapes: Shapes, count: int) -> Times:
    """The fields of `count` cells, all of which have a layout."""
    year, month, day, clock, offset = np.full((5, count), ABSENT)
    is_open = np.zeros(count, bool)
    layouts = [layout(shape) or Layout() for shape in shapes.distinct]
    labels = dict(_LABEL_HOURS)
    if any(found.words.get("label") == "cdt" for found in layouts):
        labels["cst"] = -6
    for found, (_, group) in zip(layouts, shapes.groups(), strict=True):
        digits = {name: shapes.digits(group, span) for name, span in found.spans.items()}
        rows = slice(None) if len(layouts) == 1 else group
        if found.has_date:
            year[rows], day[rows] = digits.get("year", ABSENT), digits["day"]
            month[rows] = digits["month"] if "month" in digits else month_of(found.words["name"])
            is_open[rows] = "open" in found.words
        if "hour" in digits:
            clock[rows] = _clock(digits, found.words.get("half"))
        if "sign" in found.words:
            seconds = 3600 * digits["offset_hour"] + 60 * digits.get("offset_minute", 0)
            offset[rows] = seconds if found.words["sign"] == "+" else -seconds
        elif found.words.get("label") in labels:
            offset[rows] = 3600 * labels[found.words["label"]]
    is_range = any(found.is_range for found in layouts)
    if _offsets_are_ends(clock, offset):
        offset[:], is_range = ABSENT, True
    is_dotted = all(found.words.get("open", ".") == "." for found in layouts)
    return Times(year, month, day, is_open, clock, offset, is_range, is_dotted)


def month_of(name: str) -> int:
    """The number of a month from its name, or 0."""
    starts = (re.match(start, name, re.IGNORECASE) for start in _MONTHS)
    return next((number for number, found in enumerate(starts, 1) if found), 0)


def _clock(digits: dict[str, Ints], half: str | None) -> Ints:
    hour, minute, second, tenths = (
        np.asarray(digits.get(name, 0)) for name in ("hour", "minute", "second", "tenths")
    )
    valid = (hour <= (12 if half else 25)) & (minute < 60) & (second < 60)
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    second = np.where(tenths >= 5, second + 1, second)
    return np.where(valid, 3600 * hour + 60 * minute + second, -1)


def _offsets_are_ends(clock: Ints, offset: Ints) -> bool:
    """Whether "13:00-14:00" is a range: an offset from UTC does not move with the clock."""
    if not ABSENT < offset.min() < offset.max() <= 0:
        return False
    lengths = (-offset - clock) % DAY
    return bool(np.mean(lengths == np.median(lengths)) > 0.8)
