"""Random, deliberately awkward cases for the soak. Case k of a seed is always the same."""

from itertools import permutations

import numpy as np

import cran_opt as co
from formulations.proof.solution import rrh_columns

NOISE_W = 10 ** (-12.6)


def random_case(seed: int, index: int) -> co.Case:
    """1 to 7 RRHs of 1 to 16 antennas, SINR targets of −10 to 30 dB, 0 to 12 energy terminals."""
    rng = np.random.default_rng([seed, index])
    rrhs = int(rng.integers(1, 8))
    antennas = rng.integers(1, 17, rrhs if rng.random() < 0.5 else 1) * np.ones(rrhs, int)
    information = int(rng.integers(1, min(antennas.sum() + 1, 12) + 1))
    energy = int(rng.integers(0, 13))
    channels = _channels(rng, antennas, information + energy)
    spot = 0.15 * rng.uniform(0.3, 3, _one_or_each(rng, rrhs)) * np.ones(rrhs)
    sell_share = rng.choice([0, 1, rng.random(), rng.random()], _one_or_each(rng, rrhs))
    case = co.Case(
        antennas=antennas,
        channel=channels[:information],
        energy_channel=channels[information:],
        noise_w=NOISE_W,
        sinr=10 ** rng.uniform(-1, 3, _one_or_each(rng, information)),
        min_harvest_w=10 ** rng.uniform(-12, -8.5, energy),
        harvest_efficiency=0.5,
        circuit_w=rng.choice([0, 1, 1, 84]),
        amplifier_efficiency=rng.choice([1, 0.3]),
        max_transmit_w=10 ** rng.uniform(1, 3),
        renewable_w=rng.uniform(0, 3, rrhs) * rng.choice([0, 1, 1, 50]),
        ahead_w=_sometimes_zero(rng, rng.uniform(0, 1, rrhs), 0.7),
        price_renewable=0.02,
        price_ahead=0.07,
        price_spot=spot,
        price_sell=spot * sell_share,
        allowed_links=rng.random((rrhs, information)) < 0.75 if rng.random() < 0.3 else None,
    )
    if (own := np.random.default_rng([seed, index, 1])).random() < 0.4:
        case = case.replace(flows=_flows(own, case))
    wider = np.random.default_rng([seed, index, 2])
    if wider.random() < 0.3:
        gains = np.add.reduceat(abs(case.channel) ** 2, antennas.cumsum() - antennas, axis=1)
        share = _sometimes_zero(wider, 10 ** wider.uniform(-4, -0.5, gains.shape), 0.9)
        case = case.replace(error_variance=gains * share / case.sinr.max().clip(1))
    if rrhs <= 5 and wider.random() < 0.3:
        circuit_w = 10 ** wider.uniform(-2, 2) * wider.uniform(0.5, 1, rrhs)
        asleep = wider.choice([0, 1, *wider.random(4)], rrhs)
        case = case.replace(circuit_w=circuit_w, sleep_w=circuit_w * asleep)
        if wider.random() < 0.5:  # the cuts then do all the work
            case = case.replace(energy_channel=[], min_harvest_w=[], harvest_efficiency=1)
    if rng.random() < 0.4:
        case = _with_binding_limits(rng, case)
    if rrhs * information <= 12 and rng.random() < 0.3:
        case = case.replace(fronthaul_bps_hz=case.rates.sum() * rng.uniform(0.4, 1, rrhs))
    return case


def _flows(rng: np.random.Generator, case: co.Case) -> list[co.Flow]:
    """Batteries, lines and generators of 1 mW to 100 W. Some are lossless, tied or fixed."""
    flows, size_w = [], 10 ** rng.uniform(-3, 2)
    efficiency = rng.choice([1, 0.95, rng.uniform(0.3, 1)])
    for n, (spot, sell) in enumerate(zip(case.price_spot, case.price_sell, strict=True), 1):
        value = rng.choice([0, sell, spot, *rng.uniform(sell, spot, 3), rng.uniform(0, 2 * spot)])
        max_w, kind = size_w * rng.uniform(0.1, 1, 2), rng.random()
        if kind < 0.6:
            flows.append(co.Flow(n, None, max_w=max_w[0], price=-value * efficiency))
            flows.append(co.Flow(None, n, max_w=max_w[1], price=value / efficiency))
        elif kind < 0.8:
            least_w = max_w[0] * rng.choice([0, 0.3, 1])
            ends = (n, None) if rng.random() < 0.3 else (None, n)
            flows.append(co.Flow(*ends, min_w=least_w, max_w=max_w[0], price=3 * value))
    share = rng.choice([0, 0.3, 1])
    pairs = (pair for pair in permutations(range(1, case.rrhs + 1), 2) if rng.random() < share)
    return flows + [co.Flow(*pair, max_w=size_w, efficiency=efficiency) for pair in pairs]


def _sometimes_zero(rng: np.random.Generator, values: np.ndarray, kept: float) -> np.ndarray:
    return np.where(rng.random(values.shape) < kept, values, 0.0)


def _one_or_each(rng: np.random.Generator, count: int) -> int:
    return count if rng.random() < 0.5 else 1


def _channels(rng: np.random.Generator, antennas: np.ndarray, terminals: int) -> np.ndarray:
    """Gains over 60 dB, a few paths for each RRH, and at times near-parallel or zero channels."""
    spread = rng.choice([0.03, 0.3, 3.0])
    blocks = []
    for count in antennas:
        angles = rng.uniform(-1, 1, (terminals, 1)) + spread * rng.normal(size=(terminals, 12))
        paths = rng.normal(size=(terminals, 12, 2)) @ [1, 1j] / np.sqrt(24)
        steering = np.exp(1j * np.pi * np.sin(angles)[:, :, None] * np.arange(count))
        gain = 10 ** (rng.normal(-9, 1.2, (terminals, 1)).clip(-12, -6))
        blocks.append(np.sqrt(gain) * np.einsum("tp,tpa->ta", paths, steering))
        if rng.random() < 0.1:
            blocks[-1][rng.random(terminals) < 0.3] = 0
    channels = np.concatenate(blocks, axis=1)
    if terminals > 1 and rng.random() < 0.3:
        copy, original = rng.permutation(terminals)[:2]
        noise = rng.normal(size=(channels.shape[1], 2)) @ [1, 1j]
        channels[copy] = channels[original] * (1 + 10 ** rng.uniform(-6, -1) * noise)
        channels[copy] *= 10 ** rng.uniform(-1, 1)
    if rng.random() < 0.01:
        channels[rng.integers(terminals)] = 0
    return channels


def _with_binding_limits(rng: np.random.Generator, case: co.Case) -> co.Case:
    """Set the power limits or the cap a little under what the optimum uses."""
    free = co.solve(case)
    if free.status != "optimal":
        return case
    if rng.random() < 0.5:
        return case.replace(max_transmit_w=free.transmit_w.max() * rng.uniform(0.6, 1.02))
    drawn_w = (case.ahead_w + rrh_columns(free)["spot_w"]).sum()
    return case.replace(
        grid_cap_w=max(drawn_w - free.transmit_w.sum() * 10 ** rng.uniform(-4, -1), 0)
    )
