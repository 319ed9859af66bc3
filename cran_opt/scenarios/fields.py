"""The ranges of a scenario's numbers, and its tables, which take powers in watts or dBm."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, WrapValidator

from cran_opt.files.value_types import Each, Finite, Keys, as_float, reason, single
from cran_opt.scenarios.limits import MAX_NUMBER


def _or(*infinities: float) -> WrapValidator:
    """Lets these values past a range."""

    def read(value: Any, check: Any) -> Any:
        found = as_float(single(value))
        return found if found in infinities else check(value)

    return WrapValidator(read)


Number = Annotated[Finite, Field(ge=-MAX_NUMBER, le=MAX_NUMBER)]
NotNegative = Annotated[Finite, Field(ge=0, le=MAX_NUMBER)]
Positive = Annotated[Finite, Field(gt=0), Field(ge=1 / MAX_NUMBER, le=MAX_NUMBER)]
Efficiency = Annotated[Finite, Field(gt=0), Field(ge=1 / MAX_NUMBER, le=1)]
Capacity = Annotated[NotNegative, _or(math.inf)]
Dbm = Annotated[Finite, Field(ge=-400, le=400), _or(-math.inf, math.inf)]
_read_dbm = TypeAdapter[Any](Each[Dbm]).validate_python


def _watts(dbm: Any) -> Any:
    return list(map(_watts, dbm)) if isinstance(dbm, tuple) else 10 ** ((dbm - 30) / 10)


def in_other_power_unit(key: str) -> str:
    """`x_dbm` for `x_w`, and `x_w` for `x_dbm`. A key that is not a power comes back as it is."""
    if key.endswith("_dbm"):
        return key.removesuffix("_dbm") + "_w"
    return key.removesuffix("_w") + "_dbm" if key.endswith("_w") else key


class ScenarioTable(Keys):
    """A table of a scenario. It holds its powers in watts."""

    @classmethod
    def _keys(cls) -> list[str]:
        return list(dict.fromkeys([*cls.model_fields, *map(in_other_power_unit, cls.model_fields)]))

    @classmethod
    def _converted(cls, table: dict[str, Any]) -> dict[str, Any]:
        for key in [key for key in table if key.endswith("_dbm")]:
            if in_other_power_unit(key) in table:
                raise ValueError(f"gives both {key} and {in_other_power_unit(key)}. Keep one.")
            try:
                table[in_other_power_unit(key)] = _watts(_read_dbm(table.pop(key)))
            except ValueError as error:
                raise ValueError(f"has a {key} that {reason(error)}") from None
        return table


def plain(value: Any) -> Any:
    """Checked values as dictionaries and lists again, without the keys that are not set."""
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items() if entry is not None}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value
