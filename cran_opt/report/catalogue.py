"""What `cran-opt figures` can make, in the order of its page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cran_opt.report import algorithms, batteries, market, network, policies, scores
from cran_opt.report.captions import PageSection
from cran_opt.report.runs import Runs
from formulations.errors import InputError, suggest


@dataclass(frozen=True)
class Entry:
    """A figure, or a table if it has no number. `experiment` is a method of `Design`."""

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
    Entry("scores", None, "The policies against the best super arm", "policies", scores.scores),
    Entry("dk1-scores", None, "The policies in a simplified DK1 market", "dk1", scores.dk1_scores),
    Entry("cost", 1, "Cost over the slots", "policies", policies.cost),
    Entry("regret", 2, "Cumulative regret", "policies", policies.regret),
    Entry("frame", 3, "Algorithm 1 in one frame", "policies", algorithms.frame),
    Entry("index", 4, "Algorithm 2's running index", "policies", algorithms.index),
    Entry("mix", 5, "Each RRH's energy mix", "policies", policies.mix),
    Entry("sinr", 6, "Cost and outages against the SINR target", "sinr", network.sinr),
    Entry("fronthaul", 7, "Cost against fronthaul capacity", "fronthaul", network.fronthaul),
    Entry("sensitivity", 8, "Sensitivity to the settings", "settings", algorithms.sensitivity),
    Entry("dk1", 9, "West Denmark's prices (DK1) in a simplified market", "dk1", market.dk1),
    Entry("daily", 10, "The policies through the day", "daily", policies.daily),
    Entry("battery", 11, "The bill against battery size", "batteries", batteries.size),
    Entry("charge", 12, "A week of prices, purchases and charge", "batteries", batteries.week),
    Entry("errors", 13, "Power and missed targets against channel error", "errors", network.errors),
    Entry("sleep", 14, "What sleep saves, against the SINR target", "sleep", network.sleep),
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
