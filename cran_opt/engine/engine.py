"""The loops of Algorithm 2 over slots and frames, one step at a time, for any caller.

Two rules keep runs reproducible. State changes only between slots, so a slot's frames can be
played on any workers. And it follows from the records alone, so resuming needs nothing more.
"""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bandit.battery import Battery, stored_after
from bandit.policy import Explorer, Known, Plan, Setting
from cran_opt.engine.batteries import Instruction, with_batteries
from cran_opt.engine.frame import Rules, play_frame
from cran_opt.engine.gate import DayAhead, Lead
from cran_opt.engine.plans import Purchase, planned
from cran_opt.engine.records import BASELINE, BATTERY, Rows, SlotRecord, join
from cran_opt.scenarios.scenario import Scenario, world_of
from cran_opt.workers.pool import THIS_THREAD, Pool
from cran_opt.world.checksums import channel_checksum, frame_checksums
from cran_opt.world.world import SlotInputs
from formulations.arrays import Bools, numbers
from formulations.errors import InputError

_ENTRIES_AHEAD = 30_000  # of channels
_FEW_FRAMES = 16  # in a longer slot each has a checksum, so that it can be drawn again alone


class Engine:
    """Owns time and state: `commit` a plan for each slot that is `due`, then `step`."""

    def __init__(self, scenario: Scenario, seed: int, rules: Rules, period: range) -> None:
        self.world = world_of(scenario, seed)
        self.setting = setting_of(scenario, self.world.policy_rng())
        self.period, auction, rrhs = period, self.world.auction, self.setting.rrhs
        self.gate: Lead | DayAhead = Lead(self.setting.lead_slots)
        if auction:
            self.gate = DayAhead(auction, auction.start(period.start))
        self.stored_wh = rules.battery.initial_wh if rules.battery else numbers("", np.zeros(rrhs))
        self.last_bought = period[-1]
        """The last slot that is ever due."""
        self._bought_w = np.zeros((period.stop + 1, rrhs))  # by the slot's number
        self.records: list[SlotRecord] = []
        self.frame_checksums: list[str] = []
        self._rules = rules
        self._booked: deque[tuple[list[Purchase], Explorer | None]] = deque()
        self._drawn: dict[int, tuple[SlotInputs, str]] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of an array can be written to, and these are shown to policies."""
        vars(self).update(state)
        self.stored_wh.setflags(write=False)
        _freeze(self.setting.battery)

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
        return [self._known(slot, *self.gate.when_buying(slot)) for slot in self._due_slots()]

    def known(self) -> Known:
        """What is known as the next slot starts, for running the batteries."""
        self._require_a_slot(self.last_bought)
        known = self._known(self.slot, self.gate.published(self.slot), self.slot)
        if self.setting.real_time_known:
            return known
        expected = known.price_ahead + self.world.mean_spreads(self.slot)
        return replace(known, expected_real_time=numbers("expected_real_time", expected))

    def _known(self, slot: int, published: int, priced_as: int) -> Known:
        now, prices = self.slot, self.world.prices_ahead
        bought_w = self._bought_w[now : now + len(self._booked)]
        bought_w.setflags(write=False)
        return Known(
            slot=slot,
            time=self.world.time(slot),
            price_ahead=prices(priced_as, priced_as)[0],
            now=now,
            stored_wh=self.stored_wh,
            published=prices(now, min(published, self.setting.slots)),
            bought_w=bought_w,
        )

    def commit(self, plan: Plan, hindsight: bool = False) -> None:
        """Check a plan, and book it for the first slot that is due."""
        self._require_a_slot(self.last_bought)
        if not self._due_slots():
            raise InputError("No purchase is due. Call step() first.")
        purchases = planned(plan, self.setting, hindsight)
        self._bought_w[self.slot + len(self._booked)] = purchases[0].ahead_w
        self._booked.append((purchases, plan.explore))

    def require_purchases(self) -> None:
        """Refuse unless the next slot can be played."""
        self._require_a_slot(self.period[-1])
        if due := self._due_slots():
            raise InputError(f"The purchase for slot {due[0]} is due. Call commit() first.")

    def step(self, order: Instruction | None, pool: Pool = THIS_THREAD) -> SlotRecord:
        """Play the next slot."""
        return self.take(self.solve(order, pool))

    def draws(self) -> tuple[SlotInputs, str]:
        """What the next slot meets, and its checksum."""
        if self.slot not in self._drawn:
            self._drawn[self.slot] = self._draw(self.slot)
        return self._drawn[self.slot]

    def solve(self, order: Instruction | None, pool: Pool = THIS_THREAD) -> SlotRecord:
        """The next slot's record. It stays the next slot until a record of it is taken."""
        self.require_purchases()
        return self._played(*self.draws(), order, pool)

    def take(self, record: SlotRecord) -> SlotRecord:
        """End the next slot with this record, which was solved just now or was stored.

        What only the draws tell is added to it, if the slot has been drawn.
        """
        if drawn := self._drawn.pop(self.slot, None):
            inputs = drawn[0]
            if record.missed is not None:
                terminals = np.array([len(frame.information_ids) for frame in inputs.frames])
                record = replace(record, served_terminals=int(terminals[record.served].sum()))
            if self.setting.frames > _FEW_FRAMES:
                self.frame_checksums.append(frame_checksums(record.checksum, inputs))
        self._booked.popleft()
        if record.batteries.size:
            self.stored_wh = numbers("stored_wh", record.batteries["stored_wh"])
        self.records.append(record)
        return record

    def _require_a_slot(self, last: int) -> None:
        if self.slot > last:
            raise InputError(f"All {len(self.period):,} slots have been played. Start anew.")

    def _due_slots(self) -> range:
        closed = min(self.gate.closed(self.slot), self.last_bought)
        return range(self.slot + len(self._booked), closed + 1)

    def _draw(self, slot: int) -> tuple[SlotInputs, str]:
        inputs = self.world.slot(slot)
        return inputs, channel_checksum(inputs)

    def _draw_ahead(self) -> None:
        """Small slots are drawn several in a row, which takes half as long as between solves."""
        whole = self.world.all_terminals_case
        entries = self.setting.frames * (whole.channel.size + whole.energy_channel.size)
        later = range(self.slot + 1, self.period.stop)[: 1 + _ENTRIES_AHEAD // (entries + 1000)]
        with suppress(InputError):  # an error waits for its slot's turn
            self._drawn.update((slot, self._draw(slot)) for slot in later)

    def _played(
        self, inputs: SlotInputs, checksum: str, order: Instruction | None, pool: Pool
    ) -> SlotRecord:
        """Line 4. Each frame's baseline is a short task, queued last to fill the workers' wait."""
        (purchases, explore), rules, pending = self._booked[0], self._rules, []
        for f, frame in enumerate(inputs.frames):
            case, value = frame.case, order.value if order else None
            if order and rules.battery:
                power_w = order.power_w[f] if order.power_w.ndim > 1 else order.power_w
                case = with_batteries(frame, rules.battery, self.stored_wh, order.value, power_w)
            place = inputs.slot, f + 1
            pending.append(
                pool.submit(play_frame, place, frame, rules, case, value, purchases[f], explore)
            )
        if self.slot + 1 not in self._drawn:
            self._draw_ahead()  # while the workers solve
        trials, terminals, flows, baseline, misses, solves = [], [], [], [], [], 0
        for wait in pending:
            played = wait()
            solves += played.solves
            if rules.baseline:
                baseline.append(pool.submit(played.baseline))
            trials.append(played.trial_rows())
            terminals.append(played.terminal_rows())
            misses += played.misses()
            flows += [played.flow_rows()] if rules.flow_columns else []
        compared = [wait() for wait in baseline]
        record = SlotRecord(
            slot=inputs.slot,
            time=inputs.time,
            price_floored=bool(inputs.price_floored),
            checksum=checksum,
            solves=solves,
            trials=join(trials),
            terminals=join([rows for rows, _ in terminals]),
            terminal_extras=join([extras for _, extras in terminals]),
            missed=sum(misses) / len(misses) if misses else None,
            baseline=np.array([row for row, _ in compared], BASELINE),
            baseline_proven=all(proven for _, proven in compared),
        )
        if not flows:
            return record
        batteries = self._charged(flows, record.served, order)
        return replace(record, flows=join(flows), batteries=batteries)

    def _charged(self, flows: list[Rows], served: Bools, order: Instruction | None) -> Rows:
        """The charge moves by the paid trial's mean over the frames served, as the bill does.

        With any other weights, a battery would be paid for energy that it never gave up.
        """
        if not (order and (battery := self._rules.battery)):
            return np.zeros(0, BATTERY)
        rows, paid = np.zeros(self.setting.rrhs, BATTERY), join([each[:1] for each in flows])
        if served.any():
            for name in ("charge_w", "discharge_w"):
                rows[name] = paid[name][served].mean(axis=0)
        rows["stored_wh"] = stored_after(
            battery, self.stored_wh, rows["charge_w"], rows["discharge_w"]
        )
        rows["value"], rows["power_w"] = order.value, np.atleast_2d(order.power_w).mean(axis=0)
        return rows


def _freeze(battery: Battery | None) -> None:
    if battery is not None:
        for value in vars(battery).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)


def setting_of(scenario: Scenario, rng: np.random.Generator) -> Setting:
    """The constants that a policy is told."""
    learning, battery = scenario.learning, world_of(scenario, 0).battery
    _freeze(battery)  # the scenario may be a copy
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
        battery=battery,
        real_time_known=scenario.market.real_time_known is not False,
    )
