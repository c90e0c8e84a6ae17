"""Test objects of known phase. The same arguments always give the same object."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Image = NDArray[np.float32]
Shape = tuple[int, int]


@dataclass(frozen=True)
class Phantom:
    """Phase in radians, and absorption as −ln(amplitude)."""

    phase: Image
    absorption: Image

    def field(self) -> NDArray[np.complex64]:
        return np.exp(1j * self.phase - self.absorption).astype(np.complex64)


def empty(shape: Shape) -> Phantom:
    return _transparent(np.zeros(shape))


def bump(shape: Shape, pixel_um: float, width_um: float, height_rad: float = 1.0) -> Phantom:
    """A Gaussian at the centre, with `width_um` as its standard deviation."""
    y, x = _offsets_um(shape, pixel_um, (shape[0] // 2, shape[1] // 2))
    return _transparent(height_rad * np.exp(-(x**2 + y**2) / (2 * width_um**2)))


def grating(shape: Shape, pixel_um: float, period_um: float, amplitude_rad: float = 0.1) -> Phantom:
    """A cosine along x."""
    line = amplitude_rad * np.cos(2 * math.pi * np.arange(shape[1]) * pixel_um / period_um)
    return _transparent(np.tile(line, (shape[0], 1)))


def texture(
    shape: Shape, pixel_um: float, seed: int = 0, rms_rad: float = 0.3, grain_um: float = 2.0
) -> Phantom:
    """Smooth random phase that fills the field."""
    noise = _smooth_noise(shape, grain_um / pixel_um, np.random.default_rng(seed))
    return _transparent(rms_rad * noise)


def beads(
    shape: Shape,
    pixel_um: float,
    seed: int = 0,
    peak_rad: float = 1.0,
    diameter_um: float = 10.0,
    coverage: float = 0.08,
) -> Phantom:
    """Equal spheres that do not touch."""
    phase = np.zeros(shape, np.float32)
    radius_px = diameter_um / 2 / pixel_um
    for centre in _scatter(shape, radius_px, coverage, np.random.default_rng(seed)):
        window, y, x = _patch(shape, centre, radius_px + 1)
        phase[window] += np.sqrt(np.clip(1 - (x**2 + y**2) / radius_px**2, 0, None))
    return _transparent(peak_rad * ndimage.gaussian_filter(phase, 0.8))


def cells(
    shape: Shape,
    pixel_um: float,
    seed: int = 0,
    peak_rad: float = 1.0,
    diameter_um: float = 26.0,
    coverage: float = 0.25,
) -> Phantom:
    """Adherent cells with a nucleus, nucleoli and granules, on a background of zero.

    Cells may cross the border. They shrink to fit a field narrower than three of them.
    """
    rng = np.random.default_rng(seed)
    radius_px = min(diameter_um / 2 / pixel_um, min(shape) / 6)
    grain = _smooth_noise(shape, max(radius_px / 20, 1), rng)
    phase = np.zeros(shape, np.float32)
    for centre in _scatter(shape, radius_px, coverage, rng):
        window, y, x = _patch(shape, centre, 2 * radius_px)
        size = radius_px * rng.uniform(0.8, 1.1)
        phase[window] += _cell(y / size, x / size, rng) * (1 + 0.04 * grain[window])
    phase = np.asarray(ndimage.gaussian_filter(phase, 1.0), np.float32)
    phase /= phase.max()
    return Phantom(peak_rad * phase, 0.02 * phase)


def stained_tissue(
    shape: Shape,
    pixel_um: float,
    seed: int = 0,
    peak_rad: float = 0.5,
    peak_absorption: float = 0.6,
) -> Phantom:
    """Crowded cells that absorb, with stained fibres between them."""
    bodies = cells(shape, pixel_um, seed, diameter_um=16, coverage=0.45).phase
    noise = _smooth_noise(shape, max(3 / pixel_um, 3), np.random.default_rng([seed, 1]))
    fibres = np.exp(-8 * noise**2)
    stain = bodies + 0.3 * fibres
    density = bodies + 0.1 * fibres
    return Phantom(peak_rad * density / density.max(), peak_absorption * stain / stain.max())


def _cell(y: NDArray, x: NDArray, rng: np.random.Generator) -> NDArray:
    """One cell's thickness, on coordinates in units of its radius."""
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, math.pi))
    stretch = rng.uniform(1.0, 1.3)
    place = turned.real / stretch + 1j * turned.imag * stretch
    angle = np.angle(place)
    outline = 1 + sum(
        rng.uniform(0, 0.25) / lobes * np.cos(lobes * angle + rng.uniform(0, 2 * math.pi))
        for lobes in range(2, 7)
    )

    def dome(centre: complex, radius: float | NDArray, power: float) -> NDArray:
        return np.clip(1 - (np.abs(place - centre) / radius) ** 2, 0, None) ** power

    def somewhere(near: float, far: float) -> complex:
        return rng.uniform(near, far) * np.exp(1j * rng.uniform(0, 2 * math.pi))

    nucleus = somewhere(0, 0.2)
    thickness = 0.5 * dome(0, outline, 1.0) + 0.3 * dome(nucleus, 0.36, 0.7)
    for _ in range(2):
        thickness += 0.15 * dome(nucleus + somewhere(0.08, 0.2), 0.09, 1.0)
    for _ in range(10):
        thickness += 0.14 * dome(somewhere(0.42, 0.75), rng.uniform(0.04, 0.07), 1.0)
    return rng.uniform(0.7, 1.0) * thickness


def _scatter(shape: Shape, radius_px: float, coverage: float, rng: np.random.Generator) -> NDArray:
    """Centres of discs that keep apart and cover about that share of the field."""
    wanted = max(1, round(coverage * shape[0] * shape[1] / (math.pi * radius_px**2)))
    centres = np.empty((0, 2))
    for candidate in rng.uniform(0, shape, (30 * wanted, 2)):
        if (np.hypot(*(centres - candidate).T) > 2.2 * radius_px).all():
            centres = np.vstack([centres, candidate])
            if len(centres) == wanted:
                break
    return centres


def _patch(
    shape: Shape, centre: NDArray, reach_px: float
) -> tuple[tuple[slice, slice], NDArray, NDArray]:
    """The part of the field within reach of a point, and its pixels' offsets from that point."""
    rows, columns = (
        slice(max(0, int(middle - reach_px)), min(size, int(middle + reach_px) + 2))
        for middle, size in zip(centre, shape, strict=True)
    )
    y, x = np.ogrid[rows, columns]
    return (rows, columns), (y - centre[0]).astype(np.float32), (x - centre[1]).astype(np.float32)


def _offsets_um(shape: Shape, pixel_um: float, centre: Shape) -> tuple[NDArray, NDArray]:
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (y - centre[0]) * pixel_um, (x - centre[1]) * pixel_um


def _periodic_blur(image: Image, sigma_px: float) -> Image:
    f2 = fft.fftfreq(image.shape[0])[:, None] ** 2 + fft.rfftfreq(image.shape[1]) ** 2
    kernel = np.exp(-2 * math.pi**2 * sigma_px**2 * f2).astype(np.float32)
    return np.asarray(fft.irfft2(kernel * np.asarray(fft.rfft2(image)), image.shape), np.float32)


def _smooth_noise(shape: Shape, sigma_px: float, rng: np.random.Generator) -> Image:
    noise = _periodic_blur(rng.standard_normal(shape, np.float32), sigma_px)
    return (noise - noise.mean()) / noise.std()


def _transparent(phase: NDArray) -> Phantom:
    return Phantom(phase.astype(np.float32), np.zeros(phase.shape, np.float32))
