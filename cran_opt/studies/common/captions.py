"""A section of the page, and the wording that all captions share."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cran_opt.catalogue import BUILT_IN
from cran_opt.files.markup import share
from cran_opt.plots.styles import policy_names
from cran_opt.stats import ESTIMATE
from cran_opt.studies.common.experiment import NotApplicableError
from cran_opt.studies.common.runs import Runs


@dataclass(frozen=True, kw_only=True, eq=False)
class PageSection:
    """A figure or a table, with its data. The texts are Markdown."""

    figure: Figure | None
    data: pd.DataFrame
    conclusion: str
    """What a reader should take from it. Users choose the scenario, so it must follow the data."""
    caption: str
    """What is shown, and the numbers behind the conclusion."""
    setting: str
    table: str = ""


def compared_on(runs: Runs, data: pd.DataFrame) -> str:
    """`conditions`, and the share of the frames that a figure's `data` leaves out."""
    left_out = data["left_out"].max()
    if left_out > 0:
        frames = f"{share(left_out)} of the frames are left out, since some run did not serve them."
    else:
        frames = "No frame is left out."
    text = f"{conditions(runs)} {frames}"
    if runs.scenario.channel.file is not None:
        text += " The channels are recorded, so the seeds give no interval."
    return text


def conditions(runs: Runs, seed: int | None = None) -> str:
    """The scenario, slots, seeds and link mode. `seed` is for a figure of one run."""
    learning, seeds = runs.scenario.learning, runs.seeds if seed is None else [seed]
    text = (
        f"Scenario {code(runs.scenario.name)}, {counted(learning.slots, 'slot')} of "
        f"{counted(learning.frames, 'frame')}, "
        f"{f'seed {seeds[0]}' if len(seeds) == 1 else counted(len(seeds), 'seed')}, "
        f"links {' and '.join(map(code, runs.links.split(' and ')))}"
        f"{' (no fronthaul limit)' if runs.links == 'all' else ''}."
    )
    if runs.lost_seeds:
        text += f" Seeds left out because a run failed: {', '.join(map(str, runs.lost_seeds))}."
    return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def code(text: object) -> str:
    """A user's name as a code span, which no character of it can end, even in a table."""
    plain = re.sub(r"[`|\s]+", " ", str(text)).strip()
    return f"`{plain}`"


def prose(text: str) -> str:
    """A user's words, as they are: Markdown and HTML mean nothing in them."""
    return "".join(f"\\{c}" if c in r"\`*_[]<>|&$~" else c for c in " ".join(text.split()))


def money(amount: float, runs: Runs) -> str:
    currency = runs.scenario.currency
    shown = currency if currency.isalpha() or not currency else code(currency)
    return f"{number(amount)} {shown}".strip()


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    if not np.isfinite(value):
        return "n/a"
    return np.format_float_positional(value + 0.0, 3, fractional=False, trim="-").replace("-", "−")


def percent(row: pd.Series, sign: int = 1) -> str:
    return estimate(row, sign, "%")


def estimate(row: pd.Series, sign: int = 1, unit: str = "") -> str:
    """A row's mean, with its interval if it has one."""
    mean, *ends = sign * row[ESTIMATE].to_numpy(float, na_value=np.nan)
    if np.isnan(mean):
        return ""
    if np.isnan(ends).any():
        return f"{tenths(mean)}{unit}"
    low, high = map(tenths, sorted(ends))
    return f"{tenths(mean)}{unit} ({low} to {high})"


def tenths(value: float) -> str:
    return f"{round(value, 1) + 0.0:.1f}".replace("-", "−").replace("inf", "∞")


def clear_sign(row: pd.Series) -> int:
    """The sign of all of a row's interval. It is 0 if that contains zero, or if there is none."""
    if row["low"] > 0:
        return 1
    return -1 if row["high"] < 0 else 0


def costs_beside(row: pd.Series, other: str) -> str:
    """The end of a sentence about something whose cost above that of `other` is in `row`."""
    words = {
        -1: f"costs less than {other}",
        0: f"cannot be told apart from {other}",
        1: f"costs more than {other}",
    }
    return words[clear_sign(row)]


def named(policy: str) -> str:
    """A policy in a sentence: a built-in one as in the legends, and a user's as code."""
    if policy not in BUILT_IN:
        return code(policy)
    return policy_names(pd.DataFrame({"policy": [policy]}))[policy]


def savings_in_words(rows: pd.DataFrame) -> dict[str, str]:
    """Each policy's saving, from its row of `costs_over_time` for the entire run."""
    return {row["policy"]: percent(row, -1) for _, row in rows.iterrows()}


def extra_costs(data: pd.DataFrame, series: str, name: str) -> pd.DataFrame:
    """The rows of `paired` that have one series' cost above that of the first."""
    rows = data[(data["measure"] == "extra") & (data[series] == name)].dropna(subset="mean")
    if rows.empty:
        raise NotApplicableError("no frame was served by all the runs")
    return rows


def extra_cost_at_ends(data: pd.DataFrame, series: str, name: str, x: str, unit: str) -> list[str]:
    """A series' extra cost in words, at the least and the greatest `x` at which it has one."""
    ends = extra_costs(data, series, name).sort_values(x).iloc[[0, -1]]
    return [f"{percent(row)} at {number(row[x])} {unit}" for _, row in ends.iterrows()]
