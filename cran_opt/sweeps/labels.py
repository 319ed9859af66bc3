"""How a varied value appears in a sweep's tables.

A *label* is the entry that stands for a value in its key's column. Each column has one type, which
is "boolean", "integer", "number" or "text".
"""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, time
from typing import Any

import numpy as np

from formulations.errors import InputError

Label = bool | int | float | str
Labels = Mapping[str, Label]
"""The columns that tell a run's rows from the others': the varied keys, `policy` and `seed`."""


def label_of(key: str, value: Any) -> Label:
    """The label of one value of `key`.

    A number, a boolean or a text stands for itself, a function for its name, and a list or a table
    is written as JSON.
    """

    def for_json(part: Any) -> Any:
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

    text = json.dumps(value, default=for_json, sort_keys=True, ensure_ascii=False)
    parsed = json.loads(text)
    return parsed if isinstance(parsed, Label) else text


def column_type_of(labels: Iterable[Label], integers_only: bool) -> str:
    """The type of a column with these labels.

    Unless the key takes integers only, 5 and 10 make a column of floats, so that a later sweep
    into the same folder may add 7.5.
    """
    labels = list(labels)
    if all(isinstance(label, bool) for label in labels):
        return "boolean"
    if any(isinstance(label, bool | str) for label in labels):
        return "text"
    if integers_only and all(label % 1 == 0 for label in labels):
        return "integer"
    return "number"


def can_hold(column_type: str, value_type: str) -> bool:
    """Whether a column of one type can take the values of another."""
    if column_type == "number":
        return value_type in ("number", "integer")
    return column_type in ("text", value_type)


def cast_label(label: Label, column_type: str) -> Label:
    """A label as a column of that type holds it, so that 10 and 10.0 become the same."""
    if isinstance(label, str) or column_type == "boolean":
        return label
    if column_type == "text":
        return json.dumps(label).removesuffix(".0")
    if column_type == "integer":
        return int(label)
    return float(label) + 0.0  # the addition turns −0.0 into 0.0


def describe_labels(labels: Labels) -> str:
    """The labels for a message, as in "policy = cmab, seed = 3"."""
    return ", ".join(f"{key} = {label}" for key, label in labels.items())
