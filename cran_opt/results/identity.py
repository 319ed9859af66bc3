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

_REWARD_UNIT = "learning.reward_unit"
_FLOOR = "market.dispatch_floor"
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
    """In what a stored run is not the wanted one, in words. It is empty if they are the same."""
    found = scenario_differences(stored, wanted)
    found += _changes(_arguments(stored), _arguments(wanted))
    # A run that release 0.1 left without tables has its options only in its fingerprint.
    if "policy_options" in stored and stored["policy_kind"] == wanted["policy_kind"]:
        found += _changes(stored["policy_options"], wanted.get("policy_options", {}), "policy.")
    found += _changes(_solver_options(stored), _solver_options(wanted))
    return found


def _arguments(identity: Identity) -> dict[str, Any]:
    return {key: identity.get(key) for key in _RUN_KEYS}


def _solver_options(identity: Identity) -> dict[str, Any]:
    """They are stored under the key "method", and `on_failure` only if it is not the default."""
    return {"on_failure": "stop", **identity["method"]}


def scenario_differences(stored: Identity, wanted: Identity) -> list[str]:
    """An input file, or else the first few keys, in which two scenarios differ.

    Two things are left to a replay, since they need not change a table: a default that another
    release set otherwise, and the scenario of a run that release 0.1 left without tables.
    """
    if stored.get("scenario_values") is None:
        return []
    if stored["scenario_fingerprint"] == wanted["scenario_fingerprint"]:
        return []
    before = stored["scenario_values"]
    now = wanted.get("scenario_values", {}) | _earlier_defaults(stored, wanted)
    if stored["versions"]["cran-opt"] == "0.1.0":  # it took UTC for granted
        before = _zones_in_utc(now) | before
    keys = _keys_that_differ(before, now)
    if (_SHADOWING_MEAN in before) != (_SHADOWING_MEAN in now):
        keys.remove(_SHADOWING_MEAN)  # one has no shadowing, which other keys show better

    file_names = {digest: name for name, digest in wanted.get("input_hashes", {}).items()}
    for key in keys:
        if key in before and now.get(key) in file_names:
            return [f"other data than is now in the input file {file_names[now[key]]}"]
    if not keys:
        return []
    changes = [_change(key, before.get(key), now.get(key)) for key in keys[:_MOST_SHOWN]]
    return [f"another scenario, with {', and '.join(changes)}"]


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
    options = dict(stored["method"])
    for key in _LIMITS:
        before, now = options.get(key), wanted["method"][key]
        if before is None or now is None or now > before:
            options[key] = now
    return {**stored, "method": options}


def by_another_release(stored: Identity, wanted: Identity, part: Part = "values") -> str:
    """Sentences to add to a refusal, or nothing if this release stored the run.

    If an old default can be why that part differs, they list all the old defaults, since the
    others would be the reason for the next refusal.
    """
    release = stored["versions"]["cran-opt"]
    if release == __version__:
        return ""
    text = f" It was stored by cran-opt {release}, and the changelog lists what has changed since."
    assumed = _earlier_assumptions(stored, wanted)
    computed = _earlier_defaults(stored, wanted)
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
    before, now = stored.get("scenario_values", {}), wanted.get("scenario_values", {})
    assumed = {key: zone for key, zone in _zones_in_utc(before).items() if key not in now}
    if before.get(_SHADOWING_MEAN) == "linear" and now.get(_SHADOWING_MEAN) == "db":
        assumed[_SHADOWING_MEAN] = "linear"
    return assumed


def _earlier_defaults(stored: Identity, wanted: Identity) -> dict[str, Any]:
    """The values that another release's run had for keys which are now left to other defaults."""
    if stored["versions"]["cran-opt"] == __version__:
        return {}
    before, now = stored.get("scenario_values", {}), wanted.get("scenario_values", {})
    return {
        key: before[key]
        for key in wanted.get("scenario_defaults", [])
        if key in before and not _is_same(before[key], now.get(key))
    }


def _zones_in_utc(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a scenario's dotted keys that set a time zone to UTC."""
    return {
        key: zone for key, zone in values.items() if key.endswith(".timezone") and zone == "UTC"
    }


def from_version_1(info: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a `run.json`, whose fingerprints of users' code tell only that there was some."""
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


def digest_of(values: Any) -> str:
    """Sixteen hexadecimal digits that stand for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _keys_that_differ(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [key for key in {**before, **now} if not _is_same(before.get(key), now.get(key))]


def _changes(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> list[str]:
    keys = _keys_that_differ(before, now)
    return [_change(prefix + key, before.get(key), now.get(key)) for key in keys]


def _change(key: str, before: Any, now: Any) -> str:
    """Words that follow "a different run", such as "seed 1, not 2"."""
    name = "a policy that is" if key == "policy_kind" else key
    return f"{name} {_shown(before)}, not {_shown(now)}"


def _shown(value: Any) -> str:
    return "unset" if value is None else f"{value!r:.100}"


def _is_same(one: Any, other: Any) -> bool:
    """A default that is computed from data may round differently on another processor."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12) or (math.isnan(one) and math.isnan(other))
    return one == other


def _without_code(value: Any) -> Any:
    """A scenario's document, with `FUNCTION` in place of each function's note."""
    if isinstance(value, list):
        return [_without_code(entry) for entry in value]
    if is_function_note(value):
        return FUNCTION
    if not isinstance(value, Mapping):
        return value
    return {key: _without_code(entry) for key, entry in value.items()}


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value by its dotted key. A long list may be private, so its digest stands for it."""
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
