"""Markets: the prices that are billed, and the dispatch prices that choose the beams."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cran_opt.world.quantities import Quantity
from cran_opt.world.streams import Moment
from formulations.arrays import Floats
from formulations.errors import InputError


class Prices(NamedTuple):
    """Billed prices for each RRH, in money for each watt held for the slot."""

    renewable: Floats
    ahead: Floats
    spot: Floats
    sell: Floats


class Dispatch(NamedTuple):
    """The prices that a case holds, and whether the floor raised any."""

    spot: Floats
    sell: Floats
    floored: bool


@dataclass(frozen=True, eq=False)
class Market:
    """Prices in the scenario's unit, which `per_watt` turns into money for a watt and slot.

    Under a settlement rule, `spot` and `sell` both hold the real-time price.
    """

    settlement: str
    per_watt: float
    renewable: Quantity
    ahead: Quantity
    spot: Quantity
    sell: Quantity
    dispatch: tuple[Quantity, Quantity] | None
    real_time_known: bool = True
    floor: float = 0.0

    def billed(self, moment: Moment) -> Prices:
        """The slot's prices, each frames × RRHs.

        Two-price settlement has `spot = max(ahead, real_time)` and `sell = min(ahead, real_time)`.
        """
        ahead = self.ahead.values(moment)
        if self.settlement == "given":
            spot, sell = _pair(self.spot, self.sell, moment)
        else:
            spot = sell = self.spot.values(moment)
        if self.settlement == "two-price":
            spot, sell = np.maximum(ahead, spot), np.minimum(ahead, sell)
        prices = [p * self.per_watt for p in (self.renewable.values(moment), ahead, spot, sell)]
        for price in prices:
            price.flags.writeable = False
        return Prices(*prices)

    def dispatched(self, moment: Moment, billed: Prices) -> Dispatch:
        """The scenario's own dispatch pair, or else the billed pair raised to the floor.

        At a negative price the cheapest beams would radiate just to burn energy.
        """
        if self.dispatch:
            spot, sell = _pair(*self.dispatch, moment)
            return Dispatch(spot * self.per_watt, sell * self.per_watt, floored=False)
        floor = self.floor * self.per_watt
        floored = bool((billed.sell < floor).any())
        return Dispatch(np.maximum(billed.spot, floor), np.maximum(billed.sell, floor), floored)


def sell_above_spot(spot: Quantity, sell: Quantity, excess: float, moment: Moment) -> InputError:
    """The error for prices at which buying in order to sell would pay."""
    return InputError(
        f"sell > spot in {moment}: {sell.key} is up to {excess:g} above {spot.key}, so buying in "
        'order to sell would pay. Lower it, or use market.settlement = "two-price" with '
        "market.real_time."
    )


def _pair(spot: Quantity, sell: Quantity, moment: Moment) -> tuple[Floats, Floats]:
    buying, selling = spot.values(moment), sell.values(moment)
    if (selling > buying).any():
        raise sell_above_spot(spot, sell, (selling - buying).max(), moment)
    return buying, selling
