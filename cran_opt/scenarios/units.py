"""The units of a scenario's prices and supply."""

import re
from dataclasses import dataclass

from cran_opt.scenarios.timeline import Trace
from formulations.errors import InputError


@dataclass(frozen=True)
class MarketUnit:
    """`per_watt` turns a price in this unit into money for one watt held for one slot."""

    currency: str
    per_watt: float

    @classmethod
    def of(cls, unit: str, slot_minutes: int) -> "MarketUnit":
        currency, _, amount = unit.partition("/")
        return cls(currency, {"W": 1.0, "MWh": slot_minutes / 60e6}[amount])

    def factor_from(self, trace: Trace) -> float:
        return 1.0


def watts_in(trace: Trace) -> float:
    return 1.0
