"""Make a result from the slots that a run has finished."""

import json
import platform
from functools import cache
from importlib import metadata
from typing import Any

from cran_opt.results import tables
from cran_opt.results.result import Result
from cran_opt.simulation.simulation import Loop
from cran_opt.version import __version__


def result_of(loop: Loop) -> Result:
    job, records = loop.job, loop.records
    rrhs, learning = job.scenario.network.rrhs, job.scenario.learning
    return Result(
        trials=tables.trials_table(records, rrhs),
        arms=tables.arms_table(loop.finished_arms(), rrhs, learning.packages),
        slots=tables.slots_table(records, has_clock=loop.setting.slot_minutes is not None),
        terminals=tables.terminals_table(records, rrhs) if job.terminals else None,
        baseline=tables.baseline_table(records, learning.frames) if job.baseline else None,
        scenario=job.scenario,
        info=_info(loop),
    )


def _info(loop: Loop) -> dict[str, Any]:
    """What `run.json` holds, as JSON gives it back."""
    job, foresight = loop.job, loop.foresight
    solver_version = getattr(job.method.solver, "version", None)
    info = {
        **loop.identity,
        "scenario": job.scenario.name,
        "policy_options": dict(job.policy.options),
        "feedback": job.policy.feedback,
        "finished_slots": len(loop.records),
        "complete": len(loop.records) == job.scenario.learning.slots,
        "hindsight": foresight and {"solves": foresight.solves, "note": dict(foresight.note)},
        "versions": {**_versions(), "solver": solver_version},
        "input_hashes": dict(job.scenario.input_hashes),
        "filled": dict(job.scenario.filled),
        "channel_checksums": [record.checksum for record in loop.records],
    }
    return json.loads(json.dumps(info, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "scipy", "pandas", "numba", "cvxpy")
    return {
        "cran-opt": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
