"""Kinds of value for pydantic, read as people type them: `"5"`, `5.0` and `[5]` are 5."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationError,
    model_validator,
)

from formulations.errors import suggest

T = TypeVar("T")

# The end of our message for each type of pydantic's errors.
_RULES = {
    "finite_number": "must be a finite number",
    "int_from_float": "must be an integer",
    "greater_than": "must be above {gt:g}",
    "greater_than_equal": "must be {ge:g} or more",
    "less_than": "must be below {lt:g}",
    "less_than_equal": "the limit is {le:,.10g}",
    "bool_parsing": "must be true or false",
    "tuple_type": "must be a list",
    "too_short": "must list {min_length} or more values",
    "too_long": "must list no more than {max_length} values",
}


def reason(error: ValueError) -> str:
    """What is wrong, starting with the dotted key where pydantic knows one."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    kind, value, context = first["type"], first["input"], first.get("ctx", {})
    parts = (part for part in first["loc"] if part not in ("<one>", "<list>"))
    key = "".join(f" (entry {p + 1})" if isinstance(p, int) else f".{p}" for p in parts)
    shown = repr(list(value) if isinstance(value, tuple) else value)
    shown = f"{value:.10g}" if isinstance(value, float) else f"{shown:.60}"
    if kind == "missing":
        message = "is missing. Add it."
    elif kind == "value_error":
        message = str(context["error"])
    elif kind == "literal_error":
        words = re.findall("'(.*?)'", context["expected"])
        choices, advice = '", "'.join(words), suggest(str(value), words)
        nearest = advice if advice.startswith("Did") else ""
        message = f'is {shown}, but must be one of "{choices}". {nearest}'
    elif kind in _RULES:
        message = f"is {shown}, but {_RULES[kind].format(**context)}."
    else:
        message = first["msg"]
    return f"{key.removeprefix('.')} {message}".strip()


def single(value: Any) -> Any:
    """The value itself, where it was written as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def formatted(name: Any) -> str:
    """A key in lower case with underscores, so that `Slot Minutes` is `slot_minutes`."""
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


def with_formatted_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table with each key `formatted`. It refuses a key that is then given twice."""
    entries: dict[str, Any] = {}
    for key, value in table.items():
        if formatted(key) in entries:
            raise ValueError(f"gives {formatted(key)!r} twice. Keep one.")
        entries[formatted(key)] = value
    return entries


def as_float(value: Any) -> float | None:
    """The number that a value stands for, if any."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value.replace("−", "-") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return None


def number(value: Any) -> float:
    """Reads a number."""
    found = as_float(single(value))
    if found is None:
        comma = isinstance(value, str) and "," in value
        advice = " Write it with a decimal point and no thousands mark." if comma else ""
        raise ValueError(f"is {value!r:.60}, but must be a number.{advice}")
    return found


def _integer(value: Any) -> float:
    # pydantic refuses a float beyond 64 bits without naming the limit.
    found = number(value)
    return int(found) if found.is_integer() else found


def text(value: Any) -> str:
    """Reads a string."""
    found = single(value)
    if not isinstance(found, str) or not found.strip():
        raise ValueError(f"is {value!r:.60}, but must be text in quotes.")
    return found.strip()


Finite = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(number)]
Integer = Annotated[int, BeforeValidator(_integer)]
Flag = Annotated[bool, BeforeValidator(lambda value: str(single(value)).strip())]
Text = Annotated[str, PlainValidator(text)]
Choice = Annotated[T, BeforeValidator(lambda word: formatted(text(word)).replace("_", "-"))]
# Strict, because pydantic would also take a set, which has no order.
Listed = Annotated[
    tuple[T, ...],
    Field(strict=True, fail_fast=True),
    BeforeValidator(lambda value: tuple(value) if isinstance(value, list) else value),
]
Pair = Annotated[Listed[T], Field(min_length=2, max_length=2)]
# One value for all, or a list with a value for each.
Each = Annotated[
    Annotated[T, Tag("<one>")] | Annotated[Listed[T], Tag("<list>")],
    Discriminator(lambda value: "<list>" if isinstance(value, list) else "<one>"),
    BeforeValidator(single),
]


class Keys(BaseModel):
    """A table with no unknown keys. `None` is the same as leaving a key out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def _keys(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def _advice(cls, key: str) -> str:
        return suggest(key, cls._keys())

    @classmethod
    def _converted(cls, table: dict[str, Any]) -> dict[str, Any]:
        return table

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> dict[str, Any]:
        if not isinstance(single(given), Mapping):
            keys = ", ".join(cls.model_fields)
            raise ValueError(f"is {given!r:.60}, but must be a table with keys from: {keys}.")
        table = {
            key: value
            for key, value in with_formatted_keys(single(given)).items()
            if value is not None
        }
        for key in table:
            if key not in cls._keys():
                raise ValueError(f"has no key {key!r:.60}. {cls._advice(key)}")
        return cls._converted(table)
