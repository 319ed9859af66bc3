"""What a run gives back."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from cran_opt.files.text import PathLike
from cran_opt.results import summary
from cran_opt.scenarios.model import Scenario
from cran_opt.world import World, channel_checksum
from formulations.case import Case
from formulations.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("trials", "arms", "slots", "terminals", "baseline")
"""Every result has the first three."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """The tables of one run, and what made them. `run` and `load` give one."""

    trials: pd.DataFrame
    """A row for each slot, frame, trial and RRH."""
    arms: pd.DataFrame
    """A row for each slot, RRH and package. Empty for a policy with no index."""
    slots: pd.DataFrame
    """A row for each slot."""
    terminals: pd.DataFrame | None = None
    """With `terminals=True`: a row for each slot, frame, trial and active terminal."""
    baseline: pd.DataFrame | None = None
    """With `baseline=True`: a row for each slot, beside buying nothing ahead."""
    scenario: Scenario
    info: Mapping[str, Any]
    """What `run.json` holds: the seed, policy, solver, versions, hashes and filled counts."""

    @property
    def policy(self) -> str:
        """The policy's name."""
        return self.info["policy"]

    @property
    def seed(self) -> int:
        return self.info["seed"]

    @property
    def filled(self) -> dict[str, int]:
        """How many values of each series were filled in, not read."""
        return dict(self.info["filled"])

    @property
    def complete(self) -> bool:
        """False if the run stopped early, so that the tables hold only its first slots."""
        return self.info["complete"]

    def case(self, slot: int, frame: int = 1, trial: int = 1) -> Case:
        """The case that a trial solved, at dispatch prices. Its channels are drawn again."""
        rows = self.trials
        for name, number in {"slot": slot, "frame": frame, "trial": trial}.items():
            found = rows[rows[name] == number]
            if found.empty:
                there = f"Choose from 1 to {rows[name].max()}." if len(rows) else "There is none."
                raise InputError(f"The result has no {name} {number!r} there. {there}")
            rows = found
        inputs = World(self.scenario, self.seed).slot(int(slot))
        if channel_checksum(inputs) != self.info["channel_checksums"][int(slot) - 1]:
            raise InputError(
                f"The channels drawn for slot {slot} are not those of the run. Random streams and "
                "rounding can change with NumPy's version and the processor: the run used NumPy "
                f"{self.info['versions']['numpy']}. The tables are unaffected."
            )
        ahead_w = rows.sort_values("rrh")["ahead_w"].to_numpy()
        return inputs.frames[int(frame) - 1].case.replace(ahead_w=ahead_w)

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load` opens. It must be new, empty, or an earlier saved result."""
        from cran_opt.results.storage import save

        save(self, folder)

    def summary(self) -> str:
        """A few lines: the purchases, the cost, the outages and the worst gap."""
        return summary.as_text(self)

    def plot(self) -> "Figure":
        """Cost and purchases over time."""
        from cran_opt.results.plot import plot_run

        return plot_run(self)

    def __repr__(self) -> str:
        return f"<Result: {summary.headline(self)}>"

    def _repr_html_(self) -> str:
        facts = "".join(
            f'<tr><th>{html.escape(label)}</th><td style="text-align: left">'
            f"{html.escape(text)}</td></tr>"
            for label, text in summary.facts(self)
        )
        purchases = summary.purchases(self).to_html(index=False, float_format="{:.4g}".format)
        title = html.escape(summary.headline(self))
        # The classes keep a notebook from reading a "$" in a name or a currency as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>Result</b> {title}</p>'
            f"<table>{facts}</table>{purchases}</div>"
        )
