"""When each slot's purchase is due, and which ahead prices are out by then."""

from dataclasses import dataclass
from datetime import datetime

from cran_opt.world.auction import Auction


@dataclass(frozen=True)
class Lead:
    """Slot t is bought once slot `t − slots` has been played, at a price that is then known."""

    slots: int

    def closed(self, now: int) -> int:
        """The last slot that must be bought before `now` is played."""
        return now - 1 + self.slots

    def published(self, now: int) -> int:
        """The last slot whose price is out as `now` starts."""
        return self.closed(now)

    def when_buying(self, slot: int) -> tuple[int, int]:
        """The last slot whose price is out at this one's gate, and the one that stands for it."""
        return slot, slot


@dataclass(frozen=True)
class DayAhead:
    """The same for a daily gate. Slots whose gate was before the start are bought at the start."""

    auction: Auction
    start: datetime

    def closed(self, now: int) -> int:
        return self.auction.closed_before(self.auction.start(now + 1))

    def published(self, now: int) -> int:
        return self.auction.published_by(self.auction.start(now))

    def when_buying(self, slot: int) -> tuple[int, int]:
        if self.auction.gate_of(slot) < self.start:
            published = self.auction.published_by(self.start)
        else:
            published = self.auction.published_at_gate(slot)
        return published, self.auction.stand_in(slot, published)
