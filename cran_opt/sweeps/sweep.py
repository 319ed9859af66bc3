"""Run every combination of policies, seeds and scenario values."""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from bandit.exploration import Reward
from cran_opt.files.folder import as_folder, claim
from cran_opt.files.text import PathLike
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.sweeps import manifest, scheduling
from cran_opt.sweeps.admission import admit_sweep
from cran_opt.sweeps.combinations import Policies, SweepGrid, Vary, build_grid
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.sweep_result import Sweep
from formulations.options import SolverKeywords, check_keywords
from formulations.problem.interface import Solver

if TYPE_CHECKING:
    from distributed import Client


class FailedRunsWarning(UserWarning):
    """Some runs of a sweep failed, so its tables lack them."""


def sweep(
    scenario: Scenario | PathLike = "paper",
    policies: Policies = "cmab",
    seeds: int | Iterable[int] = 1,
    vary: Vary | None = None,
    *,
    solver: str | Solver = "native",
    links: str = "exact",
    gap: float | None = None,
    on_failure: str = "stop",
    reward: Reward | None = None,
    terminals: bool = False,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    out: PathLike | None = None,
    progress: bool = False,
    **solver_keywords: Unpack[SolverKeywords],
) -> Sweep:
    """Run every combination of policies, seeds and values. Each run's tables are those of `run`.

    A run that fails is a row of `Sweep.failed`, and a warning. The others go on.

    Args:
        scenario: A `Scenario`, a built-in name or a TOML path.
        policies: A list of what `run` takes as a policy, or a dictionary from labels to those.
        seeds: A count N, for the seeds 0 to N − 1, or the seeds themselves.
        vary: For each dotted scenario key, and for `solver` or `links`, a list of values, or a
            dictionary from your own labels to the values.
        solver: As for `run`. So are `links`, `gap`, `on_failure`, `reward`, `terminals` and the
            solver's keywords.
        workers: How many processes do the runs: by default one for each core. With 1, they are
            done in this process.
        scheduler: A Dask scheduler's address or a `distributed.Client`, in place of `workers`.
        out: The folder that each run is stored in as it ends. Runs that it holds are checked,
            and not done again. By default a temporary one, which lasts as long as the `Sweep`, and
            is kept if the sweep stops after some runs have finished.
        progress: Show progress on standard error.

    Returns:
        The runs that were asked for. `load(out)` gives all that the folder holds.
    """
    scheduling.check_workers(workers, scheduler)
    check_keywords(sweep, solver_keywords)
    solver_arguments = {
        "solver": solver,
        "links": links,
        "gap": gap,
        "on_failure": on_failure,
        **solver_keywords,
    }
    scenario = loading.scenario(scenario)
    grid = build_grid(scenario, policies, seeds, vary, solver_arguments, reward, terminals)
    if out is not None:
        store = Store(as_folder(out))
        return _run_grid(store, grid, workers, scheduler, progress, scheduling.SAME_COMMAND)

    store = Store(Path(tempfile.mkdtemp(prefix="cran-opt-sweep-")))
    remedy = (
        f"To do the rest, repeat the call with out={str(store.folder)!r}. "
        "That folder is temporary, so move it if you want to keep it."
    )
    try:
        result = _run_grid(store, grid, workers, scheduler, progress, remedy)
    except BaseException:
        if not store.finished():  # otherwise the message has named the folder, which is kept
            shutil.rmtree(store.folder, ignore_errors=True)
        raise
    # The `Sweep` reads its tables from the folder, which is deleted when nothing uses it any more.
    weakref.finalize(store, shutil.rmtree, store.folder, ignore_errors=True)
    return result


def _run_grid(
    store: Store, grid: SweepGrid, workers: int | None, scheduler: Any, progress: bool, remedy: str
) -> Sweep:
    """Check the stored runs, and do the missing ones. `remedy` says how to go on after a stop."""
    with (
        claim(store.folder, manifest.FILE, "sweep"),
        admit_sweep(store, grid, workers, scheduler, progress) as folder_manifest,
    ):
        tasks = list(grid.tasks(folder_manifest["varied"]))
        with scheduling.saying_what_is_kept(store, tasks, remedy):
            reasons = scheduling.complete(store, tasks, workers, scheduler, progress)
            if reasons:
                first = next(reasons[task.name] for task in tasks if task.name in reasons)
                warnings.warn(
                    f"{len(reasons):,} of {len(tasks):,} runs failed: see `failed`. "
                    f"The first: {first}",
                    FailedRunsWarning,
                    stacklevel=3,
                )
    run_names = [task.name for task in tasks]
    return Sweep(store, folder_manifest, run_names, [policy.name for policy in grid.policies])
