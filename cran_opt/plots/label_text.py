"""Users' text in a figure. It is shown as it was typed, unless the figure is drawn with `math`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from matplotlib import rcParams
from matplotlib.cbook import is_math_text
from matplotlib.mathtext import MathTextParser

from formulations.errors import InputError

_ALLOWS_MATH = ContextVar("allows_math", default=False)


@contextmanager
def allowing_math(allowed: bool) -> Iterator[None]:
    """While a figure is drawn, say whether `$...$` in its labels is mathematics."""
    token = _ALLOWS_MATH.set(allowed)
    try:
        yield
    finally:
        _ALLOWS_MATH.reset(token)


def label_text(text: str) -> str:
    """A text in the form that matplotlib needs, to show it as the user means it."""
    if not _ALLOWS_MATH.get():
        return text.replace("$", r"\$")
    if is_math_text(text) and not rcParams["text.usetex"]:
        try:  # or else the error would come only when the figure is saved
            MathTextParser("path").parse(text)
        except ValueError as error:
            raise InputError(
                f"Matplotlib cannot typeset the label {text!r:.80}. Correct it, or write \\$ for a "
                f"dollar sign. {str(error).splitlines()[-1]}"
            ) from None
    return text
