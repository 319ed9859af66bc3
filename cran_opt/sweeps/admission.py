"""Decide whether a sweep may use the runs in a folder, and add its own to them.

It may only if today's code would give the folder's finished runs. Otherwise old and new numbers
would stand in one table. There are three checks, from the cheapest to the most expensive:

1. The sweep varies the same keys of the same scenario as the folder's runs did.
2. Each stored run was asked for the same values as it would be today. `results.identity` decides.
3. Each stored run gives the same tables when it is played again. `runs.replay` decides, and also
   says how much of the run must be played.

Checks 2 and 3 set a stored run beside the job that `rebuilding` makes for it. Failed runs are not
checked, so that users may repair whatever made them fail.
"""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from cran_opt.progress import notify
from cran_opt.results.identity import (
    Identity,
    by_another_release,
    differences,
    digest_of,
    scenario_differences,
    scenario_identity,
    with_raised_limits,
)
from cran_opt.runs.replay import Depth, Difference
from cran_opt.sweeps import scheduling
from cran_opt.sweeps.combinations import SweepGrid
from cran_opt.sweeps.labels import Labels, can_hold, describe_labels
from cran_opt.sweeps.manifest import (
    FILE,
    Manifest,
    combination_key,
    combinations_by_key,
    known_digests,
    new_manifest,
    read_manifest,
    write_manifest,
)
from cran_opt.sweeps.rebuilding import JobRebuilder, RebuiltJob
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import Task
from formulations.errors import InputError

_USE_ANOTHER_FOLDER = "Choose another folder, or delete that one."
_RENAME_THE_POLICY = "Give the new policy another name, or choose another folder."


@contextmanager
def admit_sweep(
    store: Store, grid: SweepGrid, workers: int | None, scheduler: Any, progress: bool
) -> Iterator[Manifest]:
    """Enter a sweep in a claimed folder's manifest, or refuse it and leave the folder as it was.

    The sweep's runs are to be done inside the `with` block, which is given the manifest.
    """
    stored_manifest = read_manifest(store.folder) if (store.folder / FILE).exists() else None
    manifest = new_manifest(grid)
    if stored_manifest and store.finished():
        manifest = _check_same_sweep(store, stored_manifest, manifest)
        digests = _code_digests(grid, manifest)
        replays, checked_digests = _check_identities(store, grid, manifest)
        _check_replays(store, replays, workers, scheduler, progress)
        digests |= checked_digests
    else:
        digests = _code_digests(grid, manifest)
        if stored_manifest:
            _keep_or_drop_failed_runs(store, stored_manifest, manifest)

    manifest["policies"] |= {policy.name: policy.kind for policy in grid.policies}
    for key, digest in digests.items():
        if digest not in known_digests(manifest, key):
            manifest["code"][key] = [digest]
    if manifest != stored_manifest:
        write_manifest(store.folder, manifest)
    store.put_scenario(grid.scenario)
    try:
        yield manifest
    finally:
        _note_digests_after_running(store, grid, manifest)


# Check 1: the sweep.


def _check_same_sweep(store: Store, stored: Manifest, new: Manifest) -> Manifest:
    """Refuse other varied keys or another scenario. Give the manifest that both sweeps share."""
    if stored["varied"].keys() != new["varied"].keys():
        reason = f"it varies {_varied_keys(stored)}, not {_varied_keys(new)}"
        raise _different_sweep(store, [reason])
    for key, column_type in stored["varied"].items():
        if not can_hold(column_type, new["varied"][key]):
            reason = f"its column {key} has the type {column_type}"
            raise _different_sweep(store, [f"{reason}, which cannot hold the new values"])

    # Solver limits may have been raised. Check 2 compares the solver options run by run.
    manifest = copy.deepcopy(stored) | {"shared": new["shared"]}
    if "scenario_values" not in stored["scenario"]:  # release 0.1 did not list them
        name, folder = stored["scenario"]["name"], stored["scenario"]["folder"]
        values = scenario_identity(store.scenario(folder))
        manifest["scenario"] = {"name": name, "folder": folder, **values}
    identity = manifest["scenario"] | {"versions": {"cran-opt": stored.get("cran-opt")}}
    if reasons := scenario_differences(identity, new["scenario"]):
        raise _different_sweep(store, reasons, by_another_release(identity, new["scenario"]))
    return manifest


def _varied_keys(manifest: Manifest) -> str:
    return " and ".join(manifest["varied"]) if manifest["varied"] else "nothing"


def _different_sweep(
    store: Store, reasons: list[str], note: str = "", remedy: str = _USE_ANOTHER_FOLDER
) -> InputError:
    return InputError(
        f"{store.folder} holds a different sweep ({'; '.join(reasons)}).{note} {remedy}"
    )


# Check 2: the values that each run was asked for.


@dataclass(frozen=True, eq=False)
class _RunToReplay:
    """A stored run that has passed check 2, and still needs check 3."""

    task: Task
    depth: Depth
    stored_identity: Identity
    wanted_identity: Identity


def _check_identities(
    store: Store, grid: SweepGrid, manifest: Manifest
) -> tuple[list[_RunToReplay], dict[str, str]]:
    """Refuse a finished run that was asked for other values than it would be today.

    Returns:
        The runs that must be played again, and today's code digest for each combination that was
        checked.
    """
    finished = store.finished()
    requested = combinations_by_key(grid, manifest)
    adds_runs = any(task.name not in finished for task in grid.tasks(manifest["varied"]))
    rebuilder = JobRebuilder(store, grid, manifest)
    replays: dict[str, _RunToReplay] = {}
    digests = {}
    for name in sorted(finished):
        labels, info = store.labels_and_info(name)
        key = combination_key(labels, manifest)
        if key not in requested and not adds_runs:
            continue  # this run is not used, and no new run will stand beside it
        if "scenario_values" not in info:  # release 0.1 kept these two outside the run's file
            info["policy_kind"] = manifest["policies"][labels["policy"]]
            scenario = rebuilder.stored_scenario(info)
            info["scenario_values"] = scenario_identity(scenario)["scenario_values"]
        rebuilt = rebuilder.rebuild(labels, info)
        if rebuilt is None:
            continue
        _check_identity(store, name, labels, info, rebuilt)
        digests[key] = rebuilt.code_digest

        job = replace(rebuilt.job, seed=info["seed"])
        depth = Depth.of(job, is_same_code=rebuilt.code_digest in known_digests(manifest, key))
        if depth is None:
            continue
        if not rebuilt.has_policy:
            depth = replace(depth, policy=False)
        # The rest of `info` is not kept, since it has a checksum for each slot.
        stored_identity = {part: info[part] for part in ("versions", "scenario_values")}
        replay = _RunToReplay(Task(name, labels, job), depth, stored_identity, rebuilt.identity)
        replays[_same_for_copies(rebuilt, job.seed)] = replay
    return list(replays.values()), digests


def _check_identity(
    store: Store, name: str, labels: Labels, info: Identity, rebuilt: RebuiltJob
) -> None:
    """Refuse one stored run, whose `run.json` is `info`, if its values are not the job's."""
    wanted = rebuilt.identity_in_place_of(info)
    raised = with_raised_limits(info, wanted)
    # A higher limit on nodes or iterations changes nothing in a run that never reached the limit.
    if raised["method"] != info["method"] and _every_solve_was_proven(store, name):
        info = raised
    reasons = differences(info, wanted)
    if not reasons:
        return

    series = {key: label for key, label in labels.items() if key != "seed"}
    reasons[0] = f"its runs with {describe_labels(series)} had {reasons[0]}"
    with_new_policy = {**info, **{key: wanted[key] for key in ("policy_kind", "policy_options")}}
    remedy = _RENAME_THE_POLICY if differences(info, with_new_policy) else _USE_ANOTHER_FOLDER
    raise _different_sweep(store, reasons, by_another_release(info, wanted), remedy)


def _every_solve_was_proven(store: Store, name: str) -> bool:
    statuses = store.read("trials", [name], ["status"])["status"]
    return not statuses.isin(["feasible", "failed"]).any()


def _same_for_copies(rebuilt: RebuiltJob, seed: int) -> str:
    """A key that a run shares with its copies, so that only one of them is played again.

    A run is copied to each value of a varied option that its policy does not take. The copies'
    identities differ only in the scenario's fingerprint, which covers the `[policy]` table.
    """
    identity = {**rebuilt.identity, "scenario_fingerprint": None}
    return digest_of([identity, rebuilt.code_digest, seed])


# Check 3: the tables that each run gives today.


def _check_replays(
    store: Store, replays: list[_RunToReplay], workers: int | None, scheduler: Any, progress: bool
) -> None:
    """Play the runs again on the sweep's workers, and refuse the first one that differs."""
    in_full = sum(replay.depth.solves == "all" for replay in replays)
    if in_full:
        notify(
            f"{in_full:,} of the runs in {store.folder} were stored with other code or "
            "libraries. They are solved again, once, to see that they still hold."
        )
    by_name = {replay.task.name: replay for replay in replays}
    runs = [(replay.task, replay.depth) for replay in replays]
    with closing(scheduling.replayed(store, runs, workers, scheduler, progress)) as outcomes:
        for task, difference in outcomes:
            if difference:
                raise _changed_run(store, by_name[task.name], difference)


def _changed_run(store: Store, replay: _RunToReplay, difference: Difference) -> InputError:
    note = by_another_release(replay.stored_identity, replay.wanted_identity, difference.part)
    if difference.part == "policy" and replay.task.job.policy.own:
        remedy = _RENAME_THE_POLICY
    else:
        remedy = _USE_ANOTHER_FOLDER
    return InputError(
        f"{store.folder} holds a run that would now give other tables "
        f"({describe_labels(replay.task.labels)}): {difference.reason}.{note} "
        f"The folder is kept as it was. {remedy}"
    )


# Keeping the manifest up to date.


def _keep_or_drop_failed_runs(store: Store, stored: Manifest, new: Manifest) -> None:
    """A folder with no finished run takes any sweep. Its failures stay only for the same one."""
    if all(stored[section] == new[section] for section in ("scenario", "shared", "varied")):
        new["policies"] = dict(stored["policies"])
    else:
        for name in store.names():
            store.remove(name)


def _code_digests(grid: SweepGrid, manifest: Manifest) -> dict[str, str]:
    """Today's code digest for each combination that the sweep asks for. Its policies share it."""
    return {
        key: combination.jobs[0].code_digest()
        for key, combination in combinations_by_key(grid, manifest).items()
    }


def _note_digests_after_running(store: Store, grid: SweepGrid, manifest: Manifest) -> None:
    """A solver that counts or caches as it works now has another digest, but is the same solver."""
    changed = {
        key: digest
        for key, digest in _code_digests(grid, manifest).items()
        if digest not in known_digests(manifest, key)
    }
    for key, digest in changed.items():
        before_any_run = known_digests(manifest, key)[0]
        manifest["code"][key] = [before_any_run, digest]
    if changed:
        write_manifest(store.folder, manifest)
