"""Check a policy's options."""

import math
from contextlib import suppress
from numbers import Real

from formulations.errors import InputError


def number(name: str, value: object, *, least: float = 0, infinite: bool = False) -> float:
    """The option `policy.NAME`: a number, which may be typed in quotes."""
    found = math.nan
    if isinstance(value, Real | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            found = float(value)
    if not (least <= found and (infinite or found < math.inf)):
        raise InputError(
            f"policy.{name} is {value!r:.60}, but must be a number, {least:g} or more."
        )
    return found


def whole(name: str, value: object, *, least: int = 1) -> int:
    """The same, for a count."""
    found = number(name, value, least=least)
    if not found.is_integer():
        raise InputError(f"policy.{name} is {value!r:.60}, but must be an integer.")
    return int(found)
