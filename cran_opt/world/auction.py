"""A day-ahead market's timetable. Each local day is bought, and then priced, on the day before."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from cran_opt.world.streams import Calendar

DAY = timedelta(days=1)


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
        return self._last_slot(self.gate_closure, instant - timedelta(microseconds=1))

    def published_by(self, instant: datetime) -> int:
        """The last slot whose price is out at this instant."""
        return self._last_slot(self.publication, instant)

    def stand_in(self, slot: int, published: int) -> int:
        """The latest slot up to `published` at this one's local time of day, or else that last."""
        wall = self.start(slot).astimezone(self.zone).replace(tzinfo=None)
        while slot > published:
            wall -= DAY
            instant = wall.replace(tzinfo=self.zone, fold=1).astimezone(UTC)
            if (
                instant.astimezone(self.zone).replace(tzinfo=None) == wall
            ):  # or the clocks skipped it
                slot = (instant - self.start(1)) // self._length + 1
        return slot if slot >= 1 else published

    @property
    def _length(self) -> timedelta:
        return timedelta(minutes=self.calendar.slot_minutes)

    def _instant(self, day: date, at: time) -> datetime:
        return datetime.combine(day, at, self.zone).astimezone(UTC)

    def _last_slot(self, at: time, instant: datetime) -> int:
        """Of the day after the last on which the clock has shown `at`."""
        today = instant.astimezone(self.zone).date()
        end = self._instant(today + DAY * (1 + (self._instant(today, at) <= instant)), time())
        return min(-((self.start(1) - end) // self._length), self.calendar.slots)
