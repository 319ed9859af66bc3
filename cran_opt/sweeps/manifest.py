"""`sweep.json`: what a folder's runs have in common, and which code is known to give them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cran_opt.files.folder import Format
from cran_opt.policy_lookup import OWN, built_in_name
from cran_opt.results.identity import scenario_identity
from cran_opt.sweeps.combinations import Grid
from cran_opt.sweeps.labels import Label
from cran_opt.version import __version__
from formulations.errors import InputError

Manifest = dict[str, Any]
"""`scenario` is the one before any key was varied, and `varied` has the type of each key's column.
`policies` has each label's kind. `code` has, for each combination of values, the code digests with
which all its finished runs are known to hold."""


def _from_version_1(manifest: Manifest) -> Manifest:
    """Version 1 knew code by fingerprints. None is trusted, so its runs are checked in full."""
    policies = manifest.get("policies")
    if isinstance(policies, dict):
        manifest["policies"] = {
            label: OWN if entry.get("fingerprint") else built_in_name(entry.get("class")) or OWN
            for label, entry in policies.items()
        }
    manifest.pop("points", None)
    return manifest | {"code": {}}


FILE = "sweep.json"
FORMAT = Format("sweep", (_from_version_1,))
_SECTIONS = ("scenario", "shared", "varied", "policies", "code")


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE
    manifest = FORMAT.read(path)
    lacking = [key for key in _SECTIONS if not isinstance(manifest.get(key), dict)]
    lacking = lacking or [key for key in ("name", "folder") if key not in manifest["scenario"]]
    if lacking:
        raise InputError(f"{path} is damaged: it lacks {lacking[0]!r}. Restore it.")
    return manifest


def begun(grid: Grid) -> Manifest:
    """The manifest of a new folder, before its policies and runs."""
    scenario, identity = grid.scenario, grid.points[0].jobs[0].identity()
    shared = {key: value for key, value in identity["method"].items() if key not in grid.kinds}
    return {
        "cran-opt": __version__,
        "scenario": {
            "name": scenario.name,
            "folder": scenario.fingerprint()[:16],
            **scenario_identity(scenario),
        },
        "shared": {"terminals": identity["terminals"], **shared},
        "varied": grid.kinds,
        "policies": {},
        "code": {},
    }


def point_key(labels: Mapping[str, Label], manifest: Manifest) -> str:
    """A combination of the varied values, as a key of `code`."""
    return json.dumps({key: labels[key] for key in manifest["varied"]})
