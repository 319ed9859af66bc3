"""How the paper's algorithm learns, beside the other policies.

These are the figures `normalised`, `cost` and `regret`, and the table `savings`.
"""

import pandas as pd
from matplotlib.figure import Figure

from cran_opt.files.markup import markdown_table
from cran_opt.pairing import on_common_frames
from cran_opt.plots import drawing
from cran_opt.plots.drawing import AxesLike, integer_ticks, styled
from cran_opt.plots.inputs import is_summary, require, summary_of
from cran_opt.plots.names import Labels, in_unit
from cran_opt.plots.policy_costs import (
    COMPARISON,
    ENTIRE,
    LAST,
    SLOT_KEYS,
    costs_over_time,
    over_time,
    ranks,
    require_policy,
)
from cran_opt.plots.styles import Names, policy_styles
from cran_opt.stats import estimated, mean_of
from cran_opt.studies.common.captions import (
    PageSection,
    clear_sign,
    code,
    compared_on,
    costs_beside,
    money,
    percent,
)
from cran_opt.studies.common.experiment import Experiment, NotApplicableError
from cran_opt.studies.common.request import Request, all_policies, papers_policies
from cran_opt.studies.common.runs import Runs


def experiment(request: Request) -> Experiment:
    return all_policies(request)


def papers_experiment(request: Request) -> Experiment:
    return papers_policies(request)


@styled
def cost_over_slots(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    scale: str | None = None,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    whole_run: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Each policy's cost slot by slot, with five policies in a panel, and then in the `whole_run`.

    Args:
        scale: "percent" is the cost above that of `none`, so a saving is negative. "normalised" is
            the cost over that of `none`, so buying nothing ahead is 1. "money" is the cost itself,
            and needs no run of `none`. The default is "percent", or the scale of a figure's CSV.
    """
    summary = costs_over_time(comparison, "slot", scale)
    line_styles = policy_styles(summary, policies, labels)
    return over_time(summary, ("slot", "Slot"), ax, line_styles, bands, whole_run, currency)


def normalised_section(runs: Runs) -> PageSection:
    data = costs_over_time(runs.comparison, "slot", "normalised")
    shown = runs.with_own("none", "best-fixed", "cmab", "ascending", "descending")
    late = 1 + _above("none", runs).loc[LAST, "mean"] / 100
    searches = _beside_searches(runs)
    best = ""
    if "best-fixed" in shown:
        best = f", where the best fixed purchase pays {late['best-fixed']:.2f}"
    own = "".join(
        f" Over the whole run, {code(name)} "
        f"{costs_beside(_above('cmab', runs).loc[ENTIRE, name], 'Online CMAB')}."
        for name in runs.own_policies
    )
    return PageSection(
        figure=cost_over_slots(data, policies=shown, whole_run=False, style=runs.style),
        data=data,
        conclusion=f"In the last quarter of the run, Online CMAB pays {late['cmab']:.2f} of the "
        f"cost of buying nothing ahead{best}.",
        caption="Each curve is the total cost of all RRHs in a slot, divided by that of buying "
        "nothing ahead. The two searches are our own, and try every package in turn. The bands "
        "overlap because the seeds differ, so we compare the policies seed by seed. Over the "
        f"whole run, which includes its learning, Online CMAB {searches[ENTIRE]}. In "
        f"the last quarter it {searches[LAST]}.{own}",
        setting=compared_on(runs, data),
    )


def cost_section(runs: Runs) -> PageSection:
    data = costs_over_time(runs.comparison, "slot")
    shown = runs.with_own("none", "best-fixed", "cmab", "forecast", "recent")
    cmab = _above("recent", runs).xs("cmab", level="policy")
    return PageSection(
        figure=cost_over_slots(data, policies=shown, whole_run=False, style=runs.style),
        data=data,
        conclusion="Over the whole run, Online CMAB "
        f"{costs_beside(cmab.loc[ENTIRE], 'simply buying from the recent needs')}.",
        caption="A saving is drawn as a cost below zero. Recent needs and Forecast are told how "
        "much power each RRH needed, so they can buy well from the second slot on. Online CMAB is "
        "told only the costs of the purchases that it tries. In the last quarter, seed by seed, it "
        f"{costs_beside(cmab.loc[LAST], 'Recent needs')}. The CSV has every policy.",
        setting=compared_on(runs, data),
    )


def savings_section(runs: Runs) -> PageSection:
    shown = ["cmab", "ascending", "descending", "recent", "forecast", *runs.own_policies]
    above_none, above_cmab = _above("none", runs), _above("cmab", runs)
    periods = (ENTIRE, LAST)
    lines = [["Policy", *(f"Saving, {each}" for each in periods)]]
    lines[0] += [f"Cost above `cmab`, {each}" for each in periods]
    for policy in [*shown, "best-fixed"]:
        savings = [percent(above_none.loc[each, policy], -1) for each in periods]
        extra = [
            "" if policy == "cmab" else percent(above_cmab.loc[each, policy]) for each in periods
        ]
        lines.append([code(policy), *savings, *extra])
    searches = _beside_searches(runs)
    data = pd.concat([above_none, above_cmab]).reset_index()
    return PageSection(
        figure=None,
        data=data,
        table=markdown_table(lines),
        conclusion=f"Over the whole run, Online CMAB {searches[ENTIRE]}. In the last "
        f"quarter it {searches[LAST]}.",
        caption="A saving is against buying nothing ahead. The last two columns pair each policy "
        "with `cmab` on the same seeds, so a difference is clear only where their interval leaves "
        "out zero. The CSV has each policy's cost above that of its `reference`, in percent.",
        setting=compared_on(runs, data),
    )


def _beside_searches(runs: Runs) -> dict[str, str]:
    """For each period, the end of a sentence about `cmab`."""
    ascending, descending = _above("ascending", runs), _above("descending", runs)
    words = {}
    for period in (ENTIRE, LAST):
        up, down = ascending.loc[period, "cmab"], descending.loc[period, "cmab"]
        if clear_sign(up) == clear_sign(down):
            words[period] = costs_beside(up, "either search")
        else:
            words[period] = (
                f"{costs_beside(up, 'the ascending search')}, and "
                f"{costs_beside(down, 'the descending one')}"
            )
    return words


def _above(reference: str, runs: Runs) -> pd.DataFrame:
    """Each policy's cost above that of the reference, in percent, by period and policy."""
    rows = ranks(runs.comparison, reference).set_index(["period", "policy"])
    if LAST not in rows.index:
        raise NotApplicableError("no frame of the last quarter was served by all the policies")
    return rows


@styled
def cumulative_regret(
    comparison: pd.DataFrame,
    ax: AxesLike = None,
    *,
    currency: str = "",
    policies: Names = None,
    labels: Labels = None,
    bands: bool = True,
    style: str = "wide",
    math: bool = False,
) -> Figure:
    """Each policy's cost less that of `best-fixed`, summed over the slots so far."""
    summary = regrets(comparison)
    drawn = drawing.panels_for_lines(ax, policy_styles(summary, policies, labels), 3.8)
    for axes, line_styles in drawn:
        drawing.describe(axes, "", "Slot", in_unit("Cumulative regret", currency))
        drawing.curves(axes, summary, "policy", "slot", line_styles, bands)
        drawing.note_left_out(axes, summary)
        integer_ticks(axes.xaxis)
    drawing.legend_for([axes for axes, _ in drawn], ax)
    return drawing.finished([axes for axes, _ in drawn])


def regrets(comparison: pd.DataFrame) -> pd.DataFrame:
    """A row for each policy and slot."""
    if is_summary(comparison, "policy", "slot"):
        return comparison
    require(comparison, ["cumulative_regret"], COMPARISON, SLOT_KEYS)
    rows, left_out = on_common_frames(comparison, ["policy"], "cumulative_regret")
    require_policy(rows, "cumulative_regret", "best-fixed")
    summary = estimated(rows, ["policy", "slot"], mean_of, "cumulative_regret")
    return summary_of(comparison, summary, left_out)


def regret_section(runs: Runs) -> PageSection:
    data = regrets(runs.comparison)
    final = data[data["slot"] == data["slot"].max()].set_index("policy")["mean"]
    learners = ["cmab", "ascending", "descending", "forecast", "recent", "cucb", "thompson"]
    shown = runs.with_own(*learners, "fixed")
    cmab = data[data["policy"] == "cmab"].set_index("slot")["mean"]
    half = len(cmab) // 2
    early = cmab.iloc[half - 1] if half else 0.0
    slows = final["cmab"] - early < early
    return PageSection(
        figure=cumulative_regret(
            data, currency=runs.scenario.currency, policies=shown, style=runs.style
        ),
        data=data,
        conclusion="The regret of Online CMAB grows more slowly as it learns."
        if slows
        else "The regret of Online CMAB has not begun to level off in this run.",
        caption="Regret is a policy's cost less that of the best fixed purchase, summed over the "
        "slots so far, so a flat curve has nothing left to learn. The two panels share one "
        "scale, and are apart only so that the curves can be seen. Online CMAB has "
        f"{money(early, runs)} after half of the run, and {money(final['cmab'], runs)} at its end. "
        f"Forecast ends at {money(final['forecast'], runs)}, and Recent needs at "
        f"{money(final['recent'], runs)}. Buying nothing ahead, which is in the CSV, ends at "
        f"{money(final['none'], runs)}.",
        setting=compared_on(runs, data),
    )
