"""The market, which has two sets of prices.

*Billed* prices give the costs and the rewards. *Dispatch* prices are those in a frame's case, so
they choose the beams. They differ where a billed price is too low to design beams for, or is not
yet known.
"""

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


class DispatchPrices(NamedTuple):
    """The spot and sell prices that a case holds, and whether the floor raised any."""

    spot: Floats
    sell: Floats
    floored: bool


@dataclass(frozen=True, eq=False)
class Market:
    """The prices in the scenario's unit, which `per_watt` turns into money for a watt and slot.

    With the settlement "given", `spot` and `sell` are as the scenario wrote them. With "two-price"
    or "single-price", both hold the real-time price.
    """

    settlement: str
    per_watt: float
    renewable: Quantity
    ahead: Quantity
    spot: Quantity
    sell: Quantity
    dispatch: tuple[Quantity, Quantity] | None  # the scenario's own spot and sell, if any
    real_time_known: bool = True  # while the slot lasts, and not only afterwards
    floor: float = 0.0  # the least dispatch price, where `dispatch` is None

    def billed(self, moment: Moment) -> Prices:
        """The slot's billed prices, each frames × RRHs."""
        ahead = self.ahead.values(moment)
        if self.settlement == "given":
            spot, sell = _spot_and_sell(self.spot, self.sell, moment)
        elif self.settlement == "two-price":
            real_time = self.spot.values(moment)
            spot, sell = np.maximum(ahead, real_time), np.minimum(ahead, real_time)
        else:  # single-price
            spot = sell = self.spot.values(moment)
        renewable = self.renewable.values(moment)
        prices = [price * self.per_watt for price in (renewable, ahead, spot, sell)]
        for price in prices:
            price.flags.writeable = False
        return Prices(*prices)

    def dispatched(self, moment: Moment, expected: Prices) -> DispatchPrices:
        """The scenario's own dispatch pair, or else the expected pair raised to the floor.

        There is a floor because at a negative price the cheapest beams would radiate just to burn
        energy.
        """
        if self.dispatch:
            spot, sell = _spot_and_sell(*self.dispatch, moment)
            return DispatchPrices(spot * self.per_watt, sell * self.per_watt, floored=False)
        floor = self.floor * self.per_watt
        floored = bool((expected.sell < floor).any())
        spot, sell = np.maximum(expected.spot, floor), np.maximum(expected.sell, floor)
        return DispatchPrices(spot, sell, floored)


def sell_above_spot(spot: Quantity, sell: Quantity, excess: float, moment: Moment) -> InputError:
    """The error for prices at which buying in order to sell would pay."""
    return InputError(
        f"sell > spot in {moment}: {sell.key} is up to {excess:g} above {spot.key}, so buying in "
        'order to sell would pay. Lower it, or use market.settlement = "two-price" with '
        "market.real_time."
    )


def _spot_and_sell(spot: Quantity, sell: Quantity, moment: Moment) -> tuple[Floats, Floats]:
    """The slot's values of both. A user's function can put sell above spot in any slot."""
    buying, selling = spot.values(moment), sell.values(moment)
    if (selling > buying).any():
        raise sell_above_spot(spot, sell, (selling - buying).max(), moment)
    return buying, selling
