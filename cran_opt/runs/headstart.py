"""Keep workers busy while a slot's last frame is being solved.

No slot can be decided until the one before has ended. But a policy that has settled repeats its
plan, so idle workers start on the next slot's first frames with that plan. Their work counts only
if the policy does repeat it. A frame is a pure function, so the tables are the same either way.
"""

from collections.abc import Callable, Hashable
from functools import partial

from bandit import exploration
from bandit.policy import Explorer
from cran_opt.simulation.frame import Frame, Rules, play_frame
from cran_opt.simulation.plans import Purchase
from cran_opt.workers.pool import Pool
from cran_opt.world.world import SlotInputs

Pending = Callable[[], Frame]


class FrameQueue:
    """Hands each slot's frames to the workers."""

    def __init__(self, pool: Pool, rules: Rules) -> None:
        self._pool, self._rules = pool, rules
        self._plan: tuple[list[Purchase], Explorer | None] = ([], None)
        self._key: Hashable = None
        self._settled = False
        self._early: list[Pending] = []

    def start(
        self, inputs: SlotInputs, purchases: list[Purchase], explore: Explorer | None
    ) -> list[Pending]:
        """Queue a slot's frames, less those that were started early with the same plan."""
        key = _key(purchases, explore)
        self._settled = key is not None and key == self._key
        self._plan, self._key = (purchases, explore), key
        early, self._early = self._early if self._settled else [], []
        return early + self._submit(inputs, range(len(early), len(inputs.frames)))

    def start_early(self, inputs: SlotInputs) -> None:
        """Guess that the next slot repeats the plan, with a frame for each worker left idle."""
        if self._settled:
            idle = min(self._pool.workers - 1, len(inputs.frames))
            self._early = self._submit(inputs, range(idle))

    def _submit(self, inputs: SlotInputs, frames: range) -> list[Pending]:
        purchases, explore = self._plan
        return [
            self._pool.submit(
                play_frame, f + 1, inputs.frames[f], self._rules, purchases[f], explore
            )
            for f in frames
        ]


def _key(purchases: list[Purchase], explore: Explorer | None) -> Hashable:
    """Equal for two plans that are sure to play alike. None for an explorer that may hold state."""
    if explore is None:
        settings = None
    elif isinstance(explore, partial) and explore.func is exploration.explore:
        settings = tuple(explore.keywords.items())
    else:
        return None
    return settings, tuple((each.packages is None, each.ahead_w.tobytes()) for each in purchases)
