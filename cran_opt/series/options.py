"""The options of `read_series`, which `cran-opt series` and a scenario's `[series]` share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from formulations.errors import InputError, suggest

CHOICES = {
    "date_order": ("dmy", "mdy", "ymd"),
    "stamps": ("start", "middle", "end"),
    "decimal": (".", ","),
    "gaps": ("error", "interpolate", "previous", "zero"),
    "duplicates": ("error", "first", "last", "mean"),
}
FIRST_YEAR, LAST_YEAR = 1900, 2200


@dataclass(frozen=True, kw_only=True)
class SeriesOptions:
    """How to read one series. `None` leaves the matter to the file. Build one with `of`."""

    column: str | int | None = None
    time: tuple[str | int, ...] | None = None
    where: Mapping[str, tuple[str, ...]] | None = None
    timezone: str | None = None
    date_order: str | None = None
    year: int | None = None
    stamps: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    gaps: str = "error"
    duplicates: str = "error"
    unit: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "SeriesOptions":
        """Check options as people type them. `None` is the same as leaving one out."""
        checked: dict[str, Any] = {}
        for typed, value in given.items():
            name = str(typed).strip().lower().replace("-", "_")
            if name not in NAMES:
                raise InputError(f"A series has no option {typed!r}. {suggest(name, NAMES)}")
            if name in checked:
                raise InputError(f"The option {name} is given twice. Keep one.")
            if value is not None:
                checked[name] = _CHECKS.get(name, _choice if name in CHOICES else _text)(
                    name, value
                )
        return cls(**checked)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, as TOML values that `of` takes back."""
        return {
            field.name: _plain(getattr(self, field.name))
            for field in fields(self)
            if getattr(self, field.name) != field.default
        }


NAMES = tuple(field.name for field in fields(SeriesOptions))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else list(value)
    return value


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(name: str, value: Any) -> str:
    values = _listed(value)
    if len(values) != 1 or not isinstance(values[0], str | Real):
        raise InputError(f"{name} must be one name or number, not {value!r:.60}.")
    return str(values[0]).strip()


def _choice(name: str, value: Any) -> str:
    word = _text(name, value).lower()
    if word not in CHOICES[name]:
        choices = ", ".join(f'"{choice}"' for choice in CHOICES[name])
        raise InputError(f"{name} is {value!r:.60}, but must be one of {choices}.")
    return word


def _column(name: str, value: Any) -> str | int:
    text = _text(name, value)
    is_position = isinstance(_listed(value)[0], Integral) and text.isdigit()
    return int(text) if is_position else text


def _time(name: str, value: Any) -> tuple[str | int, ...]:
    if not _listed(value):
        raise InputError("time is an empty list. Name the column or columns that hold the time.")
    return tuple(_column(name, item) for item in _listed(value))


def _texts(name: str, value: Any) -> tuple[str, ...]:
    return tuple(_text(name, item) for item in _listed(value))


def _where(name: str, value: Any) -> dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {_text(name, key): _texts(f"where.{key}", item) for key, item in value.items()}
    filters: dict[str, tuple[str, ...]] = {}
    for item in _listed(value):
        if not isinstance(item, str) or "=" not in item:
            raise InputError(
                f"where is {item!r:.60}, but must pair a column with a value: "
                'where = { PriceArea = "DK1" }, or --where PriceArea=DK1.'
            )
        column, wanted = (part.strip().strip("\"'") for part in item.split("=", 1))
        filters[column] = (*filters.get(column, ()), wanted)
    return filters


def _year(name: str, value: Any) -> int:
    digits = re.fullmatch(r"([0-9]{4})(\.0*)?", _text(name, value))
    if not digits or not FIRST_YEAR <= int(digits[1]) <= LAST_YEAR:
        raise InputError(f"year is {value!r:.60}, but must be from {FIRST_YEAR} to {LAST_YEAR}.")
    return int(digits[1])


def _timezone(name: str, value: Any) -> str:
    # str() of a ZoneInfo or a datetime.timezone is its name.
    return str(value) if hasattr(value, "utcoffset") else _text(name, value)


def _encoding(name: str, value: Any) -> str:
    encoding = _text(name, value)
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"encoding {encoding!r:.60} is unknown. Use a name such as cp1250 or shift_jis."
        ) from None
    return encoding


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "column": _column,
    "time": _time,
    "where": _where,
    "timezone": _timezone,
    "year": _year,
    "missing": _texts,
    "encoding": _encoding,
}
