"""An experiment's runs, read as the tables that figures take."""

from collections.abc import Collection, Mapping
from functools import cached_property

import pandas as pd

from cran_opt.comparisons.policies import compare_policies
from cran_opt.report.cache import RunCache
from cran_opt.report.sizes import Experiment, NotApplicableError, Variant
from cran_opt.results.result import Result
from cran_opt.runs.job import Job
from cran_opt.stats import COLUMNS
from formulations.links.reweighted import GAVE_UP


class Runs:
    """A seed with a failed run is left out whole, so that what is compared stays paired."""

    def __init__(
        self, experiment: Experiment, cache: RunCache, failed: Mapping[Job, str], style: str
    ) -> None:
        self.scenario, self.experiment, self._cache = experiment.scenario, experiment, cache
        self.style = style
        """Of its figures."""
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
    def comparisons(self) -> list[pd.DataFrame]:
        """The table of `compare_policies` for each variant, with its values as columns."""
        tables = [self._compared(variant).assign(**variant.values) for variant in self.variants]
        if any(table["cost"].isna().all() for table in tables):
            raise NotApplicableError("no frame was served by all the policies")
        return tables

    @property
    def comparison(self) -> pd.DataFrame:
        return pd.concat(self.comparisons, ignore_index=True)

    def trials(self, policies: Collection[str], *columns: str) -> pd.DataFrame:
        """These policies' trials, with each variant's values, as a sweep gives them."""
        wanted = ["policy", "seed", *COLUMNS, *columns]
        tables = [
            self._cache.table(job, "trials", wanted).assign(**variant.values)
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

    def _compared(self, variant: Variant) -> pd.DataFrame:
        """A seed at a time, so that few runs are in memory at once."""
        by_seed = ([j for j in variant.jobs if j.seed == s] for s in self.seeds)
        return pd.concat([compare_policies(map(self.result, jobs)) for jobs in by_seed])


def _gave_up(job: Job, reason: str) -> bool:
    return job.method.links == "reweighted" and GAVE_UP in reason
