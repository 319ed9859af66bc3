"""The error that all bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names what is wrong, and the remedy."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return advice on an unknown name: the closest valid one, or else a list of them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."
