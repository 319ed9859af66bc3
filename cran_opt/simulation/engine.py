"""The loops of Algorithm 2 over slots and frames, one step at a time, for any caller.

Two rules keep runs reproducible. State changes only between slots, so a slot's frames can be
played on any workers. And it follows from the records alone, so resuming needs nothing more.
"""

from collections import deque
from contextlib import suppress

import numpy as np

from bandit.policy import Explorer, Known, Plan, Setting
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.simulation.frame import Rules, play_frame
from cran_opt.simulation.plans import Purchase, planned
from cran_opt.simulation.records import BASELINE, SlotRecord, join
from cran_opt.workers.pool import THIS_THREAD, Pool
from cran_opt.world.world import SlotInputs, channel_checksum, frame_checksums
from formulations.errors import InputError

_ENTRIES_AHEAD = 30_000  # of channels
_FEW_FRAMES = 16  # in a longer slot each has a checksum, so that it can be drawn again alone


class NotThisRunError(InputError):
    """A stored slot is not what this run would have played."""


class Engine:
    """Owns time and state: `commit` a plan for each slot that is `due`, then `step`."""

    def __init__(self, scenario: Scenario, seed: int, rules: Rules, period: range) -> None:
        self.world = world_of(scenario, seed)
        self.setting = setting_of(scenario, self.world.policy_rng())
        self.period, self.lead_slots = period, self.setting.lead_slots
        self.records: list[SlotRecord] = []
        self.frame_checksums: list[str] = []
        self._rules = rules
        self._booked: deque[tuple[list[Purchase], Explorer | None]] = deque()
        self._drawn: dict[int, tuple[SlotInputs, str]] = {}

    @property
    def slot(self) -> int:
        """The next slot to be played, from 1."""
        return self.period.start + len(self.records)

    @property
    def done(self) -> bool:
        return self.slot not in self.period

    @property
    def explores(self) -> bool:
        """Whether the plan for the next slot makes trials beside its purchase."""
        return self._booked[0][1] is not None

    def due(self) -> list[Known]:
        """What is known of each slot that must be bought before the next one is played."""
        return [
            Known(slot=slot, time=self.world.time(slot), price_ahead=self.world.price_ahead(slot))
            for slot in self._due_slots()
        ]

    def commit(self, plan: Plan, hindsight: bool = False) -> None:
        """Check a plan, and book it for the first slot that is due."""
        self._require_a_slot()
        if not self._due_slots():
            raise InputError("No purchase is due. Call step() first.")
        self._booked.append((planned(plan, self.setting, hindsight), plan.explore))

    def step(self, pool: Pool = THIS_THREAD, stored: SlotRecord | None = None) -> SlotRecord:
        """Play the next slot. Given its `stored` record, check that one and take it instead."""
        self._require_a_slot()
        if due := self._due_slots():
            raise InputError(f"The purchase for slot {due[0]} is due. Call commit() first.")
        drawn = self._drawn.pop(self.slot, None)
        inputs, checksum = drawn or self._draw(self.slot)
        purchases, explore = self._booked[0]
        if stored is None:
            record = self._played(inputs, checksum, purchases, explore, pool)
        else:
            record = _checked(stored, checksum, purchases)
        self._booked.popleft()
        if self.setting.frames > _FEW_FRAMES:
            self.frame_checksums.append(frame_checksums(record.checksum, inputs))
        self.records.append(record)
        return record

    def _require_a_slot(self) -> None:
        if self.done:
            raise InputError(f"All {len(self.period):,} slots have been played. Start anew.")

    def _due_slots(self) -> range:
        """The gate: slot t is bought as soon as slot `t − lead_slots` has been played."""
        closed = min(self.slot - 1 + self.lead_slots, self.period[-1])
        return range(self.slot + len(self._booked), closed + 1)

    def _draw(self, slot: int) -> tuple[SlotInputs, str]:
        inputs = self.world.slot(slot)
        return inputs, channel_checksum(inputs)

    def _draw_ahead(self) -> None:
        """Small slots are drawn several in a row, which takes half as long as between solves."""
        whole = self.world.whole_case
        entries = self.setting.frames * (whole.channel.size + whole.energy_channel.size)
        later = range(self.slot + 1, self.period.stop)[: 1 + _ENTRIES_AHEAD // (entries + 1000)]
        with suppress(InputError):  # an error waits for its slot's turn
            self._drawn.update((slot, self._draw(slot)) for slot in later)

    def _played(
        self,
        inputs: SlotInputs,
        checksum: str,
        purchases: list[Purchase],
        explore: Explorer | None,
        pool: Pool,
    ) -> SlotRecord:
        """Line 4. Each frame's baseline is a short task, queued last to fill the workers' wait."""
        pending = [
            pool.submit(play_frame, (inputs.slot, f + 1), frame, self._rules, purchases[f], explore)
            for f, frame in enumerate(inputs.frames)
        ]
        if not self._drawn:
            self._draw_ahead()  # while the workers solve
        trials, terminals, baseline, solves = [], [], [], 0
        for wait in pending:
            frame = wait()
            solves += frame.solves
            if self._rules.baseline:
                baseline.append(pool.submit(frame.baseline))
            trials.append(frame.trial_rows())
            terminals.append(frame.terminal_rows())
        compared = [wait() for wait in baseline]
        return SlotRecord(
            slot=inputs.slot,
            time=inputs.time,
            price_floored=bool(inputs.price_floored),
            checksum=checksum,
            solves=solves,
            trials=join(trials),
            terminals=join(terminals),
            baseline=np.array([row for row, _ in compared], BASELINE),
            baseline_proven=all(proven for _, proven in compared),
        )


def _checked(stored: SlotRecord, checksum: str, purchases: list[Purchase]) -> SlotRecord:
    """A stored slot must have the same draws and, to within rounding, the same purchase.

    A purchase for each frame apart is a solver's answer to those draws, whose last digits may
    change from release to release.
    """
    bought_w = stored.trials["ahead_w"][stored.trials["trial"][:, 0] == 1]
    same = purchases[0].foreseen or np.allclose(bought_w, purchases[0].ahead_w, 1e-9, 0)
    if not same or stored.checksum != checksum:
        raise NotThisRunError(f"slot {stored.slot} now has another purchase or other channels")
    return stored


def setting_of(scenario: Scenario, rng: np.random.Generator) -> Setting:
    """The constants that a policy is told."""
    learning = scenario.learning
    return Setting(
        rrhs=scenario.network.rrhs,
        packages=learning.packages,
        package_w=learning.package_w,
        slots=learning.slots,
        frames=learning.frames,
        trials=learning.trials,
        reward_unit=learning.reward_unit,
        lead_slots=learning.lead_slots,
        slot_minutes=scenario.clock.slot_minutes if scenario.clock.start else None,
        grid_cap_w=scenario.network.grid_cap_w,
        rng=rng,
    )
