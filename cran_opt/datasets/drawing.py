"""What a scenario draws, with no policy and no solve."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from cran_opt.files.text import PathLike
from cran_opt.scenarios import loading
from cran_opt.scenarios.limits import MAX_SLOTS
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.world.world import FrameInputs
from formulations.arrays import is_whole
from formulations.errors import InputError
from formulations.problem.case import Case

if TYPE_CHECKING:
    import pandas as pd

MAX_COUNT = 1_000_000
MAX_ENTRIES = 300_000_000  # of all the channels together: 4.8 GB


def cases(
    scenario: Scenario | PathLike = "paper",
    count: int | None = None,
    seed: int = 0,
    *,
    new_layouts: bool = False,
) -> list[Case]:
    """The first `count` frames of a run with this seed, in order, with nothing bought ahead.

    By default it is all of them. More go on past `learning.slots`, as a longer run would. With
    `new_layouts`, each is a slot of its own, with new places and shadowing for the terminals.
    """
    return [frame.case for frame in frames(*lengthened(scenario, count, new_layouts), seed)]


def lengthened(source: Scenario | PathLike, count: Any, new_layouts: bool) -> tuple[Scenario, int]:
    """The scenario that has `count` frames, and that count once it is checked."""
    scenario = loading.scenario(source)
    learning, changes = scenario.learning, {}
    count = learning.slots * learning.frames if count is None else count
    whole = world_of(scenario, 0).whole_case
    most = min(MAX_COUNT, MAX_ENTRIES // max(whole.channel.size + whole.energy_channel.size, 1))
    if not is_whole(count, 1, most):
        raise InputError(
            f"count is {count!r:.40}, but must be a whole number from 1 to {most:,}. "
            "For more, use several seeds."
        )
    if new_layouts:
        if scenario.channel.file:
            raise InputError("new_layouts is for synthetic channels, but channel.file is set.")
        changes = {"learning.frames": 1, "channel.move_every_slots": 1}
    slots = int(count) if new_layouts else -(-int(count) // learning.frames)
    try:
        return _with_slots(scenario, slots, changes), int(count)
    except InputError as error:
        raise InputError(f"{count:,} cases take {slots:,} slots. {error}") from None


def _with_slots(scenario: Scenario, slots: int, changes: dict[str, int]) -> Scenario:
    """Trials and packages draw nothing, but count towards a run's limits."""
    if slots > scenario.learning.slots:
        changes |= {"learning.slots": slots, "learning.trials": 1, "learning.packages": 1}
    return loading.scenario(scenario, changes)


def frames(scenario: Scenario, count: int, seed: int) -> Iterator[FrameInputs]:
    """Each slot is drawn only when its turn comes."""
    world, slots = world_of(scenario, seed), range(1, scenario.learning.slots + 1)
    return islice((frame for slot in slots for frame in world.slot(slot).frames), count)


def layout(
    scenario: Scenario | PathLike = "paper", seed: int = 0, slot: int = 1, frame: int = 1
) -> "pd.DataFrame":
    """A row for each RRH and terminal: its place, and a terminal's mean gain from each RRH.

    A gain is that of one antenna, with the path loss and shadowing but no fading. Recorded
    channels have no places, and their gains are the means over the recording. The terminals that
    are `active` in the frame are its case's, in the same order.
    """
    import pandas as pd

    scenario = loading.scenario(scenario)
    for name, value, most in (
        ("slot", slot, MAX_SLOTS),
        ("frame", frame, scenario.learning.frames),
    ):
        if not is_whole(value, 1, most):
            raise InputError(
                f"{name} is {value!r:.40}, but must be a whole number from 1 to {most:,}."
            )
    world = world_of(_with_slots(scenario, int(slot), {}), seed)
    places, gains = world.survey(slot)
    active = [
        range(scenario.network.rrhs),
        *(each[0] for each in world.active(slot, range(frame - 1, frame))),
    ]
    terminals, rrhs = scenario.terminals, scenario.network.rrhs
    counts = {"rrh": rrhs, "information": terminals.information, "energy": terminals.energy}
    with np.errstate(divide="ignore"):
        gains_db = np.vstack([np.full((rrhs, rrhs), np.nan), 10 * np.log10(gains)])
    return pd.DataFrame(
        {
            "kind": [kind for kind, count in counts.items() for _ in range(count)],
            "number": [k + 1 for count in counts.values() for k in range(count)],
            "active": [
                k in on for on, n in zip(active, counts.values(), strict=True) for k in range(n)
            ],
            "x_m": places.real,
            "y_m": places.imag,
            **{f"gain_db_{n + 1}": column for n, column in enumerate(gains_db.T)},
        }
    )
