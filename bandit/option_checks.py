"""Checks of a policy's numeric options, with messages that name the option as `policy.NAME`."""

import math
from contextlib import suppress
from numbers import Real

from formulations.errors import InputError


def number_option(
    name: str, value: object, *, least: float = 0, allow_infinity: bool = False
) -> float:
    """Return the option as a number that is at least `least`. It may be given as text."""
    number = math.nan  # this fails the check below, unless the value can be converted
    if isinstance(value, Real | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            number = float(value)
    if math.isnan(number) or number < least or (number == math.inf and not allow_infinity):
        raise InputError(
            f"policy.{name} is {value!r:.60}, but must be a number, {least:g} or more."
        )
    return number


def integer_option(name: str, value: object, *, least: int = 1) -> int:
    """Return the option as an integer that is at least `least`. It may be given as text."""
    number = number_option(name, value, least=least)
    if not number.is_integer():
        raise InputError(f"policy.{name} is {value!r:.60}, but must be an integer.")
    return int(number)
