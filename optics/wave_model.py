"""The calibrated path from an SLM pattern to the camera (Deng et al. 2020, Eq. 4).

The field is the unmodulated beam plus the light that the object scatters. Fresnel propagation is
separable, so the scattered light is two matrix products, in which nothing can wrap round.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .calibration import GREY_LEVELS, Calibration, SlmResponse
from .camera_model import CameraResponse
from .errors import InputError
from .geometry import Geometry
from .working_grid import WorkingGrid, covering_shape

_SUBSAMPLES = 4  # the impulse response is tabulated at quarter pixels
_DARKEST_BEAM = 1e-3


def fresnel_matrix(geometry: Geometry, axis: int, cells: int, step: float) -> torch.Tensor:
    """Along one axis, the field in each grid cell from each square object pixel.

    The spectrum is multiplied by exp(−iπλz f²). The relay's stop passes the SLM's zeroth order.
    """
    pixels, pitch_um = geometry.object_shape[axis], geometry.pitch_um[axis]
    spread = geometry.wavelength_um * geometry.defocus_um / pitch_um**2
    camera_pixel = geometry.camera_pixel_um / pitch_um
    period = 2 ** math.ceil(math.log2(4 * (abs(spread) + cells * step + pixels)))
    f = torch.fft.fftfreq(period * _SUBSAMPLES, 1 / _SUBSAMPLES, dtype=torch.float64)
    passed = ((0.5 / max(1, step, camera_pixel) - f.abs()) * period + 0.5).clamp(0, 1)
    # A camera pixel averages the fringes of scattered against unscattered light, as if it
    # averaged the field.
    apertures = passed * torch.sinc(f) * torch.sinc(f * camera_pixel)
    response = torch.fft.ifft(apertures * torch.exp(-1j * math.pi * spread * f**2)) * _SUBSAMPLES
    there = (torch.arange(cells) - (cells - 1) / 2) * step
    here = torch.arange(pixels) - (pixels - 1) / 2
    return response.to(torch.complex64)[((there[:, None] - here) * _SUBSAMPLES).round().long()]


class WaveModel(torch.nn.Module):
    """Batched over leading axes, and differentiable. It has no parameters and no saved state.

    Intensities lie on a grid that is aligned with the object and centred on it, in cells of `step`
    object pixels. The grid covers the sensor unless `grid_shape` is given. They are in units of
    the `level`: the photons in an average camera pixel while the SLM is blank.
    """

    flat: torch.Tensor
    coverage: torch.Tensor
    _beam: torch.Tensor
    _beam_field: torch.Tensor
    _lighting: torch.Tensor
    _down: torch.Tensor
    _across: torch.Tensor
    _phase_of_grey: torch.Tensor
    _field_of_grey: torch.Tensor
    _amplitude_of_phase: torch.Tensor

    def __init__(
        self, calibration: Calibration, step: float = 1, grid_shape: tuple[int, int] | None = None
    ) -> None:
        super().__init__()
        calibration.require("geometry", "slm")
        geometry, slm = calibration.geometry, calibration.slm
        assert geometry is not None and slm is not None
        if step <= 0 or step % 0.5:
            raise InputError(f"The grid's step must be a multiple of 0.5 pixel, not {step:g}.")
        self.geometry, self.step, self.object_shape = geometry, step, geometry.object_shape
        self.grid_shape = grid_shape or covering_shape(geometry, step)
        self._grid = WorkingGrid(geometry, step, self.grid_shape)
        self._phase_span = (min(slm.phase_rad), max(slm.phase_range_rad, 1e-6))

        shape = geometry.camera_shape
        beam = calibration.beam.image(shape) if calibration.beam else torch.ones(shape)
        flat = self._grid.smooth_from_camera(beam)
        on_object = WorkingGrid(geometry, 1, self.object_shape).smooth_from_camera(beam)
        phase = torch.tensor(slm.phase_rad)
        buffers = {
            "flat": flat,
            "coverage": self._grid.on_sensor * self._grid.pixels_per_cell,
            "_beam": beam,
            "_beam_field": flat.sqrt(),
            "_lighting": on_object.clamp(min=_DARKEST_BEAM).sqrt(),
            "_down": fresnel_matrix(geometry, 0, self.grid_shape[0], step),
            "_across": fresnel_matrix(geometry, 1, self.grid_shape[1], step),
            "_phase_of_grey": phase,
            "_field_of_grey": torch.polar(torch.tensor(slm.amplitude), phase),
            "_amplitude_of_phase": _amplitude_at_even_phases(slm),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def phase(self, pattern: torch.Tensor | NDArray[Any]) -> torch.Tensor:
        """The radians that a pattern of grey levels displays."""
        return self._phase_of_grey[self._greys(pattern)]

    def transmittance(self, phase: torch.Tensor) -> torch.Tensor:
        """The field behind the SLM, with the loss that comes with each phase."""
        lowest, span = self._phase_span
        place = ((phase - lowest) * ((GREY_LEVELS - 1) / span)).clamp(0, GREY_LEVELS - 1)
        below = place.detach().nan_to_num().long().clamp(max=GREY_LEVELS - 2)
        table = self._amplitude_of_phase
        return torch.polar(torch.lerp(table[below], table[below + 1], place - below), phase)

    def scatter(self, change: torch.Tensor) -> torch.Tensor:
        """The field on the grid that a change of transmittance adds."""
        return self._down @ ((change * self._lighting).to(self._down.dtype) @ self._across.T)

    def scatter_adjoint(self, field: torch.Tensor) -> torch.Tensor:
        return (self._down.mH @ field.to(self._down.dtype)) @ self._across.conj() * self._lighting

    def propagate(self, transmittance: torch.Tensor) -> torch.Tensor:
        return self._beam_field + self.scatter(transmittance - 1)

    def back_propagate(self, field: torch.Tensor) -> torch.Tensor:
        """The transmittance behind a field on the whole grid, as far as the grid has caught it."""
        back = self.scatter_adjoint(field - self._beam_field)
        return 1 + back * (self.step / self._lighting) ** 2

    def intensity(self, phase: torch.Tensor) -> torch.Tensor:
        return _squared(self.propagate(self.transmittance(phase)))

    def predict(self, pattern: torch.Tensor | NDArray[Any]) -> torch.Tensor:
        """The intensity for a pattern of grey levels. A blank gives `flat`."""
        return _squared(self.propagate(self._field_of_grey[self._greys(pattern)]))

    def expected_photons(self, pattern: torch.Tensor | NDArray[Any], level: float) -> torch.Tensor:
        """On the camera's own pixels. A `step` of 0.5 keeps the finest fringes."""
        fringes = self._grid.to_camera(self.predict(pattern) - self.flat)
        return (self._beam + fringes).clamp(min=0) * level

    def measure(
        self,
        photons: torch.Tensor | NDArray[Any],
        level: float | torch.Tensor,
        shift_px: tuple[float, float] = (0.0, 0.0),
    ) -> torch.Tensor:
        """A camera frame as an intensity; `flat` off the sensor. `shift_px` is the drift."""
        frames = torch.as_tensor(photons, dtype=torch.float32, device=self.flat.device)
        if frames.shape[-2:] != self._beam.shape:
            raise InputError(
                f"The calibration holds for frames of {tuple(self._beam.shape)} pixels, not "
                f"{tuple(frames.shape[-2:])}. Use the ROI and binning that it was measured with."
            )
        return self.flat + self._grid.from_camera(frames / level - self._beam, shift_px)

    def variance(
        self, intensity: torch.Tensor, level: float, camera: CameraResponse
    ) -> torch.Tensor:
        """Of each cell of `measure()`: infinite off the sensor."""
        return camera.variance(intensity * level) / (level**2 * self.coverage)

    def find_shift(self, measured: torch.Tensor, predicted: torch.Tensor) -> tuple[float, float]:
        """How many camera pixels (y, x) one measured intensity lies from its prediction."""
        seen, expected = (
            torch.fft.rfft2((image - self.flat) * self._grid.on_sensor)
            for image in (measured, predicted)
        )
        return self._grid.in_camera_px(_correlation_peak(seen * expected.conj(), self.grid_shape))

    def _greys(self, pattern: torch.Tensor | NDArray[Any]) -> torch.Tensor:
        greys = pattern if isinstance(pattern, torch.Tensor) else torch.tensor(np.array(pattern))
        if greys.dtype != torch.uint8 or greys.shape[-2:] != self.object_shape:
            raise InputError(
                f"A pattern must be uint8 and {self.object_shape} pixels, not {greys.dtype} "
                f"and {tuple(greys.shape)}."
            )
        return greys.to(self.flat.device).long()


def _squared(field: torch.Tensor) -> torch.Tensor:
    return field.real.square() + field.imag.square()


def _amplitude_at_even_phases(slm: SlmResponse) -> torch.Tensor:
    order = np.argsort(slm.phase_rad)
    phase, amplitude = np.array(slm.phase_rad)[order], np.array(slm.amplitude)[order]
    even = np.linspace(phase[0], phase[-1], GREY_LEVELS)
    return torch.tensor(np.interp(even, phase, amplitude), dtype=torch.float32)


def _correlation_peak(cross_spectrum: torch.Tensor, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Where the correlation is highest, between cells by a parabola along each axis."""
    correlation = torch.fft.fftshift(torch.fft.irfft2(cross_spectrum, shape)).detach().cpu().numpy()
    inner = correlation[1:-1, 1:-1]
    if inner.max() <= 0:
        return np.zeros(2)
    y, x = np.add(np.unravel_index(inner.argmax(), inner.shape), 1)
    before, peak, after = np.array([correlation[y - 1 : y + 2, x], correlation[y, x - 1 : x + 2]]).T
    between = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12)
    return np.array([y, x]) + between.clip(-1, 1) - np.array(shape) // 2
