"""A day-ahead market's timetable. Each local day is bought, and then priced, on the day before."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from cran_opt.world.streams import Calendar

DAY = timedelta(days=1)
INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Auction:
    """A slot belongs to the local day in which it starts. Instants are in UTC."""

    calendar: Calendar
    zone: tzinfo
    gate_closure: time
    publication: time

    def start(self, slot: int) -> datetime:
        found = self.calendar.time(slot)
        assert found is not None
        return found

    def gate_of(self, slot: int) -> datetime:
        """When bidding for a slot closes."""
        return self._instant(self.start(slot).astimezone(self.zone).date() - DAY, self.gate_closure)

    def closed_before(self, instant: datetime) -> int:
        """The last slot whose gate closes before this instant."""
        return self._last_slot(self.gate_closure, instant - INSTANT)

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
            gate -= INSTANT
        return self.published_by(gate)

    def stand_in(self, slot: int, published: int) -> int:
        """The latest slot up to `published` at this one's local time of day, or else that last."""
        wall = self.start(slot).astimezone(self.zone).replace(tzinfo=None)
        while slot > published:
            wall -= DAY
            if self._is_shown(wall):
                instant = wall.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
                slot = (instant - self.start(1)) // self._length + 1
        return slot if slot >= 1 else published

    @property
    def _length(self) -> timedelta:
        return timedelta(minutes=self.calendar.slot_minutes)

    def _instant(self, day: date, at: time) -> datetime:
        """When the clock first shows this time, or jumps over it."""
        wall = datetime.combine(day, at)
        while not self._is_shown(wall):
            wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
        return wall.replace(tzinfo=self.zone).astimezone(UTC)

    def _is_shown(self, wall: datetime) -> bool:
        """False for a local time that is skipped when the clocks go forward."""
        instant = wall.replace(tzinfo=self.zone).astimezone(UTC)
        return instant.astimezone(self.zone).replace(tzinfo=None) == wall

    def _last_slot(self, at: time, instant: datetime) -> int:
        """Of the day after the last on which the clock has shown `at`."""
        today = instant.astimezone(self.zone).date()
        end = self._instant(today + DAY * (1 + (self._instant(today, at) <= instant)), time())
        return min(-((self.start(1) - end) // self._length), self.calendar.slots)
