"""What `cran-opt figures` can make, in the order of its page. A new figure gets a line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cran_opt.studies import (
    algorithms,
    batteries,
    channel_errors,
    cost_by_target,
    daily,
    danish_market,
    energy_mix,
    field,
    final_purchases,
    fronthaul_capacity,
    learning_curves,
    paper_market,
    payback,
    sensitivity,
    sinr_targets,
    sleep,
    solver_times,
)
from cran_opt.studies.common.captions import PageSection
from cran_opt.studies.common.experiment import Experiment
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from formulations.errors import InputError, suggest


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A figure on the page, or a table if it has no number.

    Commands name figures by their numbers, so those stay whatever the order.
    """

    name: str
    number: int | None
    title: str
    experiment: Callable[[Request], Experiment]
    """Lists the runs that it needs."""
    section: Callable[[Runs], PageSection]
    """Makes its figure, data and caption from those runs."""
    needs_dk1: bool = False
    in_paper_set: bool = False
    """Whether it answers one of the paper's own questions, so that the name `paper` takes it in."""

    @property
    def files(self) -> list[str]:
        suffixes = ("png", "pdf", "csv") if self.number else ("csv",)
        return [f"{self.name}.{suffix}" for suffix in suffixes]


ENTRIES = (
    Entry(
        name="normalised",
        number=19,
        title="The total cost over the slots",
        experiment=learning_curves.papers_experiment,
        section=learning_curves.normalised_section,
        in_paper_set=True,
    ),
    Entry(
        name="targets",
        number=20,
        title="The cost against the SINR target",
        experiment=cost_by_target.experiment,
        section=cost_by_target.section,
        in_paper_set=True,
    ),
    Entry(
        name="index",
        number=4,
        title="The package indexes of each RRH",
        experiment=algorithms.experiment,
        section=algorithms.index_section,
        in_paper_set=True,
    ),
    Entry(
        name="purchase",
        number=21,
        title="The purchase on which each RRH settles",
        experiment=final_purchases.experiment,
        section=final_purchases.section,
        in_paper_set=True,
    ),
    Entry(
        name="savings",
        number=None,
        title="What the policies save",
        experiment=learning_curves.experiment,
        section=learning_curves.savings_section,
    ),
    Entry(
        name="cost",
        number=1,
        title="The paper's algorithm against policies that see the need",
        experiment=learning_curves.experiment,
        section=learning_curves.cost_section,
    ),
    Entry(
        name="field",
        number=15,
        title="The whole field",
        experiment=field.experiment,
        section=field.field_section,
    ),
    Entry(
        name="scores",
        number=None,
        title="The policies' scores",
        experiment=field.experiment,
        section=field.scores_section,
    ),
    Entry(
        name="regret",
        number=2,
        title="Cumulative regret",
        experiment=learning_curves.experiment,
        section=learning_curves.regret_section,
    ),
    Entry(
        name="frame",
        number=3,
        title="Algorithm 1 in one frame",
        experiment=algorithms.experiment,
        section=algorithms.frame_section,
    ),
    Entry(
        name="mix",
        number=5,
        title="Each RRH's energy mix",
        experiment=energy_mix.experiment,
        section=energy_mix.section,
    ),
    Entry(
        name="sensitivity",
        number=8,
        title="Sensitivity to the settings",
        experiment=sensitivity.experiment,
        section=sensitivity.section,
    ),
    Entry(
        name="daily",
        number=10,
        title="The policies through the day",
        experiment=daily.experiment,
        section=daily.section,
    ),
    Entry(
        name="payback",
        number=18,
        title="Does a battery pay in West Denmark?",
        experiment=payback.experiment,
        section=payback.figure_section,
        needs_dk1=True,
    ),
    Entry(
        name="payback-scores",
        number=None,
        title="Ways to run that battery",
        experiment=payback.experiment,
        section=payback.scores_section,
        needs_dk1=True,
    ),
    Entry(
        name="denmark",
        number=16,
        title="Buying ahead under a noon gate and one imbalance price",
        experiment=danish_market.experiment,
        section=danish_market.section,
        needs_dk1=True,
    ),
    Entry(
        name="dk1",
        number=9,
        title="The paper's kind of market, on real prices",
        experiment=paper_market.experiment,
        section=paper_market.bills_section,
        needs_dk1=True,
    ),
    Entry(
        name="dk1-scores",
        number=None,
        title="Scores in the paper's kind of market",
        experiment=paper_market.experiment,
        section=paper_market.scores_section,
        needs_dk1=True,
    ),
    Entry(
        name="battery",
        number=11,
        title="The bill against battery size",
        experiment=batteries.experiment,
        section=batteries.size_section,
    ),
    Entry(
        name="charge",
        number=12,
        title="A week of prices, purchases and charge",
        experiment=batteries.experiment,
        section=batteries.week_section,
    ),
    Entry(
        name="sinr",
        number=6,
        title="Joint design against least power first",
        experiment=sinr_targets.experiment,
        section=sinr_targets.section,
    ),
    Entry(
        name="fronthaul",
        number=7,
        title="Cost against fronthaul capacity",
        experiment=fronthaul_capacity.experiment,
        section=fronthaul_capacity.section,
    ),
    Entry(
        name="errors",
        number=13,
        title="What channel errors cost",
        experiment=channel_errors.experiment,
        section=channel_errors.section,
    ),
    Entry(
        name="sleep",
        number=14,
        title="What sleep saves",
        experiment=sleep.experiment,
        section=sleep.section,
    ),
    Entry(
        name="solvers",
        number=17,
        title="The solvers compared",
        experiment=solver_times.experiment,
        section=solver_times.section,
    ),
)


def chosen(names: Sequence[str]) -> list[Entry]:
    """The entries with these names or numbers, or all of them. `paper` stands for several."""
    by_name = {entry.name: [entry] for entry in ENTRIES}
    by_name["paper"] = [entry for entry in ENTRIES if entry.in_paper_set]
    known = by_name | {str(entry.number): [entry] for entry in ENTRIES if entry.number}
    words = [word.strip().lower().replace("_", "-") for name in names for word in name.split(",")]
    wanted = []
    for word in filter(None, words):
        if word not in known:
            raise InputError(
                f"There is no figure {word!r}. {suggest(word, by_name)} "
                "A scenario is given with --scenario."
            )
        wanted += known[word]
    return [entry for entry in ENTRIES if entry in wanted or not wanted]
