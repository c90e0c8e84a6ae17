"""Scenes of known phase, rendered without any of the product's code.

The sample is twice as wide as the sensor and sampled twice as finely. Lamp light is a sum over
source points, each through its own shifted pupil, and pixels integrate over their area.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import fft, ndimage

from phasescope.optics import Optics

EXPONENTIAL_UM = (-64, -16, -4, -1, 0, 1, 4, 16, 64)
OVERSAMPLING = 2


@dataclass
class Scene:
    stack: np.ndarray
    z_um: np.ndarray
    optics: Optics
    phase: np.ndarray
    absorption: np.ndarray


class Canvas:
    """Draws samples as (phase, absorption) on a square whose middle half the sensor sees."""

    def __init__(self, sensor, pixel_um, seed):
        self.rng = np.random.default_rng(seed)
        self.size = 2 * OVERSAMPLING * sensor
        self.step_um = pixel_um / OVERSAMPLING
        self.width_um = self.size * self.step_um
        self.axis_um = (np.arange(self.size) - (self.size - 1) / 2) * self.step_um

    def texture(self, scale_um, slope=None):
        """Unit variance; Gaussian-correlated, or with amplitudes that fall as f^−slope."""
        f = fft.fftfreq(self.size, self.step_um)
        f2 = (f[:, None] ** 2 + f[: self.size // 2 + 1] ** 2) * (2 * np.pi * scale_um) ** 2
        gain = np.exp(-f2 / 2) if slope is None else (1 + f2) ** (-slope / 2)
        noise = fft.irfft2(fft.rfft2(self.rng.normal(size=(self.size,) * 2)) * gain)
        return (noise - noise.mean()) / noise.std()

    def ellipsoids(self, per_mm2, radii_um, power=0.5, stretch=1.0):
        """Domes of unit height that do not overlap much."""
        total, placed = np.zeros((self.size,) * 2), []
        for _ in range(max(4, round(per_mm2 * self.width_um**2 / 1e6))):
            centre = self.rng.uniform(-0.5, 0.5, 2) * self.width_um
            if not placed:
                centre /= 4  # the sensor never sees an empty field
            radius, angle = self.rng.uniform(*radii_um), self.rng.uniform(0, np.pi)
            if any(np.hypot(*(centre - at)) < 0.9 * (radius + other) for at, other in placed):
                continue
            placed.append((centre, radius))
            rows, columns = (np.flatnonzero(abs(self.axis_um - c) < radius) for c in centre)
            y, x = self.axis_um[rows, None] - centre[0], self.axis_um[columns] - centre[1]
            along = x * np.cos(angle) + y * np.sin(angle)
            across = (y * np.cos(angle) - x * np.sin(angle)) * self.rng.uniform(1, stretch)
            dome = np.maximum(1 - (along**2 + across**2) / radius**2, 0) ** power
            total[np.ix_(rows, columns)] += dome
        return total

    def cells(self, height=1.5):
        body = self.ellipsoids(1500, (7, 15), power=0.7, stretch=1.6)
        organelles = 0.4 * self.ellipsoids(8000, (0.8, 2.5)) + 0.08 * self.texture(0.6)
        return height * body * (1 + organelles), 0.02 * body

    def thick_cells(self):
        return self.cells(height=5)

    def beads(self):
        phase = 5 * self.ellipsoids(1200, (4, 6))
        return phase, 0 * phase

    def tissue(self):
        slab = 1 / (1 + np.exp(-6 * (self.texture(5) + 0.5)))
        nuclei = self.ellipsoids(5000, (2, 3.5), stretch=1.5) * slab
        fibres = slab * (1 + 0.25 * self.texture(0.8))
        return 0.9 * fibres + 0.6 * nuclei, 0.2 * fibres + 0.6 * nuclei

    def rough(self):
        phase = 0.4 * self.texture(3) + 0.15 * self.texture(0.7)
        return phase, 0 * phase

    def fractal(self):
        phase = 0.5 * self.texture(6, slope=1.7)
        return phase, 0 * phase

    def bacteria(self):
        phase = 0.35 * self.ellipsoids(9000, (1, 2), stretch=3)
        return phase, 0 * phase

    def steps(self):
        """An etched target: flat terraces with sharp edges."""
        phase = 0.8 * ndimage.gaussian_filter(np.round(0.7 * self.texture(5)), 1.5)
        return phase, 0 * phase

    def three_beads(self, height, radius_um):
        """All within the sensor's view. They may touch."""
        reach, centres = self.width_um / 4 - 1.2 * radius_um, []
        while len(centres) < 3:
            centre = self.rng.uniform(-reach, reach, 2)
            if all(np.hypot(*(centre - other)) > 2 * radius_um for other in centres):
                centres.append(centre)
        r2 = [(self.axis_um[:, None] - y) ** 2 + (self.axis_um - x) ** 2 for y, x in centres]
        phase = height * np.sqrt(np.maximum(1 - np.min(r2, axis=0) / radius_um**2, 0))
        return phase, 0 * phase

    def bump(self, sigmas_across=10):
        r2 = self.axis_um[:, None] ** 2 + self.axis_um**2
        phase = np.exp(-r2 / (2 * (self.width_um / 2 / sigmas_across) ** 2))
        return phase, 0 * phase

    def picture(self):
        """About 1 rad of detail at every scale, on the paper's 2 µm pixels."""
        phase = 0.15 * self.texture(15, slope=1.6) + 0.5 * self.ellipsoids(250, (10, 35), 0.3, 2)
        return phase, 0 * phase


@dataclass(frozen=True)
class Recipe:
    sample: str | Callable = "cells"  # a method of `Canvas`, or a function of one
    z_um: tuple = EXPONENTIAL_UM
    optics: Optics = field(default_factory=lambda: Optics(0.65, 0.31, 0.5))
    condenser_na: float = 0.0
    photons: float = 2000
    white_noise_variance: float = 0.0
    flicker: float = 0.01
    tilt: tuple = (0.0, 0.0)
    beam_radius_um: float = np.inf
    dust: bool = False
    full_scale: float = np.inf
    focus_um: float = 0.0
    sensor: int | None = None


RECIPES = {
    "cells": Recipe(),
    "5 rad beads": Recipe("beads"),
    "stained tissue": Recipe("tissue"),
    "texture everywhere": Recipe("rough"),
    "lamp light": Recipe(condenser_na=0.1),
    "20 photons": Recipe(photons=20),
    "lopsided z": Recipe(z_um=(-4, -1, 0, 1, 3, 8, 20, 45, 90)),
    "dust": Recipe(dust=True),
    "tilted beam": Recipe(tilt=(0.02, -0.035)),
    "the paper's": Recipe(
        "picture",
        z_um=(-320, -80, -20, -5, 0, 5, 20, 80, 320),
        optics=Optics(0.6328, 2.0, 0.15),
        photons=np.inf,
        white_noise_variance=0.006,
        flicker=0,
        sensor=100,
    ),
}
# The model and the prior were made without these. Only the fit's effort was set on them too.
HELD_OUT_RECIPES = {
    "bacteria under oil": Recipe(
        "bacteria", (-8, -3, -1, 0, 1, 3, 8), Optics(0.53, 0.13, 1.25, immersion_index=1.515)
    ),
    "etched steps": Recipe("steps", tuple(range(-20, 21, 5))),
    "thick cells, clipped": Recipe("thick_cells", condenser_na=0.03, full_scale=2.5),
    "fractal, dusty lamp": Recipe("fractal", condenser_na=0.05, dust=True, tilt=(-0.01, 0.01)),
}


def render(recipe, sensor=256, seed=0):
    sensor = recipe.sensor or sensor
    canvas = Canvas(sensor, recipe.optics.pixel_um, seed)
    draw = recipe.sample if callable(recipe.sample) else getattr(Canvas, recipe.sample)
    phase, absorption = draw(canvas)
    r2 = canvas.axis_um[:, None] ** 2 + canvas.axis_um**2
    beam = np.pi * r2 / (recipe.optics.medium_wavelength_um * recipe.beam_radius_um)
    spectrum = fft.fft2(np.exp(1j * (phase + beam) - absorption).astype(np.complex64))
    stack = np.stack([_image(spectrum, z - recipe.focus_um, recipe, canvas) for z in recipe.z_um])
    return Scene(
        _record(stack, recipe, canvas.rng),
        np.array(recipe.z_um, float),
        recipe.optics,
        _sensor_view(phase),
        _sensor_view(absorption),
    )


def _image(spectrum, z_um, recipe, canvas):
    wavelength = recipe.optics.wavelength_um
    f = fft.fftfreq(canvas.size, canvas.step_um).astype(np.float32)
    k = recipe.optics.immersion_index / wavelength
    points = np.arange(48 if recipe.condenser_na else 1)
    source = recipe.condenser_na * np.sqrt((points + 0.5) / len(points)) * np.exp(2.39996j * points)
    total = 0
    for direction in (source + complex(*recipe.tilt)).tolist():
        f2 = (f[:, None] + direction.real / wavelength) ** 2 + (
            f + direction.imag / wavelength
        ) ** 2
        passed = f2 <= (recipe.optics.na / wavelength) ** 2
        lag = 2 * np.pi * float(z_um) * f2[passed] / (k + np.sqrt(k**2 - f2[passed]))
        wave = np.zeros_like(spectrum)
        wave[passed] = spectrum[passed] * (np.cos(lag) - 1j * np.sin(lag))
        total = total + _sensor_view(abs(fft.ifft2(wave, overwrite_x=True)) ** 2)
    return total / len(source)


def _sensor_view(image):
    quarter = len(image) // 4
    side = 2 * quarter // OVERSAMPLING
    seen = image[quarter:-quarter, quarter:-quarter]
    return seen.reshape(side, OVERSAMPLING, side, OVERSAMPLING).mean(axis=(1, 3))


def _record(stack, recipe, rng):
    side = stack.shape[1]
    stack = stack * rng.normal(1, recipe.flicker, (len(stack), 1, 1))
    if recipe.dust:
        y, x = np.ogrid[:side, :side]
        stack *= 1 - 0.3 * ((y - 0.4 * side) ** 2 + (x - 0.55 * side) ** 2) / side**2
        for _ in range(side**2 // 2500):
            r2 = (y - rng.uniform(0, side)) ** 2 + (x - rng.uniform(0, side)) ** 2
            stack *= 1 - rng.uniform(0.1, 0.6) * np.exp(-r2 / (2 * rng.uniform(1, 5) ** 2))
    if np.isfinite(recipe.photons):
        stack = rng.poisson(stack * recipe.photons) / recipe.photons
    stack += rng.normal(0, np.sqrt(recipe.white_noise_variance), stack.shape)
    return np.minimum(stack, recipe.full_scale).astype(np.float32)
