"""How a varied value appears in a sweep's tables."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, time
from typing import Any

import numpy as np

from formulations.errors import InputError

Label = bool | int | float | str
Labels = Mapping[str, Label]
"""The columns that tell a run's rows from the others': varied keys, `policy` and `seed`."""


def label_of(key: str, value: Any) -> Label:
    """A number, a boolean or a text stands for itself, and a list or a table is written as JSON."""

    def plain(part: Any) -> Any:
        if isinstance(part, np.ndarray | np.generic) and not np.iscomplexobj(part):
            return part.tolist()
        if isinstance(part, os.PathLike | date | time):
            return str(part)
        if callable(part) and getattr(part, "__name__", "").isidentifier():
            return part.__name__
        raise InputError(
            f"A value of {key} is a {type(part).__name__}, which has no name to show in a table. "
            f'Name the values: {{"{key}": {{"one name": one, "another": other}}}}.'
        )

    text = json.dumps(value, default=plain, sort_keys=True, ensure_ascii=False)
    scalar = json.loads(text)
    return scalar if isinstance(scalar, Label) else text


def kind_of(labels: Iterable[Label], whole: bool) -> str:
    """A column's type. Unless they must be whole, numbers are floats, so any may join later."""
    labels = list(labels)
    if all(isinstance(label, bool) for label in labels):
        return "boolean"
    if any(isinstance(label, bool | str) for label in labels):
        return "text"
    return "integer" if whole and all(label % 1 == 0 for label in labels) else "number"


def holds(kind: str, other: str) -> bool:
    """Whether a column of one kind can take the values of another."""
    return kind in (other, "text") or (kind, other) == ("number", "integer")


def cast(label: Label, kind: str) -> Label:
    """A label as a column of that kind holds it. 10 and 10.0 become the same."""
    if isinstance(label, str) or kind == "boolean":
        return label
    if kind == "text":
        return json.dumps(label).removesuffix(".0")
    return int(label) if kind == "integer" else float(label) + 0.0  # never −0


def in_words(labels: Labels) -> str:
    return ", ".join(f"{key} = {label}" for key, label in labels.items())
