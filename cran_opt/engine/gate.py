"""When each slot's purchase is due, and which ahead prices are published by then.

A slot's gate is the moment after which its purchase can no longer be made. The two classes answer
the same three questions, for a fixed lead time and for a daily auction.
"""

from dataclasses import dataclass
from datetime import datetime

from cran_opt.world.auction import Auction


@dataclass(frozen=True)
class FixedLead:
    """Slot t is bought once slot `t − slots` has been played, at a price that is then known."""

    slots: int

    def last_closed(self, now: int) -> int:
        """The last slot that must be bought before slot `now` is played."""
        return now - 1 + self.slots

    def last_published(self, now: int) -> int:
        """The last slot whose price is published as slot `now` starts."""
        return self.last_closed(now)

    def prices_when_buying(self, slot: int) -> tuple[int, int]:
        """At this slot's gate: the last slot with a published price, and whose price it is shown.

        Here a slot is always shown its own price.
        """
        return slot, slot


@dataclass(frozen=True)
class DailyGate:
    """All of a day's slots are bought at one time on the day before, ahead of their prices.

    Slots whose gate was before the run's `start` are bought at the start.
    """

    auction: Auction
    start: datetime

    def last_closed(self, now: int) -> int:
        return self.auction.closed_before(self.auction.start(now + 1))

    def last_published(self, now: int) -> int:
        return self.auction.published_by(self.auction.start(now))

    def prices_when_buying(self, slot: int) -> tuple[int, int]:
        """A slot with no price yet is shown the latest published one for its time of day."""
        if self.auction.gate_of(slot) < self.start:
            last_published = self.auction.published_by(self.start)
        else:
            last_published = self.auction.published_at_gate(slot)
        return last_published, self.auction.stand_in(slot, last_published)
