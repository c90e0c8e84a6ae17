"""The calibrated bench at one photon level, as the networks see it.

A frame becomes a *modulus*: its square root, on the wave model's grid, scaled so that the laser's
power drops out and offset so that the unmodulated beam gives the modulus of its own field.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import Calibration, CameraResponse, Geometry, WaveModel
from .photon_statistics import BRIGHTEST, RootStatistics, look_up

_NEARLY_DARK = 1e-20  # the root of an exact 0 takes a slow path


def fresnel_area(geometry: Geometry) -> float:
    """λz in object pixels²: light of frequency f lands this many times f pixels away."""
    return geometry.wavelength_um * abs(geometry.defocus_um) / geometry.pixel_um**2


def highest_frequency_caught(geometry: Geometry) -> float:
    """In cycles an object pixel, of the light from the object's centre that meets the sensor."""
    half_sensor = max(geometry.camera_shape) / 2 * geometry.camera_pixel_um / geometry.pixel_um
    return half_sensor / fresnel_area(geometry)


def grid_step(geometry: Geometry) -> float:
    """The coarsest cell, in object pixels, that loses next to none of the fringes."""
    return 1.5 if highest_frequency_caught(geometry) < 0.28 else 1.0


class Light(torch.nn.Module):
    """Batched over leading axes. `noise_rad2` is the white noise in the phase of a frame."""

    _frame_offset: torch.Tensor
    _blank: torch.Tensor
    _grid_offset: torch.Tensor
    _noise_scale: torch.Tensor
    on_sensor: torch.Tensor

    def __init__(
        self, calibration: Calibration, camera: CameraResponse, level: float, step: float
    ) -> None:
        super().__init__()
        self.wave = WaveModel(calibration, step)
        self.statistics = RootStatistics(camera, level)
        self.calibration, self.camera, self.level = calibration, camera, level
        assert calibration.slm is not None
        self.phase_limits = (min(calibration.slm.phase_rad), max(calibration.slm.phase_rad))
        self.middle_rad = sum(self.phase_limits) / 2
        geometry, coverage = self.wave.geometry, self.wave.coverage
        self.noise_rad2 = step**2 / (2 * self.statistics.information * float(coverage.max()))
        shape = geometry.camera_shape
        beam = calibration.beam.image(shape) if calibration.beam else torch.ones(shape)
        buffers = {
            "_frame_offset": beam - self._mean_root(beam),
            "_blank": self._mean_root(self.wave.flat),
            "_grid_offset": self.wave.flat.sqrt() - self._mean_root(self.wave.flat),
            "_noise_scale": torch.where(coverage > 0, coverage.rsqrt(), 0),
            "on_sensor": (coverage > 0).float(),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def modulus(
        self, counts: NDArray[Any], shift_px: tuple[float, float] = (0.0, 0.0)
    ) -> torch.Tensor:
        """Of a measured frame. `shift_px` is how far the image has drifted since calibration."""
        frame = torch.from_numpy(np.array(counts, dtype=np.float32))
        photons = self.camera.photons(frame.to(self.on_sensor.device))
        root = photons.clamp_(_NEARLY_DARK, BRIGHTEST * (self.level + 2)).sqrt_()
        unit = self.statistics.unit
        measured = self.wave.measure(root.add_(self._frame_offset, alpha=unit), unit, shift_px)
        return self._as_modulus(measured - self.wave.flat + self._blank)

    def simulate(self, intensity: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
        """The modulus of a frame of this intensity: noisy with a generator, else its mean."""
        rows = self.statistics.rows(intensity)
        root = look_up(self.statistics.mean, rows)
        if generator is not None:
            noise = torch.empty_like(root).normal_(generator=generator).mul_(self._noise_scale)
            root.addcmul_(noise, look_up(self.statistics.deviation, rows))
        return self._as_modulus(root)

    def agreement(self, intensity: torch.Tensor, modulus: torch.Tensor) -> float:
        """The share of the predicted fringes that the frames show. Noise does not lower it."""
        blank = self.wave.flat.sqrt()
        predicted = self.simulate(intensity, None) - blank
        power = float(predicted.square().sum())
        return float((predicted * (modulus - blank)).sum()) / power if power > 1e-3 else 1.0

    def likelihood_gradient(self, phase: torch.Tensor, modulus: torch.Tensor) -> torch.Tensor:
        """Of the photons' log-likelihood, scaled to about the phase's error where that is seen."""
        transmittance = self.wave.transmittance(phase)
        field = self.wave.propagate(transmittance)
        rows = self.statistics.rows(field.real.square() + field.imag.square())
        residual = self._levelled(modulus - self._grid_offset, look_up(self.statistics.mean, rows))
        residual.mul_(look_up(self.statistics.weight, rows))
        back = self.wave.scatter_adjoint(field.mul_(residual))
        return (transmittance.conj() * back).imag * self.wave.step**2

    def _mean_root(self, intensity: torch.Tensor) -> torch.Tensor:
        return look_up(self.statistics.mean, self.statistics.rows(intensity))

    def _levelled(self, root: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        """How far `root` lies from `like` on the sensor, once both are equally bright."""
        root, like = root * self.on_sensor, like * self.on_sensor
        gain = like.sum((-2, -1), keepdim=True) / root.sum((-2, -1), keepdim=True)
        return root.mul_(gain).sub_(like)

    def _as_modulus(self, root: torch.Tensor) -> torch.Tensor:
        return self._levelled(root, self._blank) + self.wave.flat.sqrt()
