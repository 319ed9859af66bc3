"""Whether stored work is that of the run which is now asked for."""

import warnings
from collections.abc import Mapping
from typing import Any

Identity = Mapping[str, Any]

_UNSET = {"on_failure": "stop", "options": None}  # what a key means where it is left out
_LIMITS = ("max_nodes", "max_iterations")


def differences(info: Identity, identity: Identity) -> list[str]:
    """In what a stored run is not this one, in words."""
    words, info = [], {**_UNSET, **info}
    for key, value in {**_UNSET, **identity}.items():
        if key == "code" or info.get(key) == value:
            continue
        if key.endswith("_fingerprint"):
            words.append(f"another {key.removesuffix('_fingerprint')}")
        elif isinstance(value, dict) and isinstance(info.get(key), dict):
            words += differences(info[key], value)
        else:
            words.append(f"{key} {info.get(key)!r}, not {value!r}")
    parts = [part for part in edited(info, identity) if part != "solver"]
    return list(dict.fromkeys(words)) or [other_code(part) for part in parts]


def edited(info: Identity, identity: Identity) -> list[str]:
    """The parts of the user's code whose deep fingerprint is stored, and is now another."""
    held = info.get("code", {})
    return [part for part, code in identity.get("code", {}).items() if held.get(part, code) != code]


def other_code(part: str) -> str:
    return f"other code or values in its {part}, or in a file that it imports"


def warn_of_solver(folder: object) -> None:
    """Mending a solver and going on is usual, so this is no refusal."""
    warnings.warn(
        f"Your solver's code or attributes have changed since the results in {folder} were "
        "stored, and those are kept. To solve them again, choose another folder.",
        stacklevel=1,
    )


def with_raised_limits(held: Identity, wanted: Identity) -> dict[str, Any]:
    """Stored solver settings, with each limit that is now higher. None is a solver's default."""
    raised = (key for key in _LIMITS if not 0 < (wanted[key] or 0) < (held.get(key) or 0))
    return {**held, **{key: wanted[key] for key in raised}}
