"""How the learner's cost depends on its settings: the figure `sensitivity`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, styled
from cran_opt.plots.inputs import (
    against_one_battery,
    is_summary,
    paired_slots,
    require,
    require_numbers,
    roles,
    summary_of,
)
from cran_opt.plots.names import Labels, in_unit, key_name
from cran_opt.plots.styles import Names, policy_styles
from cran_opt.scenarios import loading
from cran_opt.stats import estimated, percent_of
from cran_opt.studies.common.captions import (
    PageSection,
    compared_on,
    number,
)
from cran_opt.studies.common.experiment import (
    Experiment,
    Size,
    Sizes,
    Variant,
    jobs_for,
    varied,
)
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from formulations.errors import InputError

SIZES = Sizes(full=Size(seeds=10, slots=30, frames=4), quick=Size(seeds=3, slots=12, frames=2))
_KEYS = ("learning.trials", "learning.frames", "learning.package_w", "learning.reward_unit")


def experiment(request: Request) -> Experiment:
    """One setting changes at a time. The top package keeps its watts as ΔE changes."""
    size = request.size(SIZES)
    base = size.cut(request.scenario)
    own = base.learning
    changes: list[dict[str, Any]] = [
        *({"trials": trials} for trials in sorted({2, 3, 5, 10, own.trials})),
        *({"frames": frames} for frames in sorted({1, 2, own.frames, 2 * own.frames})),
        *(
            {"package_w": own.package_w * k, "packages": math.ceil(own.packages / k)}
            for k in (0.25, 0.5, 1, 2, 4)
        ),
        *({"reward_unit": own.reward_unit * k} for k in (0.01, 0.1, 1, 10, 100, 1000)),
    ]
    pinned = loading.scenario(base, {"learning.reward_unit": own.reward_unit})
    cmab, none = [request.policies["cmab"]], [request.policies["none"]]
    variants = []
    for change in changes:
        overrides = {f"learning.{key}": value for key, value in change.items()}
        scenario = varied(pinned, overrides)
        # Of these settings, only the number of frames changes what buying nothing costs.
        baseline = jobs_for(scenario if "frames" in change else pinned, none, size, "all")
        key = next(iter(overrides))  # the one on the axis
        jobs = jobs_for(scenario, cmab, size, "all") + baseline
        variants.append(Variant({key: overrides[key]}, jobs))
    return Experiment(base, "all", variants)


@styled
def sensitivity(
    comparisons: Mapping[str, pd.DataFrame] | pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Each policy's saving over `none`, with a panel for each varied key.

    `comparisons` maps a scenario key to the table of `compare_policies` for a sweep over it.
    For a key of `[battery]`, all values have one reference, as in `battery_size`.
    """
    summary = savings(comparisons)
    keys = list(summary["key"].unique())
    mosaic = drawing.wrapped(len(keys), 2)
    axes = drawing.panels(ax, mosaic, 0.5 + 2.1 * len(mosaic), 1.5, sharey=True)
    line_styles = policy_styles(summary, policies, labels)
    for each, key in zip(axes, keys, strict=False):
        own = summary[summary["key"] == key]
        label = in_unit(key_name(key), currency if key == "learning.reward_unit" else "")
        least = own["reference_value"].max() if "reference_value" in own else np.nan
        title = "" if np.isnan(least) else f"Against nothing ahead at {least:g}"
        drawing.describe(each, title, label, "Saving (%)")
        drawing.curves(each, own, "policy", "value", line_styles, bands)
        drawing.note_left_out(each, own)
        drawing.fit_x_axis(each, list(own["value"].unique()))
    drawing.legend_for(axes, ax)
    return drawing.finished(axes)


def savings(comparisons: Mapping[str, pd.DataFrame] | pd.DataFrame) -> pd.DataFrame:
    """A row for each key, policy and value, in percent of the cost of `none`."""
    if isinstance(comparisons, pd.DataFrame) and is_summary(comparisons, "key", "policy", "value"):
        return comparisons
    if not isinstance(comparisons, Mapping) or not comparisons:
        raise InputError(
            "This figure needs a dictionary from each varied key to its table of compare_policies, "
            'such as {"learning.trials": table}.'
        )
    parts = []
    for key, table in comparisons.items():
        source = f"the table of compare_policies, for a sweep over {key} with the policy 'none'"
        require(table, ["cost", "saving"], source, [key, "policy", "seed", "slot"])
        require_numbers(table, key)
        rows, left_out = paired_slots(table, key)
        if key.startswith("battery."):
            rows = against_one_battery(rows, key)
        rows = rows[roles(table).to_numpy() != "none"].dropna(subset="saving")
        require(rows, [], source)
        rows = rows.assign(value=rows[key].astype(float)).sort_values(["policy", "value"])
        found = estimated(rows, ["policy", "value"], percent_of, "saving", "none")
        if "reference_value" in rows:
            found["reference_value"] = rows["reference_value"].max()
        parts.append(summary_of(table.assign(value=table[key].astype(float)), found, left_out))
    summary = pd.concat(parts, keys=list(comparisons), names=["key"]).reset_index("key")
    summary.attrs = parts[-1].attrs
    return summary


def section(runs: Runs) -> PageSection:
    tables = {key: runs.comparison.dropna(subset=key) for key in _KEYS}
    data, own = savings(tables), runs.scenario.learning
    cmab = data[data["policy"] == "cmab"].groupby("key")["mean"]
    spread = cmab.max() - cmab.min()
    most, least = (f"`{key}`" for key in (spread.idxmax(), spread.idxmin()))
    return PageSection(
        figure=sensitivity(data, currency=runs.scenario.currency, style=runs.style),
        data=data,
        conclusion=f"Over these ranges, the saving depends most on {most}, and least on {least}.",
        caption="Each panel shows what Online CMAB saves of the cost of buying nothing ahead, as "
        "one setting moves "
        f"from K = {own.trials}, F = {own.frames}, ΔE = {number(own.package_w)} W and a reward "
        f"unit of {number(own.reward_unit)}. J moves with ΔE, so that the top package keeps its "
        "watts. All points share their seeds.",
        setting=compared_on(runs, data),
    )
