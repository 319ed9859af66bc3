"""Channels, drawn or recorded: frames × terminals × antennas, information terminals first."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from cran_opt.world.sites import Site
from cran_opt.world.streams import Moment, stream
from formulations.arrays import Complexes, Floats

# For each RRH, terminals × L_n × L_n: the matrices √gain · C^½ that shape the fading.
Layout = list[Complexes]


@dataclass(frozen=True, eq=False)
class SyntheticChannels:
    """Path loss, shadowing and correlated Rayleigh fading: `h = √gain · C^½ · z`."""

    site: Site
    antennas: tuple[int, ...]
    terminals: tuple[tuple[str, complex | None], ...]  # each one's name, and its place if given
    path_loss_db: tuple[float, ...]
    antenna_gain_dbi: float
    shadowing_db: float
    shadowing_is_scaled: bool  # to a linear mean of 1, in place of a mean of 0 dB
    angular_spread_deg: float | None  # None for no correlation: C = I
    move_every_slots: int | None

    def epoch(self, slot: int) -> int:
        """Which layout a slot has."""
        return (slot - 1) // self.move_every_slots if self.move_every_slots else 0

    def survey(self, seed: int, epoch: int) -> tuple[Complexes, Floats]:
        """Draw places, and gains with shadowing. A terminal keeps its own as others join."""
        site, places = self.site.drawn(seed), np.zeros(len(self.terminals), complex)
        shadows = np.zeros((len(self.terminals), len(self.antennas)))
        for row, (name, given) in enumerate(self.terminals):
            rng = stream(seed, f"place of {name}", epoch)
            places[row] = site.draw_place(rng) if given is None else given
            shadows[row] = stream(seed, f"shadow of {name}", epoch).normal(size=len(self.antennas))
        # A scattered RRH may fall right beside a terminal whose place is given.
        return places, self.gains(site.distances_m(places).clip(site.min_distance_m), shadows)

    def layout(self, seed: int, epoch: int) -> Layout:
        places, gains = self.survey(seed, epoch)
        amplitudes = np.sqrt(gains)
        if self.angular_spread_deg is None:
            roots = [np.eye(count, dtype=complex) for count in self.antennas]
            return [root * amplitudes[:, n, None, None] for n, root in enumerate(roots)]
        angles, spread = self.site.drawn(seed).angles(places), np.radians(self.angular_spread_deg)
        return [
            amplitudes[:, n, None, None] * correlation_roots(count, angles[:, n], spread)
            for n, count in enumerate(self.antennas)
        ]

    def gains(self, distances_m: Floats, shadows: Floats) -> Floats:
        """`antenna_gain − (a + b·log10(km)) + shadowing_db·N(0,1)` dB.

        Scaled shadowing is divided by its linear mean, `exp((shadowing_db · ln 10 / 10)² / 2)`.
        """
        a, b = self.path_loss_db
        loss_db = a + b * np.log10(distances_m / 1000)
        gain_db = self.antenna_gain_dbi - loss_db + self.shadowing_db * shadows
        gains = 10 ** (gain_db / 10)
        if self.shadowing_is_scaled:
            gains *= np.exp(-((self.shadowing_db * np.log(10) / 10) ** 2) / 2)
        return gains

    def draw(self, moment: Moment, frames: range, layout: Layout) -> Complexes:
        """The channels of these frames of a slot, from 0, with fresh fading `z` in each."""
        shape = (len(frames), len(self.terminals), sum(self.antennas))
        parts = np.empty((*shape, 2))
        for frame, part in zip(frames, parts, strict=True):
            stream(moment.seed, "fading", moment.slot, frame + 1).standard_normal(out=part)
        fading = parts.view(complex) / np.sqrt(2)
        blocks = [fading[:, :, a:b] for a, b in pairwise(accumulate(self.antennas, initial=0))]
        shaped = [roots @ block for roots, block in zip(layout, blocks, strict=True)]
        return np.concatenate(shaped, axis=2)[..., 0]


def correlation_roots(antennas: int, angles: Floats, spread: float) -> Complexes:
    """`C^½` for each angle θ, where `C[m, m'] = exp(jπ(m−m') sin θ − (π(m−m') σ cos θ)² / 2)`.

    The phases are a unitary change of basis, so only the real envelope needs a square root.
    """
    lag = np.pi * np.subtract.outer(np.arange(antennas), np.arange(antennas))
    theta = angles[:, None, None]
    values, vectors = np.linalg.eigh(np.exp(-((lag * spread * np.cos(theta)) ** 2) / 2))
    # The root of an eigenvalue that is only rounding would magnify it to 1e-8.
    values[values < 1e-14 * antennas] = 0
    envelope_root = (vectors * np.sqrt(values)[:, None, :]) @ vectors.swapaxes(1, 2)
    return np.exp(1j * lag * np.sin(theta)) * envelope_root


@dataclass(frozen=True, eq=False)
class RecordedChannels:
    """A user's channels, taken frame by frame and from the start again when they run out."""

    recording: Complexes
    amplitudes: Floats  # for each terminal

    def draw(self, moment: Moment, frames: range) -> Complexes:
        places = (moment.slot - 1) * moment.frames + np.array(frames)
        return self.recording[places % len(self.recording)] * self.amplitudes[:, None]
