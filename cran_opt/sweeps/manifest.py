"""`sweep.json`: what a folder's runs have in common, so that no others are mixed with them."""

import copy
import json
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from cran_opt.files.folder import Format
from cran_opt.results.identity import differences, other_code, warn_of_solver, with_raised_limits
from cran_opt.runs.job import Job
from cran_opt.scenarios import loading
from cran_opt.scenarios.loading import SCENARIO_FILE
from cran_opt.scenarios.scenario import Scenario, named_hashes, storable
from cran_opt.sweeps.grid import METHOD_KEYS, Grid, Point
from cran_opt.sweeps.labels import Labels, holds, in_words
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.tasks import digest_of
from cran_opt.usercode.fingerprint import deep_fingerprint, fingerprint
from cran_opt.version import __version__
from formulations.errors import InputError

FILE = "sweep.json"
FORMAT = Format("sweep")
_SECTIONS = ("scenario", "shared", "varied", "policies", "points")
_OF_SCENARIO = ("name", "folder", "fingerprint", "settings", "input_hashes")

Manifest = dict[str, Any]


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE
    manifest = FORMAT.read(path)
    lacking = [key for key in _SECTIONS if not isinstance(manifest.get(key), dict)]
    lacking = lacking or [key for key in _OF_SCENARIO if key not in manifest["scenario"]]
    if lacking:
        raise InputError(f"{path} is damaged: it lacks {lacking[0]!r}. Restore it.")
    return manifest


def admit(store: Store, grid: Grid) -> Manifest:
    """Add a grid to a claimed folder's manifest, or refuse it if it contradicts finished runs.

    Failed runs bind nobody: a policy that never ran to its end may be mended and tried again.
    """
    held = read_manifest(store.folder) if (store.folder / FILE).exists() else None
    manifest = _begun(grid)
    kept = held and _with_limits(store, copy.deepcopy(held), manifest["shared"])
    if kept and (found := list(_differences(kept, manifest))):
        _give_way(store, {}, "; ".join(found), "Choose another folder, or delete that one.")
    elif kept:
        manifest = kept
    if manifest.get("cran-opt") != __version__:
        warnings.warn(
            f"This sweep was begun with cran-opt {manifest.get('cran-opt')}, whose runs may differ "
            f"from those of {__version__}.",
            stacklevel=1,
        )
    for job in grid.points[0].jobs:
        _admit_policy(store, manifest, job)
    for point in grid.points:
        _admit_point(store, manifest, point)
    _admit_code(store, manifest, grid)
    if not (store.scenario_folder(manifest["scenario"]["folder"]) / SCENARIO_FILE).exists():
        manifest["scenario"]["folder"] = grid.scenario.fingerprint()[:16]
    if manifest != held:
        FORMAT.write(store.folder / FILE, manifest)
    store.put_scenario(grid.scenario)
    return manifest


@lru_cache(maxsize=1)
def world_fingerprint(scenario: Scenario) -> str:
    """A scenario's fingerprint without `[policy]`, of which each policy takes only its own part."""
    return loading.scenario(scenario, {"policy": None} if scenario.policy else None).fingerprint()


def policy_options(job: Job) -> dict[str, Any]:
    """The options that a job's policy takes."""
    return _as_json(job.policy.options)


def _begun(grid: Grid) -> Manifest:
    """The manifest of a new folder, before its policies and points."""
    scenario, identity = grid.scenario, grid.points[0].jobs[0].identity()
    shared = {key: identity[key] for key in ("reward_fingerprint", "terminals")}
    shared |= {key: value for key, value in identity["method"].items() if key not in grid.kinds}
    document = tomllib.loads(scenario.to_toml())
    return {
        "cran-opt": __version__,
        "scenario": {
            "name": scenario.name,
            "folder": scenario.fingerprint()[:16],
            "fingerprint": world_fingerprint(scenario),
            "settings": dict(_settings(document)),
            "input_hashes": named_hashes(scenario),
        },
        "shared": shared,
        "varied": grid.kinds,
        "policies": {},
        "points": {},
    }


def _with_limits(store: Store, held: Manifest, wanted: Mapping[str, Any]) -> Manifest:
    """Limits may be raised, to mend failed runs, if they cut no solve of a finished run short."""
    raised = with_raised_limits(held["shared"], wanted)
    if raised != held["shared"]:
        statuses = (store.read("trials", [name], ["status"])["status"] for name in store.finished())
        if not any((each == "feasible").any() for each in statuses):
            held["shared"] = raised
    return held


def _settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key and its value, cut short, to say how two scenarios differ."""
    for key, value in table.items():
        if key == "file" or prefix + key in ("format", "name", "record", "policy"):
            continue
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, f"{value!s:.80}"


def _differences(held: Manifest, new: Manifest) -> Iterator[str]:
    """In what the folder's sweep is not the new one, in words."""
    if held["varied"].keys() != new["varied"].keys():
        theirs, ours = (" and ".join(each["varied"]) or "nothing" for each in (held, new))
        yield f"it varies {theirs}, not {ours}"
        return
    for key, kind in held["varied"].items():
        if not holds(kind, new["varied"][key]):
            yield f"its column {key} has the type {kind}, which cannot hold the new values"
    if held["scenario"]["fingerprint"] != new["scenario"]["fingerprint"]:
        found = list(_scenario_differences(held["scenario"], new["scenario"]))
        yield from found[:3] or ["another scenario"]
    yield from differences(held["shared"], new["shared"])


def _scenario_differences(held: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for file, digest in new["input_hashes"].items():
        if digest not in held["input_hashes"].values():
            yield f"other data than is now in the input file {file}"
    for key in {**held["settings"], **new["settings"]}:
        theirs, ours = (each["settings"].get(key, "unset") for each in (held, new))
        if theirs != ours:
            yield f"a scenario with {key} {theirs}, not {ours}"


def _admit_policy(store: Store, manifest: Manifest, job: Job) -> None:
    varied = _varied_options(manifest)
    policy, cls = job.policy, type(job.policy.fresh())
    # A fingerprint takes in the options, which may be varied. A built-in policy has none.
    code = fingerprint(cls) if policy.fingerprint and policy.options else policy.fingerprint
    options = {key: value for key, value in policy_options(job).items() if key not in varied}
    entry = {"class": cls.__name__, "fingerprint": code, "options": options}
    if (held := manifest["policies"].get(policy.name, entry)) != entry:
        theirs = held["options"]
        other = "other code or attributes" if theirs == options else f"the options {theirs}"
        remedy = "Give the new policy another name, or choose another folder."
        _give_way(store, {"policy": policy.name}, f"its {policy.name!r} had {other}", remedy)
    manifest["policies"][policy.name] = entry


def _admit_point(store: Store, manifest: Manifest, point: Point) -> None:
    labels, job = point.columns(manifest["varied"]), point.jobs[0]
    varied = {key: job.scenario.policy.get(key, []) for key in _varied_options(manifest)}
    method = {key: job.method.settings()[key] for key in METHOD_KEYS}
    digest = digest_of([world_fingerprint(job.scenario), method, _as_json(varied)])
    key = json.dumps(labels)
    if manifest["points"].get(key, digest) != digest:
        difference = f"{in_words(labels)} stood for another value, or for other input data"
        _give_way(store, labels, difference, "Choose another folder, or delete that one.")
    manifest["points"][key] = digest


def _admit_code(store: Store, manifest: Manifest, grid: Grid) -> None:
    """Each part of the user's code, with the files that it imports, and the runs that need it."""
    held = manifest.setdefault("code", {})
    seen: set[str] = set()
    for point in grid.points:
        columns = point.columns(manifest["varied"])
        for job in point.jobs:
            labels: dict[str, Labels] = {"reward": {}, "scenario": columns, "solver": columns}
            labels["policy"] = {"policy": job.policy.name}
            keys = {part: f"{part} {json.dumps(each)}" for part, each in labels.items()}
            if seen.issuperset(keys.values()):
                continue
            seen.update(keys.values())
            for part, code in job.code().items():
                if part == "policy" and job.policy.options:  # which may be varied
                    code = deep_fingerprint(type(job.policy.fresh()))
                if held.get(keys[part], code) != code and part == "solver":
                    warn_of_solver(store.folder)
                elif held.get(keys[part], code) != code:
                    what = f"policy {job.policy.name!r}" if part == "policy" else part
                    remedy = "Choose another folder, or delete that one."
                    _give_way(store, labels[part], other_code(what), remedy)
                held[keys[part]] = code


def _varied_options(manifest: Manifest) -> set[str]:
    return {key.split(".")[1] for key in manifest["varied"] if key.startswith("policy.")}


def _as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON gives them back, with 5 and 5.0 the same value, as they are in a label."""
    return json.loads(json.dumps(storable(options), default=str), parse_int=float)


def _give_way(store: Store, labels: Labels, difference: str, remedy: str) -> None:
    """Delete the runs that have these labels if they all failed, and refuse if any finished."""
    finished, failed = store.finished(), []
    for record in store.records(sorted(store.names())):
        if all(record[key] == label for key, label in labels.items()):
            if record["run"] in finished:
                raise InputError(f"{store.folder} holds a different sweep ({difference}). {remedy}")
            failed.append(record["run"])
    for name in failed:
        store.remove(name)
