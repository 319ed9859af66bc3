"""The manifest, `sweep.json`: what a folder's runs share, and which code is known to give them.

It has these sections:

- `scenario`: the name and identity of the scenario before any key was varied, and its `folder`.
- `shared`: the solver options that are not varied, and whether the runs keep `terminals`.
- `varied`: the varied keys, each with the type of its column.
- `policies`: for each policy's name, the built-in policy that it is, or "your own".
- `code`: for each combination of values, the code digests that are known to give its finished
  runs. With any other digest, those runs are solved again before they are used.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cran_opt.files.folder import Format
from cran_opt.policy_lookup import OWN, built_in_name
from cran_opt.results.identity import scenario_identity
from cran_opt.sweeps.combinations import Combination, SweepGrid
from cran_opt.sweeps.labels import Labels
from cran_opt.version import __version__
from formulations.errors import InputError

Manifest = dict[str, Any]


def _from_version_1(manifest: Manifest) -> Manifest:
    """Version 1 knew code by fingerprints. None is trusted, so its runs are checked in full."""
    policies = manifest.get("policies")
    if isinstance(policies, dict):
        manifest["policies"] = {name: _version_1_kind(entry) for name, entry in policies.items()}
    manifest.pop("points", None)
    return manifest | {"code": {}}


def _version_1_kind(entry: Mapping[str, Any]) -> str:
    """Version 1 stored a policy's class name, and a fingerprint if the policy was the user's."""
    built_in = built_in_name(str(entry.get("class")))
    if entry.get("fingerprint") or built_in is None:
        return OWN
    return built_in


FILE = "sweep.json"
FORMAT = Format("sweep", (_from_version_1,))
_SECTIONS = ("scenario", "shared", "varied", "policies", "code")


def read_manifest(folder: Path) -> Manifest:
    """A folder's manifest, in the current version of the format."""
    path = folder / FILE
    manifest = FORMAT.read(path)
    missing = [key for key in _SECTIONS if not isinstance(manifest.get(key), dict)]
    if not missing:
        missing = [key for key in ("name", "folder") if key not in manifest["scenario"]]
    if missing:
        raise InputError(f"{path} is damaged: it lacks {missing[0]!r}. Restore it.")
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    FORMAT.write(folder / FILE, manifest)


def new_manifest(grid: SweepGrid) -> Manifest:
    """The manifest of a new folder, before its policies and code digests are entered."""
    scenario = grid.scenario
    identity = grid.first_job.identity()
    fixed_options = {
        key: value for key, value in identity["method"].items() if key not in grid.column_types
    }
    return {
        "cran-opt": __version__,
        "scenario": {
            "name": scenario.name,
            "folder": scenario.fingerprint()[:16],
            **scenario_identity(scenario),
        },
        "shared": {"terminals": identity["terminals"], **fixed_options},
        "varied": grid.column_types,
        "policies": {},
        "code": {},
    }


def combination_key(labels: Labels, manifest: Manifest) -> str:
    """The key under which the section `code` lists a run's combination of values."""
    return json.dumps({key: labels[key] for key in manifest["varied"]})


def combinations_by_key(grid: SweepGrid, manifest: Manifest) -> dict[str, Combination]:
    """The combinations that a sweep asks for, each under its `combination_key`."""
    return {
        combination_key(combination.columns(manifest["varied"]), manifest): combination
        for combination in grid.combinations
    }


def known_digests(manifest: Manifest, key: str) -> list[str]:
    """The code digests that are known to give the finished runs of one combination."""
    return manifest["code"].get(key, [])
