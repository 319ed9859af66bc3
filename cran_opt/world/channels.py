"""Where RRHs and terminals stand, and their channels, drawn or recorded.

A place is the complex number x + jy, in metres. Channels are frames × terminals × antennas,
information terminals first.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from cran_opt.world.streams import Moment, stream
from formulations.arrays import Complexes, Floats

CANDIDATES = 16  # places drawn at a time; part of the stream's layout, so it never changes


@dataclass(frozen=True, eq=False)
class Site:
    """The RRHs, and the circle that holds the terminals."""

    rrhs: Complexes
    centre: complex
    radius_m: float
    min_distance_m: float

    @classmethod
    def on_circle(cls, rrhs: int, site_distance_m: float, min_distance_m: float) -> "Site":
        """RRHs on a circle, `site_distance_m` from their neighbours. One stands at the centre."""
        if rrhs == 1:
            return cls(np.zeros(1, complex), 0j, site_distance_m / 2, min_distance_m)
        radius_m = site_distance_m / (2 * np.sin(np.pi / rrhs))
        places = radius_m * np.exp(2j * np.pi * np.arange(rrhs) / rrhs)
        return cls(places, 0j, radius_m, min_distance_m)

    @classmethod
    def around(cls, rrhs: Complexes, site_distance_m: float, min_distance_m: float) -> "Site":
        """Given RRHs, in the circle about their mean that reaches the farthest."""
        centre = complex(rrhs.mean())
        radius_m = float(np.abs(rrhs - centre).max()) or site_distance_m / 2
        return cls(rrhs, centre, radius_m, min_distance_m)

    def distances_m(self, places: Complexes) -> Floats:
        """From each place to each RRH."""
        return np.abs(places[:, None] - self.rrhs)

    def angles(self, places: Complexes) -> Floats:
        """θ of each place from each RRH's broadside, which faces the centre (or else east)."""
        inward = self.centre - self.rrhs
        broadside = np.where(np.abs(inward) > 1e-9 * self.radius_m, np.angle(inward), 0.0)
        return np.angle(places[:, None] - self.rrhs) - broadside

    def draw_place(self, rng: np.random.Generator) -> complex:
        """A uniform place in the circle, at least `min_distance_m` from every RRH."""
        while True:
            allowed = self._allowed(*rng.random((2, CANDIDATES)))
            if allowed.size:
                return complex(allowed[0])

    def free_share(self) -> float:
        """About how much of the circle is far enough from every RRH."""
        area, turn = np.meshgrid(*2 * [(np.arange(48) + 0.5) / 48])
        return self._allowed(area.ravel(), turn.ravel()).size / area.size

    def _allowed(self, area: Floats, turn: Floats) -> Complexes:
        direction: Complexes = np.exp(2j * np.pi * turn)
        places: Complexes = self.centre + self.radius_m * np.sqrt(area) * direction
        return places[self.distances_m(places).min(axis=1) >= self.min_distance_m]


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
    angular_spread_deg: float
    move_every_slots: int | None

    def epoch(self, slot: int) -> int:
        """Which layout a slot has."""
        return (slot - 1) // self.move_every_slots if self.move_every_slots else 0

    def survey(self, seed: int, epoch: int) -> tuple[Complexes, Floats]:
        """Draw places, and gains with shadowing. A terminal keeps its own as others join."""
        places = np.zeros(len(self.terminals), complex)
        shadows = np.zeros((len(self.terminals), len(self.antennas)))
        for row, (name, given) in enumerate(self.terminals):
            rng = stream(seed, f"place of {name}", epoch)
            places[row] = self.site.draw_place(rng) if given is None else given
            shadows[row] = stream(seed, f"shadow of {name}", epoch).normal(size=len(self.antennas))
        return places, self.gains(self.site.distances_m(places), shadows)

    def layout(self, seed: int, epoch: int) -> Layout:
        places, gains = self.survey(seed, epoch)
        amplitudes = np.sqrt(gains)
        angles, spread = self.site.angles(places), np.radians(self.angular_spread_deg)
        return [
            amplitudes[:, n, None, None] * correlation_roots(count, angles[:, n], spread)
            for n, count in enumerate(self.antennas)
        ]

    def gains(self, distances_m: Floats, shadows: Floats) -> Floats:
        """`antenna_gain − (a + b·log10(km)) + shadowing_db·N(0,1)` dB, with shadowing of mean 1."""
        a, b = self.path_loss_db
        loss_db = a + b * np.log10(distances_m / 1000)
        gain_db = self.antenna_gain_dbi - loss_db + self.shadowing_db * shadows
        return 10 ** (gain_db / 10) * np.exp(-((self.shadowing_db * np.log(10) / 10) ** 2) / 2)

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
