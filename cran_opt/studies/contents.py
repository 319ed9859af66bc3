"""What `cran-opt figures` can make, in the order of its page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cran_opt.studies import algorithms, batteries, market, network, policies, solver_times
from cran_opt.studies.common.captions import PageSection
from cran_opt.studies.common.runs import Runs
from formulations.errors import InputError, suggest


@dataclass(frozen=True)
class Entry:
    """A figure, or a table if it has no number. `experiment` is a method of `Design`.

    Commands name figures by their numbers, so those stay whatever the order.
    """

    name: str
    number: int | None
    title: str
    experiment: str
    section: Callable[[Runs], PageSection]

    @property
    def files(self) -> list[str]:
        suffixes = ("png", "pdf", "csv") if self.number else ("csv",)
        return [f"{self.name}.{suffix}" for suffix in suffixes]


ENTRIES = (
    Entry("cost", 1, "The paper's algorithm against its rivals", "policies", policies.cost),
    Entry("field", 15, "The whole field", "field", policies.field),
    Entry("scores", None, "The policies' scores", "field", policies.scores),
    Entry("regret", 2, "Cumulative regret", "policies", policies.regret),
    Entry("frame", 3, "Algorithm 1 in one frame", "policies", algorithms.frame),
    Entry("index", 4, "Algorithm 2's running index", "policies", algorithms.index),
    Entry("mix", 5, "Each RRH's energy mix", "policies", policies.mix),
    Entry("sensitivity", 8, "Sensitivity to the settings", "settings", algorithms.sensitivity),
    Entry("daily", 10, "The policies through the day", "daily", policies.daily),
    Entry("denmark", 16, "West Denmark under its real rules", "denmark", market.denmark),
    Entry("dk1", 9, "The paper's kind of market, on real prices", "dk1", market.dk1),
    Entry("dk1-scores", None, "Scores in the paper's kind of market", "dk1", market.dk1_scores),
    Entry("battery", 11, "The bill against battery size", "batteries", batteries.size),
    Entry("charge", 12, "A week of prices, purchases and charge", "batteries", batteries.week),
    Entry("sinr", 6, "Cost against the SINR target", "sinr", network.sinr),
    Entry("fronthaul", 7, "Cost against fronthaul capacity", "fronthaul", network.fronthaul),
    Entry("errors", 13, "What channel errors cost", "errors", network.errors),
    Entry("sleep", 14, "What sleep saves", "sleep", network.sleep),
    Entry("solvers", 17, "The solvers compared", "solvers", solver_times.solvers),
)


def chosen(names: Sequence[str]) -> list[Entry]:
    """The entries with these names or numbers, or all of them."""
    by_name = {entry.name: entry for entry in ENTRIES}
    known = by_name | {str(entry.number): entry for entry in ENTRIES if entry.number}
    words = [word.strip().lower().replace("_", "-") for name in names for word in name.split(",")]
    for word in filter(None, words):
        if word not in known:
            raise InputError(
                f"There is no figure {word!r}. {suggest(word, by_name)} "
                "A scenario is given with --scenario."
            )
    wanted = [known[word] for word in words if word]
    return [entry for entry in ENTRIES if entry in wanted or not wanted]
