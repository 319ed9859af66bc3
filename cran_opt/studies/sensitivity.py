"""How the learner's cost depends on its settings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, in_unit, styled
from cran_opt.plots.inputs import (
    against_one_battery,
    is_summary,
    paired_slots,
    require,
    require_numbers,
    roles,
    summary_of,
)
from cran_opt.plots.styles import (
    Labels,
    Names,
    policy_looks,
)
from cran_opt.stats import estimated, percent_of
from formulations.errors import InputError

NAMES = {
    "learning.trials": "Trials in a frame, K",
    "learning.frames": "Frames in a slot, F",
    "learning.package_w": "Package size, ΔE (W)",
    "learning.reward_unit": "Reward unit",
}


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
) -> Figure:
    """Each policy's saving over `none`, with a panel for each varied key.

    `comparisons` maps a scenario key to the table of `compare_policies` for a sweep over it.
    For a key of `[battery]`, all values have one reference, as in `battery_size`.
    """
    summary = savings(comparisons)
    keys = list(summary["key"].unique())
    mosaic = drawing.wrapped(len(keys), 2)
    axes = drawing.panels(ax, mosaic, 0.5 + 2.1 * len(mosaic), 1.5, sharey=True)
    looks = policy_looks(summary, policies, labels)
    for each, key in zip(axes, keys, strict=False):
        own = summary[summary["key"] == key]
        label = in_unit(NAMES.get(key, key), currency if key == "learning.reward_unit" else "")
        least = own["reference_value"].max() if "reference_value" in own else np.nan
        title = "" if np.isnan(least) else f"Against nothing ahead at {least:g}"
        drawing.describe(each, title, label, "Saving (%)")
        drawing.curves(each, own, "policy", "value", looks, bands)
        drawing.note_left_out(each, own)
        values = sorted(own["value"].unique())
        if values[0] > 0 and values[-1] >= 8 * values[0]:
            each.set_xscale("log")
            each.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        if values[0] <= 0 or values[-1] < 1000 * values[0]:
            each.set_xticks(values, [f"{value:.3g}" for value in values])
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
        parts.append(summary_of(table, found, left_out))
    summary = pd.concat(parts, keys=list(comparisons), names=["key"]).reset_index("key")
    summary.attrs = parts[-1].attrs
    return summary
