"""The kinds of value in a scenario, read as people type them: `"5"`, `5.0` and `[5]` are 5."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, model_validator

from cran_opt.scenarios.limits import MAX_NUMBER
from formulations.errors import suggest

Reader = Callable[[Any], Any]


def single(value: Any) -> Any:
    """The value itself, where it was written as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def spelt(name: Any) -> str:
    """A key as we spell it, whatever its letter case."""
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


def as_float(value: Any) -> float | None:
    """The number that a value stands for, if any."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value.replace("−", "-") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return None


def number(least: float = -MAX_NUMBER, most: float = MAX_NUMBER, *, above: bool = False) -> Reader:
    """Reads a finite number from `least` (or `above` it) to `most`."""

    def read(value: Any) -> float:
        found = as_float(single(value))
        if found is None:
            comma = isinstance(value, str) and "," in value
            advice = " Write it with a decimal point and no thousands mark." if comma else ""
            raise ValueError(f"is {value!r:.60}, but must be a number.{advice}")
        if not math.isfinite(found):
            raise ValueError(f"is {found}, but must be a finite number.")
        if found < least or (above and found == least):
            rule = f"above {least:g}" if above else f"{least:g} or more"
            raise ValueError(f"is {found:g}, but must be {rule}.")
        if above and found < 1 / MAX_NUMBER:
            raise ValueError(f"is {found:g}, but must be {1 / MAX_NUMBER:g} or more.")
        if found > most:
            raise ValueError(f"is {found:.10g}, but the limit is {most:,.10g}.")
        return found

    return read


def whole(least: int, most: int) -> Reader:
    """Reads a whole number."""

    def read(value: Any) -> int:
        found = number(least, most)(value)
        if found % 1:
            raise ValueError(f"is {found:g}, but must be a whole number.")
        return int(found)

    return read


def limit(value: Any) -> float:
    """Reads a capacity: 0 or more, and `inf` for none."""
    return math.inf if as_float(single(value)) == math.inf else number(0)(value)


def flag(value: Any) -> bool:
    """Reads true or false."""
    word = str(single(value)).strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError(f"is {value!r:.60}, but must be true or false.")
    return word in ("true", "yes", "1")


def text(value: Any) -> str:
    """Reads a string."""
    found = single(value)
    if not isinstance(found, str) or not found.strip():
        raise ValueError(f"is {value!r:.60}, but must be text in quotes.")
    return found.strip()


def choice(*words: str) -> Reader:
    """Reads one of some words."""

    def read(value: Any) -> str:
        for word in words:
            if spelt(word) == spelt(text(value)):
                return word
        raise ValueError(f"cannot be {value!r:.60}. {suggest(text(value), words)}")

    return read


def listed(read: Reader, length: int | None = None) -> Reader:
    """Reads a list as a tuple, and says which entry is wrong."""

    def read_all(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list) or len(value) != (length or len(value)):
            size = f" of {length} numbers" if length else ""
            raise ValueError(f"is {value!r:.60}, but must be a list{size}.")
        entries = []
        for place, entry in enumerate(value, 1):
            try:
                entries.append(read(entry))
            except ValueError as error:
                raise ValueError(f"(entry {place}) {reason(error)}") from None
        return tuple(entries)

    return read_all


def each(read: Reader) -> Reader:
    """Reads one value for all, or a list with a value for each."""

    def read_each(value: Any) -> Any:
        value = single(value)
        return listed(read)(value) if isinstance(value, list) else read(value)

    return read_each


def reason(error: ValueError) -> str:
    """What is wrong, starting with the dotted key where pydantic knows one."""
    if not hasattr(error, "errors"):
        return str(error)
    first = error.errors()[0]
    key = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
    if first["type"] == "missing":
        return f"{key} is missing. Add it."
    message = str(first["ctx"]["error"]) if first["type"] == "value_error" else first["msg"]
    return f"{key} {message}".strip()


def watts(dbm: Any) -> float:
    """Reads dBm as watts."""
    found = as_float(single(dbm))
    if found is None or not math.isinf(found):
        found = number(-400, 400)(dbm)
    return 10 ** ((found - 30) / 10)


def twin(key: str) -> str:
    """The same key in the other unit of power. Any other key is its own twin."""
    if key.endswith("_dbm"):
        return key.removesuffix("_dbm") + "_w"
    return key.removesuffix("_w") + "_dbm" if key.endswith("_w") else key


def respelt(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table with its keys as we spell them, none of them given twice."""
    entries: dict[str, Any] = {}
    for key, value in table.items():
        if spelt(key) in entries:
            raise ValueError(f"gives {spelt(key)!r} twice. Keep one.")
        entries[spelt(key)] = value
    return entries


class Table(BaseModel):
    """A table of a scenario. It has no unknown keys, and holds its powers in watts."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def _keys(cls) -> list[str]:
        return list(dict.fromkeys([*cls.model_fields, *map(twin, cls.model_fields)]))

    @classmethod
    def _advice(cls, key: str) -> str:
        return suggest(key, cls._keys())

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> dict[str, Any]:
        if not isinstance(single(given), Mapping):
            keys = ", ".join(cls.model_fields)
            raise ValueError(f"is {given!r:.60}, but must be a table with keys from: {keys}.")
        table = {key: value for key, value in respelt(single(given)).items() if value is not None}
        for key in list(table):
            if key not in cls._keys():
                raise ValueError(f"has no key {key!r:.60}. {cls._advice(key)}")
            if key.endswith("_dbm"):
                if twin(key) in table:
                    raise ValueError(f"gives both {key} and {twin(key)}. Keep one.")
                try:
                    power = each(watts)(table.pop(key))
                except ValueError as error:
                    raise ValueError(f"has a {key} that {error}") from None
                table[twin(key)] = list(power) if isinstance(power, tuple) else power
        return table


def plain(value: Any) -> Any:
    """Checked values as dictionaries and lists again, without the keys that are not set."""
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items() if entry is not None}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value


Number = Annotated[float, PlainValidator(number())]
Positive = Annotated[float, PlainValidator(number(0, above=True))]
NotNegative = Annotated[float, PlainValidator(number(0))]
Flag = Annotated[bool, PlainValidator(flag)]
Text = Annotated[str, PlainValidator(text)]
