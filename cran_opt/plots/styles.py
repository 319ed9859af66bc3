"""Each line's colour, dashes, marker and name. They differ in more than colour, for grey print."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from cran_opt.plots.inputs import roles
from formulations.errors import InputError, suggest

Look = dict[str, Any]
Looks = dict[Any, Look]
Names = Sequence[str] | None
Labels = Mapping[Any, str] | None

# Okabe and Ito's colours, and then Tol's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS
GREY = "0.45"
_DASH_DOT_DOT, _LONG_DASH = (0, (4, 1, 1, 1, 1, 1)), (0, (7, 2))

_POLICIES: dict[str, tuple[str, str, Any, str]] = {
    "none": ("Nothing ahead", GREY, "-", "."),
    "best-fixed": ("Best fixed purchase", BLACK, "--", "_"),
    "cmab": ("Online CMAB (Algorithm 2)", RED, "-", "o"),
    "ascending": ("Ascending search", ORANGE, "-.", "^"),
    "descending": ("Descending search", PINK, _DASH_DOT_DOT, "v"),
    "forecast": ("Forecast", BLUE, _LONG_DASH, "s"),
    "recent": ("Recent needs", "#332288", ":", "X"),
    "cucb": ("CUCB", GREEN, "-.", "D"),
    "thompson": ("Thompson sampling", SKY, _DASH_DOT_DOT, "P"),
    "fixed": ("Fixed purchase", "#999933", _LONG_DASH, "x"),
    "planner": ("Planner", "#117733", "-", "<"),
    "self-use": ("Self-use", "#AA4499", "--", ">"),
    "threshold": ("Price threshold", "#44AA99", "-.", "d"),
    "clairvoyant": ("Clairvoyant", "#663333", ":", "*"),
}
_SERIES = list(zip(["-", "--", "-.", ":", _DASH_DOT_DOT], "os^Dv", strict=True))
_USERS = list(zip(["#882255", "#225555", "#CC6677", "#6699CC"], "ph12", strict=True))


def _look(label: str, colour: str, dashes: Any, marker: Any) -> Look:
    look = {"label": plain_text(label), "color": colour, "linestyle": dashes, "marker": marker}
    is_pale = colour in (ORANGE, PINK, SKY)  # in grey, these fade into the bands
    return look | {"markeredgecolor": BLACK, "markeredgewidth": 0.5} if is_pale else look


def series_looks(names: Iterable[Any], labels: Labels = None) -> Looks:
    """For lines that are not policies, by their order."""
    looks = {
        name: _look(str(name), COLOURS[k % len(COLOURS)], *_SERIES[k % len(_SERIES)])
        for k, name in enumerate(names)
    }
    return _labelled(looks, labels, {})


def policy_looks(table: pd.DataFrame, policies: Names = None, labels: Labels = None) -> Looks:
    """Of the table's policies, or of those chosen. A built-in one keeps its look if renamed."""
    given = dict(zip(table["policy"], roles(table), strict=True))
    first = {role: name for name, role in reversed(given.items())}
    looks = {
        first[role]: _look(words if first[role] == role else first[role], *line)
        for role, (words, *line) in _POLICIES.items()
        if role in first
    }
    for k, name in enumerate([name for name in given if name not in looks]):
        further = to_hex(colormaps["turbo"](k * 0.382 % 1)), (k, 2, 0)
        colour, marker = _USERS[k] if k < len(_USERS) else further
        looks[name] = _look(str(name), colour, _SERIES[k % len(_SERIES)][0], marker)
    looks = _labelled(looks, labels, first)
    if policies is None:
        return looks
    if not (chosen := [policies] if isinstance(policies, str) else list(policies)):
        raise InputError("policies is empty. Name at least one, or leave it out for all.")
    return {(name := _found(each, looks, first)): looks[name] for each in chosen}


def _labelled(looks: Looks, labels: Labels, aliases: Mapping[str, str]) -> Looks:
    """Labels of lines that are absent are passed over, so one dictionary serves every figure."""
    if not isinstance(labels, Mapping | None):
        raise InputError('labels must be a dictionary from names to texts, like {"cmab": "Ours"}.')
    for given, label in (labels or {}).items():
        if (name := given if given in looks else aliases.get(given)) in looks:
            looks[name]["label"] = plain_text(str(label))
    return looks


def _found(name: str, looks: Looks, aliases: Mapping[str, str]) -> str:
    if name not in looks and name not in aliases:
        raise InputError(f"The table has no policy {name!r:.60}. {suggest(str(name), looks)}")
    return name if name in looks else aliases[name]


def in_fives(looks: Looks) -> list[Looks]:
    """More curves than that cannot be told apart in one panel."""
    pairs = list(looks.items())
    return [dict(pairs[first : first + 5]) for first in range(0, len(pairs), 5)]


def plain_text(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
