"""What a run was asked to be, as plain values, and in what two runs differ.

Run folders, sweeps and the figures' cache all compare these values. They cannot tell what code
does: `cran_opt.runs.replay` tests that, by playing a stored run again.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from cran_opt.policy_lookup import OWN
from cran_opt.scenarios.scenario import Scenario, named_hashes
from cran_opt.scenarios.upgrades import without_idle_keys
from cran_opt.version import __version__

Identity = Mapping[str, Any]
"""The first keys of `run.json`. `Job.identity` makes one."""

FUNCTION = "a function"
"""It stands for any function of the user's."""
BUILT_IN_REWARD = "equation (17)"

Part = Literal["values", "draws", "controller", "policy", "solves", "other"]
"""What differs in a stored run: the values that it was asked for, or else a part of its replay."""

_REWARD_UNIT, _FLOOR = "learning.reward_unit", "market.dispatch_floor"
_KEYS_WITH_NO_EFFECT_ON: dict[Part, set[str]] = {
    "draws": {_REWARD_UNIT, _FLOOR, "market.real_time_known"},
    "controller": {_REWARD_UNIT, _FLOOR},
    "solves": {_REWARD_UNIT},
}
_SHADOWING_MEAN = "channel.shadowing_mean"
_RUN_KEYS = ("seed", "policy", "policy_kind", "reward", "baseline", "terminals", "period")
_LIMITS = ("max_nodes", "max_iterations")
_MOST_SHOWN = 3
_LONGEST_TEXT = 80


def differences(stored: Identity, wanted: Identity) -> list[str]:
    """In what a stored run is not the wanted one, in words."""
    words = scenario_differences(stored, wanted)
    theirs, ours = ({key: each.get(key) for key in _RUN_KEYS} for each in (stored, wanted))
    words += _changes(theirs, ours)
    # A run that release 0.1 left without tables has its options only in its fingerprint.
    if "policy_options" in stored and stored["policy_kind"] == wanted["policy_kind"]:
        words += _changes(stored["policy_options"], wanted.get("policy_options", {}), "policy.")
    theirs, ours = ({"on_failure": "stop", **each["method"]} for each in (stored, wanted))
    return words + _changes(theirs, ours)


def scenario_differences(stored: Identity, wanted: Identity) -> list[str]:
    """An input file, or else the first few keys, in which two scenarios differ.

    Two things are left to a replay, since they need not change a table: a default that another
    release set otherwise, and the scenario of a run that release 0.1 left without tables.
    """
    theirs, ours = stored.get("scenario_values"), wanted.get("scenario_values", {})
    if theirs is None or stored["scenario_fingerprint"] == wanted["scenario_fingerprint"]:
        return []
    ours = ours | _earlier_defaults(stored, wanted)
    if stored["versions"]["cran-opt"] == "0.1.0":  # it took UTC for granted
        theirs = {k: v for k, v in ours.items() if k.endswith(".timezone") and v == "UTC"} | theirs
    keys = [key for key in {**theirs, **ours} if not _is_same(theirs.get(key), ours.get(key))]
    if _SHADOWING_MEAN in theirs.keys() ^ ours.keys():  # one has no shadowing, as other keys show
        keys.remove(_SHADOWING_MEAN)
    file_names = {digest: name for name, digest in wanted.get("input_hashes", {}).items()}
    for key in keys:
        if key in theirs and ours.get(key) in file_names:
            return [f"other data than is now in the input file {file_names[ours[key]]}"]
    changes = [_change(key, theirs.get(key), ours.get(key)) for key in keys[:_MOST_SHOWN]]
    return [f"another scenario, with {', and '.join(changes)}"] if changes else []


def scenario_identity(scenario: Scenario) -> dict[str, Any]:
    """A scenario's values by their dotted keys. An input file counts by its contents."""
    by_hash = scenario._with_files(lambda file: scenario.input_hashes.get(file, file))
    document = without_idle_keys(by_hash)
    document.pop("policy", None)  # each policy takes only its own options from it
    return {
        "scenario_fingerprint": scenario.fingerprint(),
        "scenario_values": dict(_dotted(_without_code(document))),
        "scenario_defaults": sorted(scenario._defaults),
        "input_hashes": named_hashes(scenario),
    }


def with_raised_limits(stored: Identity, wanted: Identity) -> dict[str, Any]:
    """A stored identity, with each solver limit that is now higher. None is a solver's default."""
    method = dict(stored["method"])
    for key in _LIMITS:
        before, now = method.get(key), wanted["method"][key]
        if before is None or now is None or now > before:
            method[key] = now
    return {**stored, "method": method}


def by_another_release(stored: Identity, wanted: Identity, part: Part = "values") -> str:
    """Sentences to add to a refusal, or nothing if this release stored the run.

    If an old default can be why that part differs, they list all the old defaults, since the
    others would be the reason for the next refusal.
    """
    if (release := stored["versions"]["cran-opt"]) == __version__:
        return ""
    text = f" It was stored by cran-opt {release}, and the changelog lists what has changed since."
    assumed, computed = _earlier_assumptions(stored, wanted), _earlier_defaults(stored, wanted)
    if part == "values":  # a computed default is never refused by its value
        causes = set(assumed)
    else:
        causes = computed.keys() - _KEYS_WITH_NO_EFFECT_ON.get(part, set())
    if causes:
        defaults = assumed | computed
        keys = " and ".join(f"{key} = {json.dumps(value)}" for key, value in defaults.items())
        text += f" It had {keys}, which you can set in place of today's defaults."
    return text


def _earlier_assumptions(stored: Identity, wanted: Identity) -> dict[str, Any]:
    """What release 0.1 took for granted, and the wanted scenario would now have to state."""
    theirs, ours = stored.get("scenario_values", {}), wanted.get("scenario_values", {})
    assumed = {
        key: value
        for key, value in theirs.items()
        if key.endswith(".timezone") and value == "UTC" and key not in ours
    }
    if (theirs.get(_SHADOWING_MEAN), ours.get(_SHADOWING_MEAN)) == ("linear", "db"):
        assumed[_SHADOWING_MEAN] = "linear"
    return assumed


def _earlier_defaults(stored: Identity, wanted: Identity) -> dict[str, Any]:
    """The values that another release's run had for keys which are now left to other defaults."""
    if stored["versions"]["cran-opt"] == __version__:
        return {}
    theirs, ours = stored.get("scenario_values", {}), wanted.get("scenario_values", {})
    return {
        key: theirs[key]
        for key in wanted.get("scenario_defaults", [])
        if key in theirs and not _is_same(theirs[key], ours.get(key))
    }


def from_version_1(info: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew users' code by fingerprints, which now tell only that there was some."""
    added: dict[str, Any] = {
        "policy_kind": OWN if info.get("policy_fingerprint") else info.get("policy"),
        "reward": OWN if info.get("reward_fingerprint") else BUILT_IN_REWARD,
        "versions": {"cran-opt": "0.1.0"},
        "code_digests": [],
    }
    if "options" in info:
        added["policy_options"] = json.loads(info["options"])
    return added | info


def is_function_note(value: Any) -> bool:
    """Whether this is what a saved scenario has in place of a function."""
    return isinstance(value, Mapping) and value.keys() == {"function", "digest"}


def digest_of(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def _changes(theirs: Mapping[str, Any], ours: Mapping[str, Any], prefix: str = "") -> list[str]:
    return [
        _change(prefix + key, theirs.get(key), ours.get(key))
        for key in {**theirs, **ours}
        if not _is_same(theirs.get(key), ours.get(key))
    ]


def _change(key: str, theirs: Any, ours: Any) -> str:
    before, now = ("unset" if each is None else f"{each!r:.100}" for each in (theirs, ours))
    return f"{key.replace('policy_kind', 'a policy that is')} {before}, not {now}"


def _is_same(one: Any, other: Any) -> bool:
    """A default that is computed from data may round differently on another processor."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12) or (math.isnan(one) and math.isnan(other))
    return one == other


def _without_code(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_code(entry) for entry in value]
    if is_function_note(value):
        return FUNCTION
    if not isinstance(value, Mapping):
        return value
    return {key: _without_code(entry) for key, entry in value.items()}


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A long list, which may be private data, stands as its digest."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            text = json.dumps(value, sort_keys=True, default=str)
            if len(text) > _LONGEST_TEXT:
                holds = f" with {FUNCTION}" if FUNCTION in text else ""
                text = f"a list of {len(value):,}{holds} ({digest_of(text)})"
            yield prefix + key, text
        elif isinstance(value, int | float) and math.isfinite(value):
            yield prefix + key, value
        else:  # JSON has no dates and no infinity
            yield prefix + key, str(value)
