"""Random streams. Each draw has its own, so no draw depends on which others were made."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np


def stream(seed: int, purpose: str, *place: int) -> np.random.Generator:
    """The generator for one purpose at one place, such as a slot and frame.

    Saved results redraw their channels from these keys, so a purpose is never renamed.
    """
    key = hashlib.sha256(repr((seed, purpose, *map(int, place))).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(key[:16], "big")))


@dataclass(frozen=True)
class Moment:
    """One slot of one run: all that a varying value may depend on."""

    seed: int
    slot: int
    frames: int
    time: datetime | None

    def __str__(self) -> str:
        return f"slot {self.slot}" + (f" ({self.time:%Y-%m-%d %H:%M} UTC)" if self.time else "")


@dataclass(frozen=True)
class Calendar:
    """A run's slots and frames, and its first instant in UTC if it has a clock."""

    slots: int
    frames: int
    start: datetime | None
    slot_minutes: int

    def time(self, slot: int) -> datetime | None:
        """When a slot starts."""
        return self.start and self.start + timedelta(minutes=(slot - 1) * self.slot_minutes)
