"""A scenario's model and a seed: what happens in each slot, whatever a policy does about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from bandit.battery import Battery
from cran_opt.world.auction import Auction
from cran_opt.world.channels import Layout, RecordedChannels, SyntheticChannels
from cran_opt.world.market import Market, Prices
from cran_opt.world.quantities import Quantity
from cran_opt.world.streams import Calendar, Moment, stream
from formulations.arrays import Bools, Complexes, Floats, Ints, is_integer, numbers
from formulations.errors import InputError
from formulations.problem.case import Case, check_ranges, first_antennas, unchecked


@dataclass(frozen=True, eq=False, kw_only=True)
class WorldModel:
    """A scenario in arrays. What is given for each terminal covers the inactive ones too."""

    calendar: Calendar
    network: dict[str, Any]  # the arguments of `Case` that never change
    allowed_links: Bools
    noise_w: Floats
    min_harvest_w: Floats
    harvest_efficiency: Floats
    market: Market
    auction: Auction | None
    battery: Battery | None
    carbon_g_kwh: Quantity | None
    renewable_w: Quantity
    target: Quantity  # an SINR in dB, or a rate
    target_is_rate: bool
    error_db: float | None
    robustness: float
    active_information: Quantity
    active_energy: Quantity
    channels: SyntheticChannels | RecordedChannels

    @cached_property
    def all_terminals_case(self) -> Case:
        """All that never changes, checked, with every terminal. The rest stands at 0 or 1."""
        antennas = self.network["antennas"].sum()
        return Case(
            **self.network,
            sinr=1,
            price_ahead=1,
            price_spot=1,
            price_sell=1,
            channel=np.zeros((len(self.noise_w), antennas)),
            noise_w=self.noise_w,
            allowed_links=self.allowed_links,
            energy_channel=np.zeros((len(self.min_harvest_w), antennas)),
            min_harvest_w=self.min_harvest_w,
            harvest_efficiency=self.harvest_efficiency,
        )

    def quantities(self) -> list[Quantity]:
        """All that may vary, but for the channels."""
        market = self.market
        prices = [
            market.renewable,
            market.ahead,
            market.spot,
            market.sell,
            *(market.dispatch or ()),
        ]
        return [
            *prices,
            *filter(None, [self.carbon_g_kwh]),
            self.renewable_w,
            self.target,
            self.active_information,
            self.active_energy,
        ]


@dataclass(frozen=True, eq=False)
class FrameInputs:
    """One draw of the channels.

    `case` has the dispatch prices and nothing bought ahead, and `prices` are the billed ones.
    The ids, from 1, say which of the scenario's terminals are the case's.
    """

    case: Case
    prices: Prices
    expected: Prices
    """What the batteries go by: the billed prices, as far as they are known, with no floor."""
    information_ids: Ints
    energy_ids: Ints
    carbon_g: Floats | None = None
    """For each watt that an RRH draws from the grid for the slot."""
    true_channel: Complexes | None = None
    """Of the case's information terminals, where the case has only an estimate."""


@dataclass(frozen=True, eq=False)
class SlotInputs:
    """All that is drawn for one slot."""

    slot: int
    time: datetime | None
    price_floored: bool
    frames: tuple[FrameInputs, ...]


class BySlot:
    """A value for each slot, worked out when it is first asked for."""

    def __init__(self, work_out: Callable[[int], Floats], shape: tuple[int, ...]) -> None:
        self._work_out, self._values, self._known = (
            work_out,
            np.zeros(shape),
            bytearray(shape[0]),
        )

    def __call__(self, first: int, last: int) -> Floats:
        """A read-only row for each slot from `first` to `last`."""
        while (place := self._known.find(0, first - 1, last)) >= 0:
            self._values[place], self._known[place] = self._work_out(place + 1), 1
        rows = self._values[first - 1 : last]
        rows.setflags(write=False)
        return rows


class World:
    """Gives any slot, in any order and from any thread, and the same one every time."""

    def __init__(self, model: WorldModel, seed: int) -> None:
        if not is_integer(seed, 0):
            raise InputError(f"The seed is {seed!r:.40}, but must be an integer, 0 or more.")
        self._model = model
        self._seed = int(seed)
        self._latest_layout: tuple[int, Layout] = (-1, [])
        self.auction, self.battery = model.auction, model.battery
        slots, rrhs = model.calendar.slots, len(model.network["antennas"])
        self.prices_ahead = BySlot(self._price_ahead, (slots, rrhs))
        self._spreads = BySlot(self._spread, (slots * (not model.market.real_time_known), 2, rrhs))

    def policy_rng(self) -> np.random.Generator:
        """A new generator on a stream that the world never uses."""
        return stream(self._seed, "policy")

    def time(self, slot: int) -> datetime | None:
        """When a slot starts, if there is a clock."""
        return self._model.calendar.time(slot)

    def billed(self, slot: int) -> Prices:
        """A slot's prices. They are frames × RRHs, as are the next two."""
        return self._model.market.billed(self._moment(slot))

    def renewable_w(self, slot: int) -> Floats:
        return self._model.renewable_w.values(self._moment(slot))

    def carbon_g_kwh(self, slot: int) -> Floats:
        assert self._model.carbon_g_kwh is not None
        return self._model.carbon_g_kwh.values(self._moment(slot))

    def _spread(self, slot: int) -> Floats:
        """A slot's mean `spot − ahead` and `sell − ahead`."""
        billed = self.billed(slot)
        return np.mean([billed.spot - billed.ahead, billed.sell - billed.ahead], axis=1)

    def _expected(self, slot: int, billed: Prices) -> Prices:
        """Where real-time prices come only afterwards: the ahead price and last week's spreads."""
        if self._model.market.real_time_known:
            return billed
        spot, sell = self.mean_spreads(slot)
        return billed._replace(spot=billed.ahead + spot, sell=billed.ahead + sell)

    def mean_spreads(self, slot: int) -> Floats:
        """The mean `spot − ahead` and `sell − ahead` of the week before a slot."""
        week = max(7 * 24 * 60 // self._model.calendar.slot_minutes, 1)
        past = self._spreads(max(slot - week, 1), slot - 1)
        spot, sell = past.sum(axis=0) / max(len(past), 1)
        return np.array([spot, np.minimum(sell, spot)])

    def _moment(self, slot: int) -> Moment:
        return Moment(self._seed, int(slot), self._model.calendar.frames, self.time(int(slot)))

    def _price_ahead(self, slot: int) -> Floats:
        market = self._model.market
        prices = market.ahead.values(Moment(self._seed, slot, 1, self.time(slot)))
        return numbers("price_ahead", prices[0] * market.per_watt)

    @property
    def all_terminals_case(self) -> Case:
        """All that never changes, with every terminal."""
        return self._model.all_terminals_case

    def survey(self, slot: int) -> tuple[Complexes, Floats]:
        """The places of the RRHs and then the terminals, and the terminals' mean gains."""
        source, case = self._model.channels, self.all_terminals_case
        if isinstance(source, SyntheticChannels):
            places, gains = source.survey(self._seed, source.epoch(slot))
            return np.concatenate([source.site.drawn(self._seed).rrhs, places]), gains
        by_antenna = (np.abs(source.recording) ** 2).mean(axis=0) * source.amplitudes[:, None] ** 2
        gains = np.add.reduceat(by_antenna, first_antennas(case), axis=1) / case.antennas
        return np.full(case.rrhs + len(gains), complex(np.nan, np.nan)), gains

    def slot(self, slot: int, frame: int | None = None) -> SlotInputs:
        """The inputs of a slot, or of only one of its frames. Both count from 1."""
        world, calendar = self._model, self._model.calendar
        if not 1 <= slot <= calendar.slots:
            raise InputError(f"There is no slot {slot}: the scenario has 1 to {calendar.slots}.")
        moment = self._moment(slot)
        billed = world.market.billed(moment)
        expected = self._expected(moment.slot, billed)
        dispatch = world.market.dispatched(moment, expected)
        target = world.target.values(moment)
        sinr = np.expm1(target * np.log(2)) if world.target_is_rate else 10 ** (target / 10)
        varying = {"sinr": sinr, "renewable_w": world.renewable_w.values(moment)}
        varying |= {"price_renewable": billed.renewable, "price_ahead": billed.ahead}
        varying |= {"price_spot": dispatch.spot, "price_sell": dispatch.sell}
        varying = {name: numbers(name, values) for name, values in varying.items()}
        check_ranges(varying)
        wanted = range(calendar.frames) if frame is None else range(frame - 1, frame)
        drawn = numbers("channel", self._channels(moment, wanted), complex)
        information, energy = self.active(slot, wanted)
        carbon, kwh = world.carbon_g_kwh, calendar.slot_minutes / 60 / 1000  # in a watt for a slot
        carbon_g = [None] * calendar.frames if carbon is None else list(carbon.values(moment) * kwh)
        frames = []
        for f, channels, i, k in zip(wanted, drawn, information, energy, strict=True):
            case = self._case(channels, {name: rows[f] for name, rows in varying.items()}, i, k)
            prices = Prices(*(price[f] for price in billed))
            foreseen = Prices(*(price[f] for price in expected))
            inputs = FrameInputs(case, prices, foreseen, i + 1, k + 1, carbon_g[f])
            frames.append(self._with_error(inputs, moment.slot, f + 1))
        return SlotInputs(moment.slot, moment.time, dispatch.floored, tuple(frames))

    def active(self, slot: int, frames: range) -> tuple[list[Ints], list[Ints]]:
        """The information terminals, and the energy terminals, that are active in each frame."""
        world, moment = self._model, self._moment(slot)
        return (
            _active(world.active_information, len(world.noise_w), moment, frames),
            _active(world.active_energy, len(world.min_harvest_w), moment, frames),
        )

    def _with_error(self, inputs: FrameInputs, slot: int, frame: int) -> FrameInputs:
        """What was drawn is the estimate. `ε_in` is `error_db` from its mean `|h|²` on RRH n."""
        world, case = self._model, inputs.case
        if world.error_db is None:
            return inputs
        gains = np.add.reduceat(np.abs(case.channel) ** 2, first_antennas(case), axis=1)
        variance = 10 ** (world.error_db / 10) * gains / case.antennas
        shape = (len(world.noise_w), case.channel.shape[1], 2)
        parts = stream(self._seed, "channel error", slot, frame).standard_normal(shape)
        unit = parts.view(complex)[inputs.information_ids - 1, :, 0] / np.sqrt(2)
        counted = numbers("error_variance", world.robustness * variance)
        return replace(
            inputs,
            case=unchecked(vars(case) | {"error_variance": counted}),
            true_channel=case.channel + unit * np.sqrt(variance).repeat(case.antennas, axis=1),
        )

    def _case(self, channels: Complexes, varying: dict[str, Floats], i: Ints, k: Ints) -> Case:
        """A frame with the terminals `i` and `k`. Checking each costs a third of a solve."""
        whole = self.all_terminals_case
        active = {
            "channel": channels[i],
            "noise_w": whole.noise_w[i],
            "sinr": varying["sinr"][i],
            "allowed_links": whole.allowed_links.take(i, axis=1),
            "energy_channel": channels[len(whole.sinr) + k],
            "min_harvest_w": whole.min_harvest_w[k],
            "harvest_efficiency": whole.harvest_efficiency[k],
        }
        for array in active.values():
            array.setflags(write=False)
        return unchecked(vars(whole) | varying | active)

    def _channels(self, moment: Moment, frames: range) -> Complexes:
        source = self._model.channels
        if isinstance(source, RecordedChannels):
            return source.draw(moment, frames)
        # One tuple, read and replaced whole, so threads at different epochs need no lock.
        epoch, layout = self._latest_layout
        if epoch != source.epoch(moment.slot):
            epoch = source.epoch(moment.slot)
            layout = source.layout(self._seed, epoch)
            self._latest_layout = (epoch, layout)
        return source.draw(moment, frames, layout)


def _active(count: Quantity, terminals: int, moment: Moment, frames: range) -> list[Ints]:
    """Each frame's active terminals: the first few, in an order that is drawn for the slot."""
    counts = [int(each + 0.5) for each in count.values(moment)[:, 0].tolist()]
    order = np.arange(terminals)
    if min(counts) < terminals:
        stream(moment.seed, f"order of {count.key}", moment.slot).shuffle(order)
    chosen = {active: np.sort(order[:active]) for active in set(counts)}
    return [chosen[counts[frame]] for frame in frames]
