"""Check a policy's options."""

import math
from numbers import Real

from formulations.errors import InputError


def number(name: str, value: object, *, least: float) -> float:
    """The option `policy.NAME`: a finite number, which may be typed in quotes."""
    try:
        typed = isinstance(value, Real | str) and not isinstance(value, bool)
        found = float(value) if typed else math.nan  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        found = math.nan
    if not least <= found < math.inf:
        raise InputError(
            f"policy.{name} is {value!r:.60}, but must be a number, {least:g} or more."
        )
    return found
