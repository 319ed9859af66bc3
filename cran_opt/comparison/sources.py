"""The cases to compare on, by name: given ones, files, or frames drawn from a scenario."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cran_opt.files.casefile import read_case
from cran_opt.scenarios.loading import scenario
from cran_opt.scenarios.model import Scenario
from cran_opt.world import World
from formulations.case import Case
from formulations.errors import InputError

DEFAULT_FRAMES = 3


def named_cases(
    source: Any, frames: int | None, seed: int, overrides: Mapping[str, Any] | None = None
) -> dict[str, Case]:
    """All of them, read and checked before anything is solved."""
    if isinstance(source, Mapping):
        entries = [(str(name), each) for name, each in source.items()]
    else:
        several = isinstance(source, Iterable) and not isinstance(source, str)
        entries = [("", each) for each in (source if several else [source])]
    if not entries:
        raise InputError("There is nothing to compare on. Give cases, case files or a scenario.")
    if len(entries) == 1 and _is_scenario(entries[0][1]):
        return _frames(scenario(entries[0][1], overrides), frames, seed)
    if frames is not None or overrides:
        raise InputError("frames and overrides apply to a scenario, not to cases. Leave them out.")

    cases: dict[str, Case] = {}
    for number, (name, each) in enumerate(entries, 1):
        if isinstance(each, Case):
            name, case = name or f"case {number}", each
        elif isinstance(each, str | os.PathLike) and not _is_scenario(each):
            name, case = name or Path(each).stem, read_case(each)
        else:
            raise InputError(
                f"Give cases and case files (.json), or one scenario alone, not {each!r:.60}."
            )
        cases[f"{name} ({number})" if name in cases else name] = case
    return cases


def _is_scenario(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in ("", ".toml")
    return isinstance(source, Scenario)


def _frames(source: Scenario, count: int | None, seed: int) -> dict[str, Case]:
    """The first frames of a run with this seed, with nothing bought ahead."""
    total = source.learning.slots * source.learning.frames
    count = min(DEFAULT_FRAMES, total) if count is None else count
    if not isinstance(count, int) or not 1 <= count <= total:
        raise InputError(
            f"frames is {count!r}, but must be a whole number from 1 to the scenario's {total}."
        )
    world, cases = World(source, seed), []
    for slot in range(1, (count - 1) // source.learning.frames + 2):
        for number, frame in enumerate(world.slot(slot).frames, 1):
            cases.append((f"slot {slot} frame {number}", frame.case))
    return dict(cases[:count])
