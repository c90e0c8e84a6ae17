"""The test patterns, sized by the first Fresnel zone so that they show strongly at any defocus."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...devices import Bench
from ...optics import Geometry

Mask = NDArray[np.uint8]


def nominal_geometry(bench: Bench) -> Geometry:
    """What the bench file says, with the object in the middle of the sensor."""
    camera, slm = bench.require_camera("Calibration"), bench.require_slm("Calibrating the SLM")
    pitch_um = slm.config.pixel_um * slm.config.relay_magnification
    return Geometry(
        object_shape=slm.config.pattern_shape,
        camera_shape=camera.shape,
        wavelength_um=bench.config.optics.wavelength_nm / 1000,
        camera_pixel_um=camera.config.pixel_um * camera.binning,
        pitch_um=(pitch_um, pitch_um),
        defocus_um=slm.config.defocus_mm * 1000,
        centre_px=((camera.shape[0] - 1) / 2, (camera.shape[1] - 1) / 2),
    )


def _zone_px(geometry: Geometry) -> float:
    """The radius of the first Fresnel zone, in object pixels."""
    return math.sqrt(geometry.wavelength_um * abs(geometry.defocus_um)) / geometry.pixel_um


def disc(geometry: Geometry, from_centre: tuple[float, float] = (0, 0)) -> Mask:
    height, width = geometry.object_shape
    radius = min(max(0.6 * _zone_px(geometry), 2), min(height, width) / 5)
    y = np.arange(height)[:, None] - (height - 1) / 2 - from_centre[0]
    x = np.arange(width) - (width - 1) / 2 - from_centre[1]
    return (np.hypot(y, x) <= radius).astype(np.uint8)


def blotches(geometry: Geometry, seed: int, size: float = 0.15) -> Mask:
    """Random blotches over half of the object. `size` is their blur in Fresnel zones."""
    noise = np.random.default_rng(seed).normal(size=geometry.object_shape)
    field = ndimage.gaussian_filter(noise, max(size * _zone_px(geometry), 1.0))
    return (field > np.median(field)).astype(np.uint8)
