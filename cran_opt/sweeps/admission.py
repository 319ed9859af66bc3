"""Let a sweep into a folder only if today's code would give every finished run that it holds.

That includes the runs which the sweep does not ask for, whenever it adds new ones beside them.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from cran_opt.policy_lookup import OWN, NamedPolicy, find_policies, policy
from cran_opt.progress import notify
from cran_opt.results.identity import (
    FUNCTION,
    by_another_release,
    differences,
    digest_of,
    is_function_note,
    scenario_differences,
    scenario_identity,
    with_raised_limits,
)
from cran_opt.runs.job import Job, our_digest
from cran_opt.runs.replay import Depth
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.sweeps import scheduling
from cran_opt.sweeps.combinations import Grid
from cran_opt.sweeps.labels import Labels, holds, in_words
from cran_opt.sweeps.manifest import FILE, FORMAT, Manifest, begun, point_key, read_manifest
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import Task
from formulations.errors import InputError
from formulations.options import SolveOptions
from formulations.registry import available_solvers

_ELSEWHERE = "Choose another folder, or delete that one."
_RENAME = "Give the new policy another name, or choose another folder."


@contextmanager
def admitted(
    store: Store, grid: Grid, workers: int | None, scheduler: Any, progress: bool
) -> Iterator[Manifest]:
    """Add a grid to a claimed folder's manifest, or refuse it and leave the folder as it was.

    Failed runs bind nobody: what never ran to its end may be repaired and tried again.
    """
    held = read_manifest(store.folder) if (store.folder / FILE).exists() else None
    manifest, jobs = begun(grid), {}
    if held and store.finished():
        manifest = _joined(store, held, manifest)
    for point in grid.points:
        jobs[point_key(point.columns(manifest["varied"]), manifest)] = point.jobs[0]
    digests = {key: job.code_digest() for key, job in jobs.items()}
    if store.finished():
        digests |= _Checker(store, grid, manifest).check(workers, scheduler, progress)
    elif held and any(held[key] != manifest[key] for key in ("scenario", "shared", "varied")):
        for name in store.names():
            store.remove(name)
    elif held:
        manifest["policies"] = dict(held["policies"])

    manifest["policies"] |= {job.policy.name: job.policy.kind for job in grid.points[0].jobs}
    for key, digest in digests.items():
        if digest not in manifest["code"].get(key, []):
            manifest["code"][key] = [digest]
    if manifest != held:
        FORMAT.write(store.folder / FILE, manifest)
    store.put_scenario(grid.scenario)
    try:
        yield manifest
    finally:  # a solver that counts or caches as it works is still the same solver
        after = {key: job.code_digest() for key, job in jobs.items()}
        if changed := [key for key in after if after[key] not in manifest["code"][key]]:
            for key in changed:
                manifest["code"][key] = [manifest["code"][key][0], after[key]]
            FORMAT.write(store.folder / FILE, manifest)


def _joined(store: Store, held: Manifest, new: Manifest) -> Manifest:
    """The folder's manifest, if the new sweep varies the same keys of the same scenario."""
    manifest = copy.deepcopy(held) | {"shared": new["shared"]}
    versions = {"versions": {"cran-opt": held.get("cran-opt")}}
    if held["varied"].keys() != new["varied"].keys():
        theirs, ours = (" and ".join(each["varied"]) or "nothing" for each in (held, new))
        _refuse(store, [f"it varies {theirs}, not {ours}"])
    for key, kind in held["varied"].items():
        if not holds(kind, new["varied"][key]):
            _refuse(
                store, [f"its column {key} has the type {kind}, which cannot hold the new values"]
            )
    stored = held["scenario"]
    if "scenario_values" not in stored:  # release 0.1 began it
        scenario = loading.load_scenario(store.scenario_folder(stored["folder"]))
        stored = {"name": stored["name"], "folder": stored["folder"], **scenario_identity(scenario)}
        manifest["scenario"] = stored
    if found := scenario_differences(stored | versions, new["scenario"]):
        _refuse(store, found, by_another_release(stored | versions, new["scenario"]))
    return manifest


def _refuse(store: Store, found: list[str], note: str = "", remedy: str = _ELSEWHERE) -> NoReturn:
    raise InputError(f"{store.folder} holds a different sweep ({'; '.join(found)}).{note} {remedy}")


@dataclass(frozen=True, eq=False)
class _Today:
    """How the stored runs of one policy at one combination of values would be done today."""

    job: Job
    identity: dict[str, Any]
    code_digest: str
    has_policy: bool
    """False for a user's policy that this sweep was not given. Its solves can still be checked."""


class _Checker:
    """Compares each finished run with what the sweep would do in its place."""

    def __init__(self, store: Store, grid: Grid, manifest: Manifest) -> None:
        self._store, self._grid, self._manifest = store, grid, manifest
        self._points = {
            point_key(point.columns(manifest["varied"]), manifest): point for point in grid.points
        }
        self._todays: dict[tuple[str, str], _Today | None] = {}
        self._scenarios: dict[str, Scenario] = {}
        self._stated = scenario_identity(grid.scenario)

    def check(self, workers: int | None, scheduler: Any, progress: bool) -> dict[str, str]:
        """Refuse if a run differs. Otherwise give the code digest that each point now holds for."""
        finished, varied = self._store.finished(), self._manifest["varied"]
        adds_runs = any(task.name not in finished for task in self._grid.tasks(varied))
        replays: dict[str, tuple[Task, Depth]] = {}
        digests, identities = {}, {}
        for name in sorted(finished):
            labels, info = self._store.labels_and_info(name)
            key = point_key(labels, self._manifest)
            if key not in self._points and not adds_runs:
                continue
            if "scenario_values" not in info:  # release 0.1 kept these elsewhere
                info["policy_kind"] = self._manifest["policies"][labels["policy"]]
                stored = scenario_identity(self._stored_scenario(info))
                info["scenario_values"] = stored["scenario_values"]
            if (today := self._today(key, labels, info)) is None:
                continue
            self._compare_values(name, labels, info, today)
            job, digests[key] = replace(today.job, seed=info["seed"]), today.code_digest
            if depth := Depth.of(job, today.code_digest in self._manifest["code"].get(key, [])):
                depth = replace(depth, policy=depth.policy and today.has_policy)
                # Runs that were copied from one value of a policy's option to another are one.
                alike = {**today.identity, "scenario_fingerprint": today.code_digest}
                replays[digest_of([alike, job.seed])] = Task(name, labels, job), depth
                # Not all of `info`, which has a checksum for each slot.
                held = {each: info[each] for each in ("versions", "scenario_values")}
                identities[name] = held, today.identity
        if in_full := sum(depth.solves == "all" for _, depth in replays.values()):
            notify(
                f"{in_full:,} of the runs in {self._store.folder} were stored with other code or "
                "libraries. They are solved again, once, to see that they still hold."
            )
        replayed = scheduling.replayed(
            self._store, [*replays.values()], workers, scheduler, progress
        )
        with closing(replayed):
            for task, found in replayed:
                if found:
                    note = by_another_release(*identities[task.name], found.part)
                    remedy = _ELSEWHERE
                    if found.part == "policy" and task.job.policy.own:
                        remedy = _RENAME
                    raise InputError(
                        f"{self._store.folder} holds a run that would now give other tables "
                        f"({in_words(task.labels)}): {found.reason}.{note} "
                        f"The folder is kept as it was. {remedy}"
                    )
        return digests

    def _compare_values(
        self, name: str, labels: Labels, info: dict[str, Any], today: _Today
    ) -> None:
        wanted = today.identity | {"seed": info["seed"]}
        if not today.has_policy:
            wanted |= {key: info[key] for key in ("policy", "policy_kind", "policy_options")}
        if point_key(labels, self._manifest) not in self._points:  # its scenario is the stored one
            wanted["scenario_fingerprint"] = info["scenario_fingerprint"]
        raised = with_raised_limits(info, wanted)
        if raised["method"] != info["method"]:  # they may be, if they cut none of its solves short
            statuses = self._store.read("trials", [name], ["status"])["status"]
            if not statuses.isin(["feasible", "failed"]).any():
                info = raised
        if found := differences(info, wanted):
            where = {key: label for key, label in labels.items() if key != "seed"}
            remedy = _ELSEWHERE
            if any(info[key] != wanted[key] for key in ("policy_kind", "policy_options")):
                remedy = _RENAME
            found[0] = f"its runs with {in_words(where)} had {found[0]}"
            _refuse(self._store, found, by_another_release(info, wanted), remedy)

    def _today(self, key: str, labels: Labels, info: dict[str, Any]) -> _Today | None:
        """None for a run that cannot be played, and that no new run could contradict."""
        place = key, str(labels["policy"])
        if place not in self._todays:
            point = self._points.get(key)
            job = point.jobs[0] if point else self._job_at_other_values(key, labels, info)
            self._todays[place] = None
            if job:
                found = self._policy(key, info)
                if found is None and job.scenario.battery and not self._ran_on_our_code(key):
                    raise InputError(
                        f"{self._store.folder} holds runs of your policy {info['policy']!r} with "
                        "batteries, whose controller may have changed since. To check that, give "
                        "the policy too, or choose another folder."
                    )
                job = replace(job, policy=found or find_policies(["none"], {})[0])
                self._todays[place] = _Today(job, job.identity(), job.code_digest(), bool(found))
        return self._todays[place]

    def _policy(self, key: str, info: dict[str, Any]) -> NamedPolicy | None:
        """The one that the sweep gives this label, or else the built-in one that the run had."""
        name, stored = info["policy"], info["policy_options"]
        jobs = self._points.get(key, self._grid.points[0]).jobs
        given = next((job.policy for job in jobs if job.policy.name == name), None)
        if given is None and info["policy_kind"] == OWN:
            return None
        if given is None:
            [built_in] = find_policies([policy(info["policy_kind"], **stored)], {})
            return replace(built_in, name=name)
        if key in self._points or given.kind != info["policy_kind"]:
            return given
        varied = {each.split(".")[1] for each in self._grid.kinds if each.startswith("policy.")}
        options = {option: value for option, value in stored.items() if option in varied}
        if FUNCTION in options.values():
            return None
        return given.made_again(
            {k: v for k, v in given.options.items() if k not in varied} | options
        )

    def _job_at_other_values(self, key: str, labels: Labels, info: dict[str, Any]) -> Job | None:
        """A run at values that the sweep does not ask for, from the scenario stored with it."""
        job, scenario = self._grid.points[0].jobs[0], self._with_functions(info)
        method = self._method(labels, info)
        if scenario and method:
            return replace(job, scenario=scenario, options=method)
        has_own_code = job.reward or job.has_own_solver or self._given_own(info["policy"])
        if has_own_code or not self._ran_on_our_code(key):
            raise InputError(
                f"{self._store.folder} holds a run with {in_words(labels)}, which cannot be "
                "checked against today's code without that function or solver of yours. "
                "Give it too among the varied values, or choose another folder."
            )
        return None

    def _ran_on_our_code(self, key: str) -> bool:
        """Whether the runs at these values are known to hold for today's source and libraries."""
        digests = self._manifest["code"].get(key, [])
        return any(digest.startswith(our_digest()) for digest in digests)

    def _given_own(self, name: str) -> bool:
        return any(job.policy.own for job in self._grid.points[0].jobs if job.policy.name == name)

    def _with_functions(self, info: dict[str, Any]) -> Scenario | None:
        """A run's stored scenario, which only names functions, with those of the sweep's own."""
        given = {
            f"{section}.{key}": value
            for section, table in self._grid.scenario._document.items()
            if isinstance(table, dict)
            for key, value in table.items()
            if _holds(callable, value) and f"{section}.{key}" not in self._grid.kinds
        }
        stored = self._stored_scenario(info)
        # Any override has the defaults worked out again, as they are for the new runs. So the
        # keys that the sweep sets in place of a default must be set here too.
        values, defaults = (self._stated[key] for key in ("scenario_values", "scenario_defaults"))
        for key in stored._defaults:
            if key in values and key not in defaults and key not in self._grid.kinds:
                given[key] = values[key]
        scenario = loading.scenario(stored, {"learning.slots": stored.learning.slots, **given})
        return None if _holds(is_function_note, scenario._document) else scenario

    def _method(self, labels: Labels, info: dict[str, Any]) -> SolveOptions | None:
        """Today's solver options, with the run's own values of those that are varied."""
        arguments = dict(self._grid.method)
        if "links" in labels:
            arguments["links"] = info["method"]["links"]
        if "solver" in labels:
            given = [
                point.jobs[0].options.solver
                for point in self._grid.points
                if point.labels["solver"] == labels["solver"] and point.jobs[0].has_own_solver
            ]
            if not given and info["solver"] not in available_solvers():
                return None
            arguments["solver"] = given[0] if given else info["solver"]
        return SolveOptions.of(**arguments)

    def _stored_scenario(self, info: dict[str, Any]) -> Scenario:
        fingerprint = info["scenario_fingerprint"]
        if fingerprint not in self._scenarios:
            folder = self._store.scenario_folder(fingerprint)
            self._scenarios[fingerprint] = loading.load_scenario(folder)
        return self._scenarios[fingerprint]


def _holds(is_wanted: Callable[[Any], bool], value: Any) -> bool:
    """Whether a part of a scenario is, or has within it, such a value."""
    if is_wanted(value):
        return True
    within = list(value.values()) if isinstance(value, dict) else value
    return isinstance(within, list) and any(_holds(is_wanted, each) for each in within)
