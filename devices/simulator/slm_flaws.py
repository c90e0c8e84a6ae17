"""What is wrong with a simulated SLM bench, drawn from its seed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

_HOUR_S = 3600.0


@dataclass(frozen=True)
class Wander:
    """A slow, bounded drift that starts from 0: a sum of sines."""

    sizes: tuple[float, ...]
    periods_s: tuple[float, ...]

    @classmethod
    def draw(cls, rng: np.random.Generator, size: float) -> Self:
        sizes = size * np.array([0.25, 0.75]) * rng.choice([-1, 1], 2) * rng.uniform(0.6, 1, 2)
        periods_s = _HOUR_S * np.array([0.7, 7]) * rng.uniform(0.7, 1.4, 2)
        return cls(tuple(sizes.tolist()), tuple(periods_s.tolist()))

    def at(self, time_s: float) -> float:
        waves = zip(self.sizes, self.periods_s, strict=True)
        return sum(size * math.sin(2 * math.pi * time_s / period_s) for size, period_s in waves)


@dataclass(frozen=True)
class SlmFlaws:
    """Factors multiply the bench file's values. Pairs are (y, x).

    `shift` and the beam's shape are in half-widths of the sensor, and `creep_px` in camera pixels.
    Each of `ripples` is (depth, radians along y, radians along x, phase).
    """

    shift: tuple[float, float]
    rotation_deg: float
    mirrored: bool
    magnification_factor: float
    defocus_factor: float
    range_factor: float
    bend: tuple[float, float]
    loss: tuple[float, float]
    brightness_factor: float
    beam_centre: tuple[float, float]
    beam_falloff: float
    ripples: tuple[tuple[float, float, float, float], ...]
    laser: Wander
    creep_px: tuple[Wander, Wander]

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        def either_way(least: float, most: float) -> float:
            return float(rng.choice([-1, 1]) * rng.uniform(least, most))

        return cls(
            shift=(either_way(0.01, 0.05), either_way(0.01, 0.05)),
            rotation_deg=either_way(0.4, 2.0),
            mirrored=False,
            magnification_factor=1 + either_way(0.005, 0.025),
            defocus_factor=1 + either_way(0.02, 0.06),
            range_factor=1 + either_way(0.0, 0.04),
            bend=(either_way(0.2, 0.45), either_way(0.1, 0.35)),
            loss=(rng.uniform(0.04, 0.12), either_way(0.02, 0.05)),
            brightness_factor=rng.uniform(0.7, 1.4),
            beam_centre=(either_way(0, 0.25), either_way(0, 0.25)),
            beam_falloff=rng.uniform(0.12, 0.25),
            ripples=tuple(
                (rng.uniform(0.005, 0.015), either_way(1, 6), either_way(1, 6), either_way(0, 3.2))
                for _ in range(4)
            ),
            laser=Wander.draw(rng, 0.03),
            creep_px=(Wander.draw(rng, 1.0), Wander.draw(rng, 1.0)),
        )

    def phase_rad(self, nominal_range_rad: float) -> NDArray[np.float64]:
        """For each grey level. The bends are too weak to turn the curve back."""
        turn = np.linspace(0, math.pi, 256)
        bent = turn + self.bend[0] * np.sin(turn) + self.bend[1] * np.sin(2 * turn) / 2
        return nominal_range_rad * self.range_factor * bent / math.pi

    def transmission(self) -> NDArray[np.float64]:
        grey = np.linspace(0, 1, 256)
        return 1 - self.loss[0] * grey - self.loss[1] * np.sin(math.pi * grey) ** 2

    def beam(self, y: NDArray[np.floating], x: NDArray[np.floating]) -> NDArray[np.floating]:
        """The intensity, with the sensor running from −1 to 1."""
        distance2 = (y - self.beam_centre[0]) ** 2 + (x - self.beam_centre[1]) ** 2
        ripple = sum(depth * np.cos(ky * y + kx * x + at) for depth, ky, kx, at in self.ripples)
        return np.exp(ripple - self.beam_falloff * distance2)
