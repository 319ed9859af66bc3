"""A run on its way to a worker, and its answer on the way back."""

import hashlib
import json
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cloudpickle

from cran_opt import __version__
from cran_opt.runs.job import Job
from cran_opt.sweeps.labels import Labels
from formulations.case import Case
from formulations.errors import InputError

RUN_NAME = re.compile(r"[A-Za-z0-9][\w-]*-seed\d+-[0-9a-f]{16}")


@dataclass(frozen=True, eq=False)
class Task:
    """A run, with the name of its files and the columns that its rows start with."""

    name: str
    labels: Labels
    job: Job


@dataclass(frozen=True, eq=False)
class Parcel:
    """A task and its pickles. The scenario is apart: it can be large, and many runs share it."""

    task: Task
    scenario: bytes
    rest: bytes


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer:
    """A run as Parquet files, ready to store."""

    record: bytes
    """Its row of `runs`."""
    tables: Mapping[str, bytes]
    reason: str = ""
    """Why it failed, if it did."""
    failed_case: Case | None = None


def run_name(labels: Labels, identity: Mapping[str, Any]) -> str:
    """A file name that people can read, and that no other identity has."""
    policy = re.sub(r"[^A-Za-z0-9]+", "-", str(labels["policy"])).strip("-")[:40] or "policy"
    return f"{policy}-seed{labels['seed']}-{digest_of(identity)}"


def digest_of(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def parcels(tasks: Iterable[Task]) -> Iterator[Parcel]:
    """Pickle each task when its turn comes, and a scenario once for the tasks in a row with it."""
    modules, scenario, pickled = _users_modules(), None, b""
    for task in tasks:
        fields = dict(vars(task.job))
        if fields.pop("scenario") is not scenario:
            scenario, pickled = task.job.scenario, _pickled(task.job.scenario, modules)
        yield Parcel(task, pickled, _pickled((__version__, task.labels, fields), modules))


def _users_modules() -> list[types.ModuleType]:
    """Imported `.py` files that are not installed, which a worker elsewhere could not import."""
    paths = sysconfig.get_paths()
    installed = (paths["stdlib"], paths["purelib"], *site.getsitepackages())
    installed += (site.getusersitepackages(),)
    return [
        module
        for name, module in list(sys.modules.items())
        if "." not in name
        and type(module) is types.ModuleType
        and module.__name__ == name
        and "__path__" not in vars(module)
        and str(vars(module).get("__file__")).endswith(".py")
        and not vars(module)["__file__"].startswith(installed)
    ]


def _pickled(value: object, by_value: list[types.ModuleType]) -> bytes:
    with ExitStack() as undo:
        for module in by_value:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(
                f"A policy, solver or function of yours cannot be sent to a worker: {error}. "
                "Keep locks and open files out of it and of the globals that it reads, "
                "or use one worker."
            ) from error
