"""What a sweep gives back."""

import html
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.files.atomic import WriteError
from cran_opt.files.folder import as_folder
from cran_opt.files.markup import latex_table
from cran_opt.files.ownership import is_ours
from cran_opt.files.text import PathLike
from cran_opt.pairing import GAIN, gain_column
from cran_opt.policy_lookup import OWN
from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.scenarios.layers import normalised_key
from cran_opt.scenarios.loading import load_scenario
from cran_opt.scenarios.scenario import Scenario
from cran_opt.stats import RECORDED
from cran_opt.sweeps.labels import Label, cast, in_words, label_of
from cran_opt.sweeps.manifest import Manifest, read_manifest
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.summary_table import (
    PairedRuns,
    Point,
    matching,
    points_of,
    readable,
    summarise,
)
from cran_opt.sweeps.tasks import RECORD
from formulations.errors import InputError, suggest

_ROWS_SHOWN = 60
_HEADINGS = {
    "policy": "Policy",
    "failed": "Failed",
    "left_out": "Frames left out",
    "outages": "Outages",
    "failures": "Failures",
    "stored_wh": "Left (Wh)",
    "cost": "Cost",
    "net_cost": "Net cost",
    "saving": "Saving",
    "share": "Share",
}


class Sweep:
    """The runs of a sweep. `sweep` and `load` give one.

    Each table is that of a `Result` with the varied keys, `policy` and `seed` in front, and is
    sorted by those. It is read from `folder` when it is first used, and holds no failed run.
    """

    def __init__(
        self, store: Store, manifest: Manifest, names: Iterable[str], policies: Iterable[str]
    ) -> None:
        self._store, self._manifest = store, manifest
        self._names, self._policies = list(names), list(policies)
        self._labels = [*self.varied, "policy", "seed"]

    @property
    def folder(self) -> Path:
        return self._store.folder

    @property
    def varied(self) -> list[str]:
        """The varied keys, which are also their columns' names."""
        return list(self._manifest["varied"])

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario before any key was varied."""
        return load_scenario(self._store.scenario_folder(self._manifest["scenario"]["folder"]))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run: its status, the reason if it failed, and its totals."""
        return self._runs.copy()

    @property
    def failed(self) -> pd.DataFrame:
        """The rows of `runs` that failed."""
        return self._runs[self._runs["status"] == "failed"].reset_index(drop=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each run, slot, frame, trial and RRH.

        A figure sees only this table, so it gets what else a comparison needs to know:
        `recorded_channels` if any run has those, and `battery_gain` if any has batteries.
        """
        trials = self._table("trials", tables.trials_table([], self.scenario))
        points = [self._points[run] for run in self._runs["run"] if run in self._points]
        if not any(point.recorded_channels or point.battery for point in points):
            return trials
        # Both tables have the runs in one order.
        runs = trials.groupby(self._labels, sort=False)
        if any(point.recorded_channels for point in points):
            trials[RECORDED] = np.repeat([point.recorded_channels for point in points], runs.size())
        if self.batteries is not None:
            stored, gains = self.batteries.groupby(self._labels), []
            for point, (labels, rows) in zip(points, runs, strict=True):
                batteries = stored.get_group(labels) if point.battery else None
                gains.append(gain_column(rows, point.battery, batteries))
            trials[GAIN] = pd.concat(gains)
        return trials

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row for each run, slot, RRH and package."""
        return self._table("arms", tables.arms_table({}, 1, 0))

    @cached_property
    def slots(self) -> pd.DataFrame:
        """A row for each run and slot."""
        return self._table("slots", tables.slots_table([], self.scenario, skips=False))

    @cached_property
    def terminals(self) -> pd.DataFrame | None:
        """With `terminals=True`: a row for each run, slot, frame, trial and active terminal."""
        if not self._manifest["shared"]["terminals"]:
            return None
        return self._table("terminals", tables.terminals_table([], self.scenario))

    @cached_property
    def batteries(self) -> pd.DataFrame | None:
        """A row for each run with batteries, slot and RRH. None if no run has any."""
        if "stored_wh" not in self._runs:
            return None
        return self._store.read("batteries", self._runs["run"][self._runs["stored_wh"].notna()])

    def summary(
        self, reference: str | None = None, values: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """A row for each combination of values and policy: cost and saving, with 95% intervals.

        All rows are on the same frames: those that every policy served at every value, of the
        seeds that all of them finished. `saving` is net of the change in stored energy, and is
        paired by seed with `reference`: by default `none` if the sweep has it, and otherwise its
        first policy. `values` pins the reference to one value of some varied keys, so that their
        other values are paired with that one.
        """
        present = [name for name in self._policies if (self._runs["policy"] == name).any()]
        if reference is None:
            buying_nothing = [name for name in present if self._role(name) == "none"]
            reference = next(iter(buying_nothing + present), "")
        elif reference not in present:
            raise InputError(
                f"The sweep has no policy {reference!r:.60}. {suggest(str(reference), present)}"
            )
        labels = self._labels_of(values)
        if labels and matching(self._runs, labels).empty:
            raise InputError(f"The sweep has no run with {in_words(labels)}. See its `runs`.")
        return summarise(self._paired, self._runs, self._points, present, reference, labels)

    def to_latex(
        self, reference: str | None = None, values: Mapping[str, Any] | None = None
    ) -> str:
        """The `summary` as a table for the LaTeX package booktabs, with its 95% intervals."""
        summary = self.summary(reference, values)
        counts = summary.filter(["left_out", "outages", "failures"])
        zeros = [name for name in counts if not counts[name].any()]
        table = readable(summary).drop(columns=["seeds", "frames", "solves", *zeros])
        header = [_HEADINGS.get(name, name) for name in table]
        return latex_table([header, *table.astype(object).to_numpy()], len(self.varied) + 1)

    def result(self, policy: str, seed: int = 0, values: Mapping[str, Any] | None = None) -> Result:
        """One run, as `run` gives it. `values` has a value, or its name, for each varied key."""
        labels = self._labels_of(values)
        if labels.keys() != set(self.varied):
            raise InputError(f"values needs exactly the varied keys, which are {self.varied}.")
        labels |= {"policy": policy, "seed": seed}
        found = matching(self._runs, labels)
        if found.empty:
            raise InputError(f"The sweep has no run with {in_words(labels)}. See its `runs`.")
        result, role = self._store.result(found["run"].iloc[0]), self._role(policy)
        return result if role == policy else replace(result, info={**result.info, "built_in": role})

    def save(self, folder: PathLike) -> None:
        """Copy the sweep's whole folder to a new or empty one, which `load` opens."""
        target = as_folder(folder).absolute()
        if target.resolve() == self.folder.resolve():
            return
        if target.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{target} is inside the sweep's own folder. Choose another.")
        staging = target.with_name(f".cran-opt-staging-{target.name}")
        try:
            is_ours(target, marker=None)  # it refuses a folder that is not empty
            shutil.rmtree(staging, ignore_errors=True)
            shutil.copytree(self.folder, staging, ignore=shutil.ignore_patterns(".*"))
            if target.exists():
                target.rmdir()
            staging.rename(target)
        except OSError as error:
            raise WriteError(f"Cannot write to {target}: {error!s:.300}.") from None
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def __repr__(self) -> str:
        return f"<Sweep: {self._headline()}>"

    def __str__(self) -> str:
        table, legend = self._shown()
        if table.empty:
            return self._headline()
        return "\n\n".join([self._headline(), table.to_string(index=False), legend])

    def _repr_html_(self) -> str:
        table, legend = self._shown()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>Sweep</b> '
            f"{html.escape(self._headline())}</p>{table.to_html(index=False, max_rows=_ROWS_SHOWN)}"
            f"<p>{html.escape(legend)}</p></div>"
        )

    @cached_property
    def _runs(self) -> pd.DataFrame:
        """Our own copy, since a user may change `runs`."""
        runs = pd.DataFrame(
            self._store.records(self._names), columns=[*self._labels, *RECORD.names, "run"]
        )
        runs = runs.astype(dict.fromkeys(["cost", "worst_gap", "stored_wh"], float))
        runs = runs.astype(dict.fromkeys(["outages", "failures", "solves"], "Int64"))
        if "on_failure" not in self._manifest["shared"]:
            del runs["failures"]
        if runs["stored_wh"].isna().all():
            del runs["stored_wh"]
        return runs.sort_values(self._labels, ignore_index=True)

    @cached_property
    def _paired(self) -> PairedRuns:
        return PairedRuns(self._store, self._runs, self.varied)

    @cached_property
    def _points(self) -> dict[str, Point]:
        return points_of(self._store, self._runs, self.varied)

    def _labels_of(self, values: Mapping[str, Any] | None) -> dict[str, Label]:
        """A user's values, as the columns of the varied keys hold them."""
        kinds, labels = self._manifest["varied"], {}
        if not isinstance(values, Mapping | None) or set(map(normalised_key, values or ())) - set(
            kinds
        ):
            raise InputError(f"values is a dictionary of the varied keys, which are {self.varied}.")
        for typed, value in (values or {}).items():
            label = label_of(key := normalised_key(typed), value)
            labels[key] = cast(label, "text") if kinds[key] == "text" else label
        return labels

    def _role(self, label: str) -> str:
        """The built-in policy that runs under this label, or else the label."""
        kind = self._manifest["policies"][label]
        return label if kind == OWN else kind

    def _table(self, name: str, empty: pd.DataFrame) -> pd.DataFrame:
        finished = self._runs[self._runs["status"] == "finished"]
        if finished.empty:
            return pd.concat([finished[self._labels].reset_index(drop=True), empty], axis=1)
        return self._store.read(name, finished["run"])

    def _headline(self) -> str:
        runs, failed = self._runs, len(self.failed)
        varied = f", varying {' and '.join(self.varied)}" if self.varied else ""
        return (
            f"{len(runs):,} run{'s' * (len(runs) != 1)} on {self._manifest['scenario']['name']}"
            + varied
            + (f"; {failed:,} FAILED" if failed else "")
        )

    def _shown(self) -> tuple[pd.DataFrame, str]:
        """The summary for reading, and what its columns mean."""
        summary = self.summary()
        if summary.empty:
            return summary, ""
        table = readable(summary)
        return table, "\n".join(self._legend(summary, table))

    def _legend(self, summary: pd.DataFrame, table: pd.DataFrame) -> Iterator[str]:
        everywhere = " at every value" if self.varied else ""
        yield f"cost: the bill of a slot, on the frames that every policy served{everywhere}."
        if len({point.slot_minutes for point in self._points.values()}) > 1:
            yield "      The slots differ in length, and their bills with them."
        yield "left_out: the share of the row's frames that are not among those."
        if not summary["frames"].any() and self._runs["cost"].notna().any():
            yield "      No frame is left. Repeat the sweep there with fewer values or policies."
        if "failures" in table:
            yield "failures: frames skipped. They are left out as outages are."
        if "stored_wh" in table:
            yield "stored_wh: what the batteries hold at the end."
            yield "net_cost: the bill, less the worth of the energy that the batteries gained."
        if "saving" in table:
            values = " at the same values" if self.varied else ""
            cost, reference = "net cost" if "net_cost" in table else "cost", summary["reference"][0]
            yield f"saving: against the {cost} of {reference}{values}, paired by seed."
            if any(key.partition(".")[0] == "battery" for key in self.varied):
                yield "        So it has the same batteries. summary(values=...) pins it to one."
        if summary.filter(["cost_high", "saving_high"]).notna().any(axis=None):
            yield "± and brackets: 95% intervals over seeds."
        if any(point.recorded_channels for point in self._points.values()):
            yield "Recorded channels give no interval, since every seed meets the same ones."


def paired_runs(sweep: Sweep) -> PairedRuns:
    """The sweep's finished runs, and the frames on which they are compared."""
    return sweep._paired


def load_sweep(folder: Path) -> Sweep:
    """Every run that the folder holds now, even while a sweep is writing to it."""
    store = Store(folder)
    names = store.names()  # before the manifest, which then knows all their policies
    manifest = read_manifest(folder)
    return Sweep(store, manifest, names, manifest["policies"])
