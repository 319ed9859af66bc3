"""`Sweep`, the result of a sweep: its tables, read from its folder as they are needed."""

import html
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cran_opt.files.atomic import WriteError
from cran_opt.files.folder import as_folder
from cran_opt.files.ownership import check_folder
from cran_opt.files.text import PathLike
from cran_opt.pairing import GAIN, ROLES, gain_column
from cran_opt.policy_lookup import OWN
from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.scenarios.layers import normalised_key
from cran_opt.scenarios.scenario import Scenario
from cran_opt.stats import RECORDED
from cran_opt.sweeps.labels import Label, Labels, cast_label, describe_labels, label_of
from cran_opt.sweeps.manifest import Manifest, read_manifest
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.summary_table import (
    PairedRuns,
    ScenarioFacts,
    finished_runs,
    format_summary,
    read_scenario_facts,
    runs_with,
    summarise,
    summary_legend,
)
from cran_opt.sweeps.tasks import RECORD
from formulations.errors import InputError, suggest

_ROWS_SHOWN = 60


class Sweep:
    """The runs of a sweep. `sweep` and `load` give one.

    Each table is that of a `Result` with the varied keys, `policy` and `seed` in front, and is
    sorted by those. It is read from `folder` when it is first used, and holds no failed run.
    """

    def __init__(
        self, store: Store, manifest: Manifest, names: Iterable[str], policies: Iterable[str]
    ) -> None:
        self._store = store
        self._manifest = manifest
        self._run_names = list(names)
        self._policy_names = list(policies)
        self._label_columns = [*self.varied, "policy", "seed"]

    @property
    def folder(self) -> Path:
        """The folder that holds the runs."""
        return self._store.folder

    @property
    def varied(self) -> list[str]:
        """The varied keys, which are also their columns' names."""
        return list(self._manifest["varied"])

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario before any key was varied."""
        return self._store.scenario(self._manifest["scenario"]["folder"])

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
        trials = self._read_table("trials", lambda: tables.trials_table([], self.scenario))
        facts = [self._facts[run] for run in finished_runs(self._runs)["run"]]
        if not any(scenario.recorded_channels or scenario.battery for scenario in facts):
            return trials
        trials_by_run = trials.groupby(self._label_columns, sort=False)  # in the order of `facts`
        is_recorded = [scenario.recorded_channels for scenario in facts]
        if any(is_recorded):
            trials[RECORDED] = np.repeat(is_recorded, trials_by_run.size())
        if self.batteries is not None:
            batteries_by_run = self.batteries.groupby(self._label_columns)
            gains = []
            for scenario, (labels, rows) in zip(facts, trials_by_run, strict=True):
                batteries = batteries_by_run.get_group(labels) if scenario.battery else None
                gains.append(gain_column(rows, scenario.battery, batteries))
            trials[GAIN] = pd.concat(gains)
        return trials

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row for each run, slot, RRH and package."""
        return self._read_table("arms", lambda: tables.arms_table({}, 1, 0))

    @cached_property
    def slots(self) -> pd.DataFrame:
        """A row for each run and slot."""
        return self._read_table("slots", lambda: tables.slots_table([], self.scenario, skips=False))

    @cached_property
    def terminals(self) -> pd.DataFrame | None:
        """With `terminals=True`: a row for each run, slot, frame, trial and active terminal."""
        if not self._manifest["shared"]["terminals"]:
            return None
        return self._read_table("terminals", lambda: tables.terminals_table([], self.scenario))

    @cached_property
    def batteries(self) -> pd.DataFrame | None:
        """A row for each run with batteries, slot and RRH. None if no run has any."""
        if "stored_wh" not in self._runs:
            return None
        has_batteries = self._runs["stored_wh"].notna()
        return self._store.read("batteries", self._runs["run"][has_batteries])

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
        policies = [name for name in self._policy_names if (self._runs["policy"] == name).any()]
        if reference is None:
            reference = self._default_reference(policies)
        elif reference not in policies:
            raise InputError(
                f"The sweep has no policy {reference!r:.60}. {suggest(str(reference), policies)}"
            )
        pinned = self._labels_of(values)
        if pinned:
            self._find_runs(pinned)  # it refuses values that no run has
        summary = summarise(self._paired, self._runs, self._facts, policies, reference, pinned)
        if roles := policy_roles(self):
            summary.attrs = {ROLES: roles}
        return summary

    def to_latex(
        self,
        reference: str | None = None,
        values: Mapping[str, Any] | None = None,
        *,
        policies: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        labels: Mapping[Any, str] | None = None,
        math: bool = False,
    ) -> str:
        """The `summary` as a table for the LaTeX package booktabs, with its 95% intervals.

        Args:
            policies: Those whose rows are shown. The frames are still those that all served.
            columns: Of the summary. By default the cost, or with batteries the net cost, and the
                saving. Outages, failures and frames left out are shown wherever there are any.
            labels: Texts of your own, by the name of a policy, a varied key, one of its named
                values, or a column of the summary.
            math: Leave `$...$` in those texts and names as mathematics. All else is escaped.
        """
        from cran_opt.sweeps.latex import summary_latex  # it loads matplotlib

        return summary_latex(
            self.summary(reference, values),
            *money_units(self),
            policies=policies,
            columns=columns,
            labels=labels,
            with_math=math,
        )

    def result(self, policy: str, seed: int = 0, values: Mapping[str, Any] | None = None) -> Result:
        """One run, as `run` gives it. `values` has a value, or its name, for each varied key."""
        labels = self._labels_of(values)
        if labels.keys() != set(self.varied):
            raise InputError(f"values needs exactly the varied keys, which are {self.varied}.")
        runs = self._find_runs(labels | {"policy": policy, "seed": seed})
        result = self._store.result(runs["run"].iloc[0])
        role = self._role(policy)
        if role != policy:  # so that `none`, say, is still the baseline under another name
            result = replace(result, info={**result.info, "built_in": role})
        return result

    def save(self, folder: PathLike) -> None:
        """Copy the sweep's entire folder to a new or empty one, which `load` opens."""
        target = as_folder(folder).absolute()
        if target.resolve() == self.folder.resolve():
            return
        if target.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{target} is inside the sweep's own folder. Choose another.")
        # The copy is made beside the target and then renamed, so that half a copy never loads.
        staging = target.with_name(f".cran-opt-staging-{target.name}")
        try:
            check_folder(target, marker=None)  # it refuses a folder that is not empty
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
        table, legend = self._table_and_legend()
        if table.empty:
            return self._headline()
        return "\n\n".join([self._headline(), table.to_string(index=False), legend])

    def _repr_html_(self) -> str:
        table, legend = self._table_and_legend()
        # The classes keep a notebook from reading a "$" in a name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>Sweep</b> '
            f"{html.escape(self._headline())}</p>{table.to_html(index=False, max_rows=_ROWS_SHOWN)}"
            f"<p>{html.escape(legend)}</p></div>"
        )

    @cached_property
    def _runs(self) -> pd.DataFrame:
        """The table `runs`. Users get a copy of it, since they may change theirs."""
        runs = pd.DataFrame(
            self._store.records(self._run_names),
            columns=[*self._label_columns, *RECORD.names, "run"],
        )
        runs = runs.astype(dict.fromkeys(["cost", "worst_gap", "stored_wh", "served_share"], float))
        runs = runs.astype(dict.fromkeys(["outages", "failures", "solves"], "Int64"))
        if "on_failure" not in self._manifest["shared"]:  # the sweep does not skip failed frames
            del runs["failures"]
        for name in ("stored_wh", "served_share"):
            if runs[name].isna().all():
                del runs[name]
        return runs.sort_values(self._label_columns, ignore_index=True)

    @cached_property
    def _paired(self) -> PairedRuns:
        return PairedRuns(self._store, self._runs, self.varied)

    @cached_property
    def _facts(self) -> dict[str, ScenarioFacts]:
        return read_scenario_facts(self._store, self._runs, self.varied)

    def _labels_of(self, values: Mapping[str, Any] | None) -> dict[str, Label]:
        """A user's values, as the columns of the varied keys hold them."""
        if values is None:
            return {}
        column_types = self._manifest["varied"]
        if not isinstance(values, Mapping) or set(map(normalised_key, values)) - set(column_types):
            raise InputError(f"values is a dictionary of the varied keys, which are {self.varied}.")
        labels = {}
        for typed_key, value in values.items():
            key = normalised_key(typed_key)
            label = label_of(key, value)
            labels[key] = cast_label(label, "text") if column_types[key] == "text" else label
        return labels

    def _find_runs(self, labels: Labels) -> pd.DataFrame:
        """The rows of `runs` with these labels. It is an error if there are none."""
        runs = runs_with(self._runs, labels)
        if runs.empty:
            raise InputError(
                f"The sweep has no run with {describe_labels(labels)}. See its `runs`."
            )
        return runs

    def _role(self, name: str) -> str:
        """The built-in policy that runs under this name. For a user's policy, the name itself."""
        kind = self._manifest["policies"][name]
        return name if kind == OWN else kind

    def _default_reference(self, policies: list[str]) -> str:
        """`none`, under whatever name, or else the first policy."""
        for name in policies:
            if self._role(name) == "none":
                return name
        return policies[0] if policies else ""

    def _read_table(self, name: str, empty: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """One table of all the finished runs. If there are none, `empty` gives its columns."""
        finished = finished_runs(self._runs)
        if finished.empty:
            labels = finished[self._label_columns].reset_index(drop=True)
            return pd.concat([labels, empty()], axis=1)
        return self._store.read(name, finished["run"])

    def _headline(self) -> str:
        """A line such as "12 runs on small, varying terminals.sinr_db; 2 FAILED"."""
        noun = "run" if len(self._runs) == 1 else "runs"
        headline = f"{len(self._runs):,} {noun} on {self._manifest['scenario']['name']}"
        if self.varied:
            headline += f", varying {' and '.join(self.varied)}"
        if len(self.failed):
            headline += f"; {len(self.failed):,} FAILED"
        return headline

    def _table_and_legend(self) -> tuple[pd.DataFrame, str]:
        """The summary for reading, and what its columns mean."""
        summary = self.summary()
        if summary.empty:
            return summary, ""
        table = format_summary(summary)
        facts = self._facts.values()
        return table, summary_legend(summary, table.columns, self._runs, self.varied, facts)


def paired_runs(sweep: Sweep) -> PairedRuns:
    """The sweep's finished runs, and the frames on which they are compared."""
    return sweep._paired


def policy_roles(sweep: Sweep) -> dict[str, str]:
    """For each built-in policy that the sweep has under a label, its own name."""
    return {name: sweep._role(name) for name in sweep._policy_names if sweep._role(name) != name}


def money_units(sweep: Sweep) -> tuple[str, str]:
    """The currency of its costs and the unit of its prices. Both are empty if that is varied."""
    if "market.unit" in sweep.varied:
        return "", ""
    return sweep.scenario.currency, sweep.scenario.market.unit


def load_sweep(folder: Path) -> Sweep:
    """Every run that the folder holds now, even while a sweep is writing to it."""
    store = Store(folder)
    names = store.names()  # before the manifest, which then knows all their policies
    manifest = read_manifest(folder)
    return Sweep(store, manifest, names, manifest["policies"])
