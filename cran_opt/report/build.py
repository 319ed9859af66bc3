"""Do the runs that the chosen figures lack, then draw them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.style

from cran_opt.report import page
from cran_opt.report.cache import RunCache
from cran_opt.report.catalogue import Entry
from cran_opt.report.experiments import Design
from cran_opt.report.page import PAGE, RUNS, Folder
from cran_opt.report.runs import Runs
from cran_opt.report.sizes import Experiment, NotApplicableError
from cran_opt.version import __version__

_STYLE = {"font.size": 9, "hatch.linewidth": 0.5}


@dataclass
class Report:
    """Reasons are by the entry's name, and by the run."""

    written: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def build(
    entries: Sequence[Entry],
    design: Design,
    out: Path,
    *,
    quick: bool = False,
    style: str = "wide",
    **running: Any,
) -> Report:
    """Write these entries, and keep the folder's others. `running` is for `RunCache.complete`."""
    experiments: dict[str, Experiment] = {}
    unavailable: dict[str, str] = {}
    for name in dict.fromkeys(entry.experiment for entry in entries):
        try:
            experiments[name] = getattr(design, name)()
        except NotApplicableError as reason:
            unavailable[name] = str(reason)
    planned = [file for entry in entries if entry.experiment in experiments for file in entry.files]
    Folder(out).check([PAGE, *planned])

    cache = RunCache(out / RUNS / __version__)  # another release may decide otherwise
    if "field" in experiments:
        trial = design.tuning()
        tried = Runs(trial, cache, cache.complete(trial.jobs, **running), style)
        with suppress(NotApplicableError):  # nothing was served, as the figures will say
            experiments["field"] = design.field(tried.comparison.groupby("policy")["cost"].mean())

    # The longest runs go first, so that no worker is left alone with one at the end.
    jobs = [job for experiment in experiments.values() for job in experiment.jobs]
    jobs.sort(key=lambda job: -job.scenario.learning.slots * job.scenario.learning.frames)
    failed = cache.complete(jobs, **running) if jobs else {}
    stored = {name: Runs(each, cache, failed, style) for name, each in experiments.items()}

    report, folder = Report(), Folder(out)
    for runs in stored.values():
        for job, why in runs.faults.items():
            report.failures[f"{job.policy.name}, seed {job.seed} of {job.scenario.name}"] = why
    for entry in entries:
        files: dict[str, bytes] = {}
        try:
            if entry.experiment in unavailable:
                raise NotApplicableError(unavailable[entry.experiment])
            with matplotlib.style.context(["default", _STYLE]):
                section = entry.section(stored[entry.experiment])
                files = page.files(entry, section)
            folder.sections[entry.name] = page.markdown(entry, section, quick)
            report.written.append(entry)
        except NotApplicableError as reason:
            report.skipped[entry.name] = str(reason)
            if not (out / entry.files[0]).exists():  # an earlier one stays, with its own caption
                folder.sections[entry.name] = page.skipped(entry, str(reason))
        folder.write({**files, PAGE: page.readme(folder.sections)})
    return report
