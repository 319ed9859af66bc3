"""A scenario's market: built, checked in every slot, and calibrated."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import time
from typing import Any

import numpy as np

from cran_opt.scenarios.quantities import Sources
from cran_opt.scenarios.schema import Settings
from cran_opt.scenarios.timeline import CALIBRATION_SLOTS, Timeline
from cran_opt.series.units import per_watt_slot
from cran_opt.world.auction import Auction
from cran_opt.world.market import Market, Prices, sell_above_spot
from cran_opt.world.quantities import LostFunctionError, Quantity
from formulations.arrays import Floats
from formulations.errors import InputError

CALIBRATION_SEED = 0  # a default belongs to the scenario, so it cannot depend on a run's seed


def build_market(settings: Settings, sources: Sources) -> Market:
    """The market, with no floor yet."""
    table, slot_minutes = settings.market, settings.clock.slot_minutes

    def price(key: str, written: Any, least: float = -np.inf) -> Quantity:
        return sources.quantity(
            f"market.{key}",
            written,
            settings.network.rrhs,
            "RRH",
            convert=lambda trace: trace.to_price(table.unit, slot_minutes),
            least=least,
            together=True,
        )

    if table.settlement == "given":
        spot, sell = price("spot", table.spot), price("sell", table.sell)
    else:
        spot = sell = price("real_time", table.real_time)
    ahead, dispatch = price("ahead", table.ahead), None
    if ahead.each_frame:
        raise InputError("market.ahead is known before the slot, so it cannot vary each frame.")
    if table.dispatch and table.real_time_known is False:
        raise InputError(
            "market.dispatch and real_time_known = false both set the beams' prices. Keep one."
        )
    if table.dispatch:
        dispatch = (
            price("dispatch.spot", table.dispatch.spot, least=0),
            price("dispatch.sell", table.dispatch.sell, least=0),
        )
    renewable = price("renewable", table.renewable)
    per_watt = per_watt_slot(table.unit, slot_minutes)
    return Market(
        table.settlement,
        per_watt,
        renewable,
        ahead,
        spot,
        sell,
        dispatch,
        table.real_time_known is not False,
    )


def auction(settings: Settings, timeline: Timeline) -> Auction | None:
    """The day-ahead market's times, where it has a gate."""
    table = settings.market
    if table.gate_closure is None:
        if table.publication is not None:
            raise InputError("market.publication needs market.gate_closure. Set both, or neither.")
        return None
    if timeline.calendar.start is None:
        raise InputError("market.gate_closure is a time of day, so it needs clock.start. Set it.")
    if settings.learning.lead_slots != 1:
        raise InputError(
            "market.gate_closure and learning.lead_slots both say when to buy. Keep one."
        )
    from cran_opt.series.zones import time_zone  # imports pyarrow, which is slow

    gate = time.fromisoformat(table.gate_closure)
    published = gate.replace(hour=gate.hour + 1) if gate.hour < 23 else time(23, 59)
    if table.publication is not None:
        published = time.fromisoformat(table.publication)
    return Auction(timeline.calendar, time_zone(settings.clock.timezone or "UTC"), gate, published)


def check_spreads(market: Market, timeline: Timeline) -> None:
    """Refuse `sell > spot` in any slot, whatever is drawn."""
    pairs = [(market.spot, market.sell)] if market.settlement == "given" else []
    for spot, sell in [*pairs, *filter(None, [market.dispatch])]:
        for _, excess in (sell - spot).bounds(timeline.slots):
            for index in np.flatnonzero(excess > 0)[:1]:
                raise sell_above_spot(spot, sell, excess[index], timeline.moment(index + 1))


def calibrated(market: Market, settings: Settings, timeline: Timeline) -> tuple[Market, float]:
    """The market with its dispatch floor, and the unit of reward."""
    floor, reward_unit = settings.market.dispatch_floor, settings.learning.reward_unit
    if floor is None or not reward_unit:
        window = _window(market, timeline)
        ahead = np.abs(window.ahead).mean()
        if floor is None:
            floor = _tidy(ahead / market.per_watt / 100)
        if not reward_unit:
            spread = (window.spot - window.sell).mean()
            reward_unit = _tidy(settings.learning.package_w * (spread / 10 or ahead / 70))
        if not reward_unit:
            raise InputError("The first slots' prices give no scale. Set learning.reward_unit.")
    market = replace(market, floor=floor)
    _check_dispatch_spot(market, timeline)
    return market, reward_unit


def _window(market: Market, timeline: Timeline) -> Prices:
    """The billed prices of the first slots, however long the run, in each one's first frame."""
    prices = (market.renewable, market.ahead, market.spot, market.sell)
    slots = min(price.lasts(CALIBRATION_SLOTS) for price in prices)
    try:
        billed = [
            market.billed(timeline.moment(slot, CALIBRATION_SEED)) for slot in range(1, slots + 1)
        ]
    except LostFunctionError:
        raise
    except InputError as error:
        raise InputError(
            f"{error} (The prices of the first {slots} slots give the defaults of "
            "learning.reward_unit and market.dispatch_floor, unless you set both.)"
        ) from error
    return Prices(*np.concatenate(billed, axis=1))


def _tidy(value: float) -> float:
    """Without the rounding in its last digits, so that a default of 0.001 reads 0.001."""
    return float(f"{value:.13g}")


def _check_dispatch_spot(market: Market, timeline: Timeline) -> None:
    """A case needs a spot price above 0, or radiating would cost nothing."""
    for least in _least_dispatch_spot(market, timeline.slots):
        for index in np.flatnonzero(least <= 0)[:1]:
            key = "market.dispatch.spot" if market.dispatch else "market.dispatch_floor"
            raise InputError(
                f"The spot price that chooses the beams is {least[index]:g} in "
                f"{timeline.moment(index + 1)}, but must be above 0. Raise {key}."
            )


def _least_dispatch_spot(market: Market, slots: int) -> Iterator[Floats]:
    if market.dispatch:
        yield from (low for low, _ in market.dispatch[0].bounds(slots))
    elif market.floor == 0 and not market.real_time_known:
        yield np.zeros(1)  # a mean of past spreads can take it to the floor
    elif market.floor == 0:
        pairs = zip(market.ahead.bounds(slots), market.spot.bounds(slots), strict=True)
        for (ahead, _), (spot, _) in pairs:
            yield np.maximum(ahead, spot) if market.settlement == "two-price" else spot
