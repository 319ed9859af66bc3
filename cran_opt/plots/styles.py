"""Each line's colour, dashes, marker and name. They differ in more than colour, for grey print."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from cran_opt.plots.inputs import roles
from cran_opt.plots.label_text import label_text
from cran_opt.plots.names import Labels, checked_labels
from formulations.errors import InputError, suggest

LineStyle = dict[str, Any]
"""Keyword arguments for matplotlib's `plot`."""
LineStyles = dict[Any, LineStyle]
"""By the name of each line, such as its policy."""
Names = Sequence[str] | None

# Okabe and Ito's colours, and then Tol's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS
GREY = "0.45"
_DASH_DOT_DOT, _LONG_DASH = (0, (4, 1, 1, 1, 1, 1)), (0, (7, 2))

_POLICIES: dict[str, tuple[str, str, Any, str]] = {
    "none": ("Nothing ahead", GREY, "-", "."),
    "best-fixed": ("Best fixed purchase", BLACK, "--", "_"),
    "cmab": ("Online CMAB", RED, "-", "o"),
    "ascending": ("Ascending search", ORANGE, "-.", "^"),
    "descending": ("Descending search", PINK, _DASH_DOT_DOT, "v"),
    "forecast": ("Forecast", BLUE, _LONG_DASH, "s"),
    "recent": ("Recent needs", "#332288", ":", "X"),
    "cucb": ("CUCB", GREEN, "-.", "D"),
    "thompson": ("Thompson sampling", SKY, _DASH_DOT_DOT, "P"),
    "fixed": ("Fixed purchase", "#999933", _LONG_DASH, "x"),
    "planner": ("Planner", "#117733", "-", "<"),
    "balanced": ("Balanced plan", "#DDAA33", _LONG_DASH, "H"),
    "self-use": ("Self-use", "#AA4499", "--", ">"),
    "threshold": ("Price threshold", "#44AA99", "-.", "d"),
    "clairvoyant": ("Clairvoyant", "#663333", ":", "*"),
}
"""Each one's name in a legend, colour, dashes and marker. Any other gets a style by its order."""
_SERIES = list(zip(["-", "--", "-.", ":", _DASH_DOT_DOT], "os^Dv", strict=True))
_USERS = list(zip(["#882255", "#225555", "#CC6677", "#6699CC"], "ph12", strict=True))


def _line_style(label: str, colour: str, dashes: Any, marker: Any) -> LineStyle:
    line_style = {
        "label": label_text(label),
        "color": colour,
        "linestyle": dashes,
        "marker": marker,
    }
    if colour in (ORANGE, PINK, SKY):  # in grey, these fade into the bands
        line_style |= {"markeredgecolor": BLACK, "markeredgewidth": 0.5}
    return line_style


def series_styles(names: Iterable[Any], labels: Labels = None) -> LineStyles:
    """For lines that are not policies, by their order."""
    texts = checked_labels(labels)
    return {
        name: _line_style(
            texts.get(name, str(name)), COLOURS[k % len(COLOURS)], *_SERIES[k % len(_SERIES)]
        )
        for k, name in enumerate(names)
    }


def policy_names(table: pd.DataFrame, labels: Labels = None) -> dict[str, str]:
    """What a reader calls each of the table's policies.

    Labels of policies that are absent are passed over, so one dictionary serves every figure.
    """
    names = {name: str(name) for name in table["policy"].unique()}
    by_role = _first_with_each_role(table)
    for role, name in by_role.items():
        if name == role and role in _POLICIES:
            names[name] = _POLICIES[role][0]
    for given, text in checked_labels(labels).items():
        if given in names:
            names[given] = text
        elif given in by_role:
            names[by_role[given]] = text
    return names


def reference_name(summary: pd.DataFrame, labels: Labels = None) -> str:
    """What a summary's savings are against. It is empty for `none`, which goes without saying."""
    if "reference" not in summary or summary.empty:
        return ""
    reference = summary[:1].assign(policy=summary["reference"][:1])
    if roles(reference).item() == "none":
        return ""
    return policy_names(reference, labels)[reference["policy"].item()]


def policy_styles(table: pd.DataFrame, policies: Names = None, labels: Labels = None) -> LineStyles:
    """Of the table's policies, or of those chosen. A built-in one keeps its style if renamed."""
    words, by_role = policy_names(table, labels), _first_with_each_role(table)
    line_styles = {
        by_role[role]: _line_style(words[by_role[role]], *line)
        for role, (_, *line) in _POLICIES.items()
        if role in by_role
    }
    for k, name in enumerate([name for name in words if name not in line_styles]):
        marker: Any
        if k < len(_USERS):
            colour, marker = _USERS[k]
        else:  # steps of the golden angle keep any number of colours apart
            colour = to_hex(colormaps["turbo"](k * 0.382 % 1))
            marker = (k, 2, 0)  # an asterisk with k arms
        dashes, _ = _SERIES[(k + 1) % len(_SERIES)]  # the first is not solid, as `cmab` is
        line_styles[name] = _line_style(words[name], colour, dashes, marker)
    if policies is None:
        return line_styles
    chosen = [policies] if isinstance(policies, str) else list(policies)
    if not chosen:
        raise InputError("policies is empty. Name at least one, or leave it out for all.")
    names = [_found(each, line_styles, by_role) for each in chosen]
    return {name: line_styles[name] for name in names}


def _first_with_each_role(table: pd.DataFrame) -> dict[str, str]:
    """From a policy's own name to its label in the table, or to the first if it has several."""
    role_of = dict(zip(table["policy"], roles(table), strict=True))
    return {role: name for name, role in reversed(role_of.items())}


def _found(name: str, line_styles: LineStyles, aliases: Mapping[str, str]) -> str:
    if name not in line_styles and name not in aliases:
        raise InputError(f"The table has no policy {name!r:.60}. {suggest(str(name), line_styles)}")
    return name if name in line_styles else aliases[name]


def in_fives(line_styles: LineStyles) -> list[LineStyles]:
    """More curves than that cannot be told apart in one panel."""
    pairs = list(line_styles.items())
    return [dict(pairs[first : first + 5]) for first in range(0, len(pairs), 5)]
