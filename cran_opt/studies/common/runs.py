"""An experiment's runs, read as the tables that figures take."""

from collections.abc import Collection, Mapping
from functools import cached_property

import pandas as pd

from cran_opt.catalogue import BUILT_IN
from cran_opt.comparisons.policies import compare_runs, own_totals
from cran_opt.pairing import COLUMNS, GAIN, Pairing, gain_column
from cran_opt.results.result import Result
from cran_opt.runs.job import Job
from cran_opt.scenarios.scenario import world_of
from cran_opt.stats import RECORDED
from cran_opt.studies.common.cache import RunCache
from cran_opt.studies.common.experiment import Experiment, NotApplicableError, Variant
from formulations.search.links_reweighted import GAVE_UP


class Runs:
    """A seed with a failed run is left out entirely, so that what is compared stays paired."""

    def __init__(
        self,
        experiment: Experiment,
        cache: RunCache,
        failed: Mapping[Job, str],
        style: str,
        progress: bool,
    ) -> None:
        self.scenario, self.experiment, self._cache = experiment.scenario, experiment, cache
        self.style = style
        """Of its figures."""
        self.progress = progress
        """Whether a section that does long work of its own shows how far it has come."""
        self.failed = {job: failed[job] for job in experiment.jobs if job in failed}
        """Every run that failed, with the reason."""
        self.faults = {job: why for job, why in self.failed.items() if not _gave_up(job, why)}
        """The same, less the frames for which the reweighting heuristic found no links."""
        lost = {job.seed for job in self.faults}
        self.lost_seeds = sorted(lost)
        self.seeds = sorted({job.seed for job in experiment.jobs} - lost)
        self.links = experiment.links

    @property
    def variants(self) -> list[Variant]:
        """Each with its finished runs."""
        if not self.seeds:
            raise NotApplicableError("a run of every seed failed")
        return [
            Variant(variant.values, [job for job in variant.jobs if self._counts(job)])
            for variant in self.experiment.variants
        ]

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The table of `compare_policies`, with each variant's values as columns."""
        variants = self.variants
        jobs = [(k, job) for k, variant in enumerate(variants) for job in variant.jobs]
        runs = pd.DataFrame(
            {"variant": k, "policy": job.policy.name, "seed": job.seed, "run": job}
            | own_totals(self._cache.table(job, "slots"))
            for k, job in jobs
        )
        pairing = Pairing(
            runs, ["variant", "policy"], lambda job: self._cache.table(job, "trials", COLUMNS)
        )
        table = compare_runs(runs, ["variant"], pairing, self.result)
        frames = table.groupby(["variant", "policy"])["frames"].sum()
        if not frames.groupby("variant").all().any():  # a hard variant must not blank the others
            raise NotApplicableError("no frame was served by all the policies")
        values = pd.DataFrame([variant.values for variant in variants], range(len(variants)))
        return table.join(values, on="variant").drop(columns="variant")

    @property
    def own_policies(self) -> list[str]:
        """The names of the user's policies among those compared."""
        return [name for name in self.comparison["policy"].unique() if name not in BUILT_IN]

    def has_policy(self, name: str) -> bool:
        return any(job.policy.name == name for job in self.experiment.jobs)

    def with_own(self, *built_in: str) -> list[str]:
        """The curves of a figure: those of these policies that ran, and the user's.

        A panel takes five. So the user's stand right after `cmab`, with which they are to be
        compared, and the flat line of `none` makes room for them.
        """
        ran = [name for name in built_in if self.has_policy(name)]
        if not self.own_policies:
            return ran
        return ["cmab", *self.own_policies, *(name for name in ran if name not in ("cmab", "none"))]

    def trials(self, policies: Collection[str], *columns: str) -> pd.DataFrame:
        """These policies' trials, with each variant's values, as a sweep gives them."""
        wanted = ["policy", "seed", *COLUMNS, *columns]
        tables = [
            self._trials(job, wanted).assign(**variant.values)
            for variant in self.variants
            for policy in policies
            for job in variant.jobs
            if job.policy.name == policy
        ]
        table = pd.concat(tables, ignore_index=True)
        if table["total_cost"].isna().all():
            raise NotApplicableError("no frame was served")
        return table

    def slots(self) -> pd.DataFrame:
        """Every run's slots, with each variant's values."""
        tables = [
            self._cache.table(job, "slots").assign(**variant.values)
            for variant in self.variants
            for job in variant.jobs
        ]
        return pd.concat(tables, ignore_index=True)

    def first(self, policy: str) -> Result:
        """A policy's run with the lowest seed, at the first variant."""
        return self.result(next(job for job in self.variants[0].jobs if job.policy.name == policy))

    def result(self, job: Job) -> Result:
        return self._cache.result(job)

    def _counts(self, job: Job) -> bool:
        return job.seed in self.seeds and job not in self.failed

    def _trials(self, job: Job, columns: list[str]) -> pd.DataFrame:
        if job.scenario.terminals.overload is not None:
            columns = [*columns, "served_share"]
        trials = self._cache.table(job, "trials", columns)
        if job.scenario.channel.file is not None:
            trials[RECORDED] = True
        if battery := world_of(job.scenario, 0).battery:
            result = self.result(job)
            trials[GAIN] = gain_column(result.trials, battery, result.batteries)
        return trials


def _gave_up(job: Job, reason: str) -> bool:
    return job.options.links == "reweighted" and GAVE_UP in reason
