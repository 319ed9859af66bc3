"""The timetable of a day-ahead market.

All the slots of a local day are bought together, on the day before. Bidding ends at the *gate
closure*, and the prices come out at the *publication*. Both are times on the local clock.
"""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from cran_opt.world.streams import Calendar

DAY = timedelta(days=1)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Auction:
    """When each slot's gate closes, and when its price is published.

    A slot belongs to the local day in which it starts. Instants are in UTC.
    """

    calendar: Calendar
    zone: tzinfo
    gate_closure: time
    publication: time

    def start(self, slot: int) -> datetime:
        """When a slot starts."""
        found = self.calendar.time(slot)
        assert found is not None
        return found

    def gate_of(self, slot: int) -> datetime:
        """When bidding for a slot closes."""
        delivery_day = self.start(slot).astimezone(self.zone).date()
        return self._when_clock_shows(delivery_day - DAY, self.gate_closure)

    def closed_before(self, instant: datetime) -> int:
        """The last slot whose gate closes before this instant."""
        return self._last_slot(self.gate_closure, instant - MICROSECOND)

    def published_by(self, instant: datetime) -> int:
        """The last slot whose price is out at this instant."""
        return self._last_slot(self.publication, instant)

    def published_at_gate(self, slot: int) -> int:
        """The last slot whose price is out as bidding for this one closes.

        Where the clocks skip the gate, it can fall on the same instant as the publication. The
        auction still comes between the two.
        """
        gate = self.gate_of(slot)
        if self.publication > self.gate_closure:
            gate -= MICROSECOND
        return self.published_by(gate)

    def stand_in(self, slot: int, published: int) -> int:
        """The slot whose price stands for this one's, when prices are out up to slot `published`.

        It is the latest published slot at the same local time of day. Where the run has no such
        slot, it is `published` itself.
        """
        local = self.start(slot).astimezone(self.zone).replace(tzinfo=None)
        while slot > published:
            local -= DAY
            if self._exists(local):
                instant = local.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
                slot = (instant - self.start(1)) // self._slot_length + 1
        return slot if slot >= 1 else published

    @property
    def _slot_length(self) -> timedelta:
        return timedelta(minutes=self.calendar.slot_minutes)

    def _when_clock_shows(self, day: date, at: time) -> datetime:
        """When the local clock first shows this time on this day, or jumps over it."""
        local = datetime.combine(day, at)
        while not self._exists(local):
            local = local.replace(second=0, microsecond=0) + timedelta(minutes=1)
        return local.replace(tzinfo=self.zone).astimezone(UTC)

    def _exists(self, local: datetime) -> bool:
        """False for a local time that is skipped when the clocks go forward."""
        instant = local.replace(tzinfo=self.zone).astimezone(UTC)
        return instant.astimezone(self.zone).replace(tzinfo=None) == local

    def _last_slot(self, at: time, instant: datetime) -> int:
        """The last slot covered, at this instant, by an event that comes daily at the time `at`.

        Yesterday's event covers the slots of today, and today's covers those of tomorrow.
        """
        today = instant.astimezone(self.zone).date()
        has_come_today = self._when_clock_shows(today, at) <= instant
        last_day = today + DAY if has_come_today else today
        midnight = self._when_clock_shows(last_day + DAY, time())
        slots_before_midnight = math.ceil((midnight - self.start(1)) / self._slot_length)
        return min(slots_before_midnight, self.calendar.slots)
