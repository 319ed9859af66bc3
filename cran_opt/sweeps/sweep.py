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
from cran_opt.sweeps.admission import admitted
from cran_opt.sweeps.combinations import Grid, Policies, Vary, build_grid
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
        policies: A list of what `run` takes as a policy, or a dictionary that names them.
        seeds: A count N, for the seeds 0 to N − 1, or the seeds themselves.
        vary: For each dotted scenario key, and for `solver` or `links`, a list of values, or a
            dictionary that names them.
        solver: It, the options up to `terminals` and the solver's keywords are as for `run`.
        workers: How many processes do the runs: by default one for each core. With 1, they are
            done in this process.
        scheduler: A Dask scheduler's address or a `distributed.Client`, in place of `workers`.
        out: The folder that each run is stored in as it ends. Runs that it holds are checked,
            and not done again. By default a temporary one, which lasts as long as the `Sweep`, and
            is kept if the sweep stops early.
        progress: Show progress on standard error.

    Returns:
        The runs that were asked for. `load(out)` gives all that the folder holds.
    """
    scheduling.check_workers(workers, scheduler)
    check_keywords(sweep, solver_keywords)
    method: dict[str, Any] = {
        "solver": solver,
        "links": links,
        "gap": gap,
        "on_failure": on_failure,
    }
    method |= solver_keywords
    base = loading.scenario(scenario)
    grid = build_grid(base, policies, seeds, vary, method, reward=reward, terminals=terminals)
    if out is not None:
        store = Store(as_folder(out))
        return _complete(store, grid, workers, scheduler, progress, scheduling.SAME_COMMAND)
    store = Store(Path(tempfile.mkdtemp(prefix="cran-opt-sweep-")))
    remedy = (
        f"To do the rest, repeat the call with out={str(store.folder)!r}. "
        "That folder is temporary, so move it if you want to keep it."
    )
    try:
        done = _complete(store, grid, workers, scheduler, progress, remedy)
    except BaseException:
        if not store.finished():
            shutil.rmtree(store.folder, ignore_errors=True)
        raise
    weakref.finalize(store, shutil.rmtree, store.folder, ignore_errors=True)
    return done


def _complete(
    store: Store, grid: Grid, workers: int | None, scheduler: Any, progress: bool, remedy: str
) -> Sweep:
    """Do the runs that the store lacks. `remedy` says how to go on after a stop."""
    with (
        claim(store.folder, manifest.FILE, "sweep"),
        admitted(store, grid, workers, scheduler, progress) as joined,
    ):
        tasks = list(grid.tasks(joined["varied"]))
        with scheduling.saying_what_is_kept(store, tasks, remedy):
            if reasons := scheduling.complete(store, tasks, workers, scheduler, progress):
                first = next(reasons[task.name] for task in tasks if task.name in reasons)
                failed = f"{len(reasons):,} of {len(tasks):,} runs failed"
                warnings.warn(f"{failed}: see `failed`. The first: {first}", FailedRunsWarning, 3)
    names = [job.policy.name for job in grid.points[0].jobs]
    return Sweep(store, joined, (task.name for task in tasks), names)
