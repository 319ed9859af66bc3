"""What a run gives back."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bandit.policy import Policy
from cran_opt.engine.batteries import with_batteries
from cran_opt.files.folder import as_folder
from cran_opt.files.text import PathLike
from cran_opt.results.run_audit import audit
from cran_opt.results.run_folder import save
from cran_opt.results.summary_text import Summary
from cran_opt.results.tables import TABLES
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.world.checksums import channel_checksum, frame_checksums
from formulations.errors import InputError
from formulations.problem.case import Case

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    batteries: pd.DataFrame | None = None
    """With batteries: a row for each slot and RRH."""
    learner: Policy | None = None
    """The run's copy of the policy, as it ended. It is neither saved nor pickled."""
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
        for name, wanted in {"slot": slot, "frame": frame, "trial": trial}.items():
            found = rows[rows[name] == wanted]
            if found.empty:
                there = f"Choose from 1 to {rows[name].max()}." if len(rows) else "There is none."
                raise InputError(f"The result has no {name} {wanted!r} there. {there}")
            rows = found
        slot, frame, world = int(slot), int(frame), world_of(self.scenario, self.seed)
        checksum = self.info["channel_checksums"][slot - 1]
        if "frame_checksums" in self.info:
            inputs, stored = world.slot(slot, frame), self.info["frame_checksums"][slot - 1].split()
            drawn, same = inputs.frames[0], frame_checksums(checksum, inputs) == stored[frame - 1]
        else:
            inputs = world.slot(slot)
            drawn, same = inputs.frames[frame - 1], channel_checksum(inputs) == checksum
        if not same:
            raise InputError(
                f"The channels drawn for slot {slot} are not those of the run. Random streams and "
                "rounding can change with NumPy's version and the processor: the run used NumPy "
                f"{self.info['versions']['numpy']}. The tables are unaffected."
            )
        rows, case = rows.sort_values("rrh"), drawn.case
        if self.batteries is not None and (battery := world.battery):
            now, before = (
                self.batteries.query(f"slot == {t}").sort_values("rrh") for t in (slot, slot - 1)
            )
            stored_wh = before["stored_wh"].to_numpy() if len(before) else battery.initial_wh
            power_w = now["power_w"].to_numpy()
            if self.info["hindsight"]:  # each frame had a power of its own
                power_w = (rows["charge_w"] - rows["discharge_w"]).to_numpy()
            case = with_batteries(drawn, battery, stored_wh, now["value"].to_numpy(), power_w)
        return case.replace(ahead_w=rows["ahead_w"].to_numpy())

    def save(self, folder: PathLike) -> None:
        """Write a folder that `load` opens. It must be new, empty, or an earlier saved result."""
        save(as_folder(folder), tables_of(self), self.scenario, self.info)

    def audit(self) -> pd.DataFrame:
        """Work the accounts out again, from the tables and the scenario alone.

        It gives a row for each `check`, with its `worst` relative error and whether that is `ok`.
        """
        return audit(tables_of(self), self.scenario, self.seed)

    def summary(self) -> str:
        """A few lines: the purchases, the cost, the outages and the worst gap."""
        if self.slots.empty:
            return headline(self)
        told = Summary(tables_of(self), self.scenario, self.info)
        table = told.purchases().to_string(index=False, float_format="{:.4g}".format, na_rep="-")
        lines = [f"{label + ':':<17}{text}" for label, text in told.facts()]
        return "\n".join([headline(self), "", table, "", *lines])

    def plot(self) -> "Figure":
        """Cost and purchases over time."""
        from cran_opt.plots.run_plot import plot_run

        return plot_run(tables_of(self), headline(self), self.policy, self.scenario.currency)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"learner": None}  # a user's policy may hold what cannot be pickled

    def __repr__(self) -> str:
        return f"<Result: {headline(self)}>"

    def _repr_html_(self) -> str:
        told = Summary(tables_of(self), self.scenario, self.info)
        rows = "".join(
            f'<tr><th>{html.escape(label)}</th><td style="text-align: left">'
            f"{html.escape(text)}</td></tr>"
            for label, text in told.facts()
        )
        table = told.purchases().to_html(index=False, float_format="{:.4g}".format)
        title = html.escape(headline(self))
        # The classes keep a notebook from reading a "$" in a name or a currency as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>Result</b> {title}</p>'
            f"<table>{rows}</table>{table}</div>"
        )


def role_of(result: Result) -> str:
    """The policy's name, or that of the built-in one which a sweep gave another."""
    return result.info.get("built_in", result.policy)


def stored_wh(result: Result) -> pd.Series:
    """What all the batteries hold at the end of each slot."""
    assert result.batteries is not None
    return result.batteries.groupby("slot")["stored_wh"].sum()


def tables_of(result: Result) -> dict[str, pd.DataFrame]:
    """The tables that a result has, by name."""
    return {name: table for name in TABLES if (table := getattr(result, name)) is not None}


def headline(result: Result) -> str:
    info = result.info
    first, last = info.get("period", (1, result.scenario.learning.slots))
    planned, since = last - first + 1, f" from slot {first}" if first > 1 else ""
    slots = f"{planned}" if result.complete else f"{info['finished_slots']} of {planned}"
    return (
        f"{result.policy} on {result.scenario.name}, seed {result.seed}, {slots} slots{since}, "
        f"solver {info['solver']}, links {info['method']['links']}"
    )
