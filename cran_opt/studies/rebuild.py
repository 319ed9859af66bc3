"""Do the runs that the chosen figures lack, then draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.style

from cran_opt.progress import counting, notify
from cran_opt.studies import page
from cran_opt.studies.common.cache import RunCache
from cran_opt.studies.common.experiment import Experiment, NotApplicableError
from cran_opt.studies.common.request import Request
from cran_opt.studies.common.runs import Runs
from cran_opt.studies.contents import Entry
from cran_opt.studies.page import PAGE, RUNS, Folder, Options
from cran_opt.sweeps.scheduling import work_of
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
    request: Request,
    out: Path,
    *,
    options: Options,
    replaces_others: bool,
    style: str = "wide",
    progress: bool = False,
    **running: Any,
) -> Report:
    """Write these entries, and keep the folder's others. `running` is for `RunCache.complete`.

    A figure that was drawn with other `options` is refused, unless `replaces_others`.
    """
    # The entries of one study share its function `experiment`, which is the key here.
    experiments: dict[Callable[[Request], Experiment], Experiment] = {}
    unavailable = {}
    for study in dict.fromkeys(entry.experiment for entry in entries):
        try:
            experiments[study] = study(request)
        except NotApplicableError as reason:
            unavailable[study] = str(reason)

    # Refuse before any run is made, since the runs can take an hour.
    planned = [entry for entry in entries if entry.experiment in experiments]
    before = Folder(out)
    before.check([PAGE, *(file for entry in planned for file in entry.files)])
    if not replaces_others:
        for entry in planned:
            before.check_options(entry, _that_change(entry, options))

    cache = RunCache(out / RUNS / __version__)
    for study, first_stage in experiments.items():
        if first_stage.next_stage is not None:
            if progress:
                notify("The policies' options are tuned first. The figures' own runs follow.")
            failed = cache.complete(first_stage.jobs, progress=progress, **running)
            tuning = Runs(first_stage, cache, failed, style, progress)
            experiments[study] = first_stage.next_stage(tuning)

    # The longest runs go first, so that no worker is left alone with one at the end.
    jobs = [job for experiment in experiments.values() for job in experiment.jobs]
    jobs.sort(key=work_of, reverse=True)
    failed = cache.complete(jobs, progress=progress, **running) if jobs else {}
    stored = {
        study: Runs(each, cache, failed, style, progress) for study, each in experiments.items()
    }

    report, folder = Report(), Folder(out)
    for runs in stored.values():
        for job, why in runs.faults.items():
            report.failures[f"{job.policy.name}, seed {job.seed} of {job.scenario.name}"] = why
    with counting("figure", len(entries), 0, progress) as count_one:
        for entry in entries:
            files: dict[str, bytes] = {}
            try:
                if entry.experiment in unavailable:
                    raise NotApplicableError(unavailable[entry.experiment])
                with matplotlib.style.context(["default", _STYLE]):
                    section = entry.section(stored[entry.experiment])
                    files = page.files(entry, section)
                folder.sections[entry.name] = page.markdown(entry, section, request.quick)
                folder.options[entry.name] = _that_change(entry, options)
                report.written.append(entry)
            except NotApplicableError as reason:
                report.skipped[entry.name] = str(reason)
                # An earlier one stays, with its own caption.
                if not (out / entry.files[0]).exists():
                    folder.sections[entry.name] = page.skipped(entry, str(reason))
            folder.write({**files, PAGE: page.readme(folder.sections)})
            count_one()
    return report


def _that_change(entry: Entry, options: Options) -> Options:
    """`--dk1` changes only the studies on that market."""
    if entry.needs_dk1:
        return options
    return {option: value for option, value in options.items() if option != "--dk1"}
