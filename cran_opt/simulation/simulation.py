"""The loops of Algorithm 2 over slots and frames, for any policy.

The loop owns time: a policy hears of a slot `lead_slots` after it, and never sooner.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bandit.policy import Arms, Explorer, Known
from cran_opt.policies.hindsight import Foresight, Yardstick
from cran_opt.runs.headstart import FrameQueue
from cran_opt.runs.job import Job
from cran_opt.scenarios.scenario import world_of
from cran_opt.simulation.frame import FailedSlotError, Frame
from cran_opt.simulation.plans import Purchase, planned
from cran_opt.simulation.records import BASELINE, Rows, SlotRecord, join, outcome
from cran_opt.workers.pool import Pool
from cran_opt.world.world import SlotInputs, channel_checksum
from formulations.arrays import numbers
from formulations.errors import InputError


class Loop:
    """One run in progress: its policy, and the slots that it has finished."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.identity = job.identity()  # now, before a user's code can change what it reads
        self.world = world_of(job.scenario, job.seed)
        self.records: list[SlotRecord] = []
        self._arms: dict[int, Arms] = {}
        self.foresight: Foresight | None = None
        self.setting = job.setting(self.world.policy_rng())
        self._rules = job.rules(self.setting)
        self._unobserved: deque[SlotRecord] = deque()
        self._policy = job.policy.fresh()
        self._policy.start(self.setting)

    def foresee(self, pool: Pool) -> None:
        """Show a yardstick the whole run. No other policy gets the world."""
        if isinstance(self._policy, Yardstick):
            self.foresight = self._policy.foresee(self.world, self.job.method, pool)

    def replay(self, record: SlotRecord) -> bool:
        """Take a stored slot in place of solving it. False if this run would not have made it."""
        inputs = self.world.slot(record.slot)
        purchases, _ = self._decide(inputs)
        bought_w = record.trials["ahead_w"][record.trials["trial"][:, 0] == 1]
        same_purchase = np.array_equal(bought_w, [each.ahead_w for each in purchases])
        if not same_purchase or record.checksum != channel_checksum(inputs):
            return False
        self._unobserved.append(record)
        self.records.append(record)
        return True

    def play(self, pool: Pool, on_start: Callable[[int, bool], None]) -> Iterator[SlotRecord]:
        """Play the slots that are left, and yield each when it is finished.

        `on_start` is given each slot's number, and whether it explores, before it is solved.
        No slot can start until the one before has ended. To keep the workers busy across that
        wait, a slot's baseline is solved, and the next slot is drawn, while other frames run.
        """
        slots = range(len(self.records) + 1, self.setting.slots + 1)
        unfinished: deque[tuple[SlotRecord, list[Callable[[], Rows]]]] = deque()

        def finish() -> Iterator[SlotRecord]:
            while unfinished:
                record, baseline = unfinished.popleft()
                costs = np.array([wait() for wait in baseline], BASELINE)
                self.records.append(replace(record, baseline=costs))
                yield self.records[-1]

        queue, drawn = FrameQueue(pool, self._rules), None
        try:
            for slot in slots:  # lines 2 and 3
                inputs = drawn or self.world.slot(slot)
                purchases, explore = self._decide(inputs)
                on_start(slot, explore is not None)
                frames = queue.start(inputs, purchases, explore)  # line 4
                if drawn := self._draw_early(slot + 1):
                    queue.start_early(drawn)
                yield from finish()
                unfinished.append(self._collect(inputs, frames, pool))
                self._unobserved.append(unfinished[-1][0])
        except Exception:
            yield from finish()
            raise
        yield from finish()

    def finished_arms(self) -> dict[int, Arms]:
        """The index after each finished slot. The run is over, so the policy hears of them all."""
        self._observe(until=len(self.records))
        return {slot: arms for slot, arms in self._arms.items() if slot <= len(self.records)}

    def _draw_early(self, slot: int) -> SlotInputs | None:
        """Draw a slot now, but leave an error for when its turn comes."""
        if slot <= self.setting.slots:
            with suppress(InputError):
                return self.world.slot(slot)
        return None

    def _observe(self, until: int) -> None:
        while self._unobserved and self._unobserved[0].slot <= until:
            record = self._unobserved.popleft()
            arms = self._policy.observe(outcome(record))
            if arms is not None:
                self._arms[record.slot] = self._checked(arms)

    def _checked(self, arms: Arms) -> Arms:
        """A copy, since the policy may go on to change its arrays."""
        who = f"The policy {self.job.policy.name!r}"
        if not isinstance(arms, Arms):
            raise InputError(f"{who}: observe() must return None or Arms, not {arms!r:.60}.")
        arrays = {name: np.array(value) for name, value in vars(arms).items()}
        for name, array in arrays.items():
            shape = (self.setting.rrhs, self.setting.packages + 1)[: 1 if name == "chosen" else 2]
            if array.shape != shape:
                raise InputError(f"{who}: Arms.{name} has shape {array.shape}, but needs {shape}.")
        return Arms(**arrays)

    def _decide(self, inputs: SlotInputs) -> tuple[list[Purchase], Explorer | None]:
        self._observe(until=inputs.slot - self.setting.lead_slots)
        price_ahead = numbers("price_ahead", inputs.price_ahead)
        plan = self._policy.decide(
            Known(slot=inputs.slot, time=inputs.time, price_ahead=price_ahead)
        )
        try:
            return planned(plan, self.setting, isinstance(self._policy, Yardstick)), plan.explore
        except InputError as error:
            who = f"The policy {self.job.policy.name!r}, in slot {inputs.slot}"
            raise InputError(f"{who}: {error}") from None

    def _collect(
        self, inputs: SlotInputs, frames: list[Callable[[], Frame]], pool: Pool
    ) -> tuple[SlotRecord, list[Callable[[], Rows]]]:
        """Wait for a slot's frames, and queue each one's baseline behind them."""
        trials, terminals, baseline, solves = [], [], [], 0
        for wait in frames:
            frame = wait()
            if frame.failure:
                raise FailedSlotError(inputs.slot, frame.failure)
            trials.append(frame.trial_rows())
            terminals.append(frame.terminal_rows())
            solves += frame.solves
            if self.job.baseline:
                baseline.append(pool.submit(frame.baseline))
        record = SlotRecord(
            slot=inputs.slot,
            time=inputs.time,
            price_floored=bool(inputs.price_floored),
            checksum=channel_checksum(inputs),
            solves=solves,
            trials=join(trials),
            terminals=join(terminals),
            baseline=np.zeros(0, BASELINE),
        )
        return record, baseline
