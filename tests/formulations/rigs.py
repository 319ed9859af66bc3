"""Small random cases, in units near 1, for tests that differentiate or enumerate."""

import numpy as np

import cran_opt as co

UNIT_PRICES = {"price_ahead": 1, "price_spot": 1, "price_sell": 1}


def fading(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def random_case(rng, terminals=3, antennas=(2, 2, 2), **changes):
    rrhs = len(antennas)
    gains = 10 ** rng.uniform(-0.3, 0.3, (terminals, rrhs))
    arguments = {
        "antennas": antennas,
        "channel": fading(rng, terminals, sum(antennas)) * gains.repeat(antennas, axis=1),
        "noise_w": rng.uniform(0.5, 1.5, terminals),
        "sinr": rng.uniform(1, 3, terminals),
        "max_transmit_w": 30,
        "circuit_w": rng.uniform(0.3, 1, rrhs),
        "amplifier_efficiency": rng.uniform(0.5, 0.9, rrhs),
        "renewable_w": rng.uniform(0.1, 2, rrhs),
        "ahead_w": rng.uniform(0.1, 0.5, rrhs),
        "price_renewable": 0.1,
        "price_ahead": 0.6,
        "price_spot": rng.uniform(0.8, 1.5, rrhs),
        "price_sell": rng.uniform(0.2, 0.5, rrhs),
    }
    return co.Case(**arguments | changes)


def sampled_sinr(case, solution, channels):
    """Draws × terminals, for channels that are draws × terminals × antennas."""
    received = abs(channels.conj() @ np.vstack([solution.beams, solution.energy_beams]).T) ** 2
    signal = np.einsum("dii->di", received[:, :, : len(case.sinr)])
    return signal / (received.sum(axis=2) - signal + case.noise_w)
