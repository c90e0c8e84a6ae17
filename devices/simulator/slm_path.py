"""The light path of the LS-DNN bench: a laser, an SLM, a relay, and a camera out of focus."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import constants

from ...optics import Geometry, InputError
from ..config.schema import BenchConfig
from .light import OpticalState
from .slm_diffraction import Diffraction, Span
from .slm_flaws import SlmFlaws

_NOMINAL_FLUX_PER_S = 3e5  # detected photons a pixel, with no ND filter
_MARGIN_PX = 4  # room for the alignment to creep
_REMEMBERED_PATTERNS = 3


class SlmPath:
    """`flaws` and the `true_` methods are for tests and the demo. The rest must measure them."""

    def __init__(self, config: BenchConfig, rng: np.random.Generator) -> None:
        if config.slm is None or config.camera is None:
            raise InputError('The light path "slm" needs the sections [slm] and [camera].')
        self._slm, self._camera = config.slm, config.camera
        self._wavelength_um = config.optics.wavelength_nm / 1000
        self.flaws = SlmFlaws.draw(rng)
        self.change()

    def change(self, **flaws: Any) -> None:
        """Replace some of the flaws, as a knock to the bench or another SLM would."""
        self.flaws = replace(self.flaws, **flaws)
        self._geometry = self.true_geometry()
        self._imager: _Imager | None = None

    def true_geometry(self, time_s: float = 0.0) -> Geometry:
        """For the whole sensor, unbinned."""
        flaws, shape = self.flaws, self._camera.sensor_shape
        pitch_um = self._slm.pixel_um * self._slm.relay_magnification * flaws.magnification_factor
        y, x = (
            (pixels - 1) / 2 + shift * pixels / 2 + creep.at(time_s)
            for pixels, shift, creep in zip(shape, flaws.shift, flaws.creep_px, strict=True)
        )
        return Geometry(
            object_shape=self._slm.pattern_shape,
            camera_shape=shape,
            wavelength_um=self._wavelength_um,
            camera_pixel_um=self._camera.pixel_um,
            pitch_um=(pitch_um, pitch_um),
            defocus_um=1000 * self._slm.defocus_mm * flaws.defocus_factor,
            centre_px=(y, x),
            rotation_deg=flaws.rotation_deg,
            mirrored=flaws.mirrored,
        )

    def true_phase_rad(self) -> NDArray[np.float64]:
        """For each grey level."""
        return self.flaws.phase_rad(self._slm.phase_range_rad or 2.5)

    def true_flux_per_s(self, time_s: float = 0.0) -> float:
        """In an average pixel, with a blank SLM and no ND filter."""
        drift = 1 + self.flaws.laser.at(time_s)
        return _NOMINAL_FLUX_PER_S * self.flaws.brightness_factor * drift

    def flux(self, state: OpticalState) -> NDArray[np.float32]:
        if self._imager is None:
            field = np.sqrt(self.flaws.transmission()) * np.exp(1j * self.true_phase_rad())
            self._imager = _Imager(self._geometry, self.flaws, field)
        creep_px = [round(creep.at(state.time_s), 2) for creep in self.flaws.creep_px]
        flux = torch.zeros(self._geometry.camera_shape)
        for shown in state.slm:
            image = self._imager.image(shown.pattern, creep_px)
            flux.add_(image, alpha=shown.share * self.true_flux_per_s(state.time_s))
        return flux.numpy()

    def power_w(self, time_s: float) -> float:
        """What falls on the sensor."""
        detected = self.true_flux_per_s(time_s) * math.prod(self._geometry.camera_shape)
        photon_j = constants.h * constants.c / (self._wavelength_um * 1e-6)
        return detected / (self._camera.quantum_efficiency or 1) * photon_j


class _Imager:
    """Turns what the SLM shows into the intensity on the sensor, over the blank beam's mean."""

    def __init__(self, geometry: Geometry, flaws: SlmFlaws, field: NDArray[np.complex128]) -> None:
        self._geometry, self._flaws = geometry, flaws
        self._change_of_grey = torch.tensor(field - 1, dtype=torch.complex64)
        pixels = np.moveaxis(np.indices(geometry.camera_shape), 0, -1)
        self._mean_beam = float(self._beam_at(pixels[1::4, 1::4] + 0.5).mean())
        on_slm = geometry.to_object(pixels.astype(float))
        # Interpolating between points 2/3 of a camera pixel apart blurs as much as the pixel does.
        per_pixel = max(2, round(1.5 * geometry.pixel_um / geometry.camera_pixel_um))
        first = on_slm.min(axis=(0, 1)) - _MARGIN_PX
        counts = np.ceil((on_slm.max(axis=(0, 1)) + _MARGIN_PX - first) * per_pixel).astype(int)
        self._target = (Span(first[0], counts[0], per_pixel), Span(first[1], counts[1], per_pixel))
        self._scale = 2 * per_pixel / (counts - 1)
        self._where = torch.tensor((on_slm - first) * self._scale - 1).float().flip(-1)
        self._beam = self._field_at(self._target)
        self._windows: dict[tuple[int, ...], tuple[Diffraction, torch.Tensor]] = {}
        self._fine: dict[bytes, torch.Tensor] = {}
        self._last: tuple[bytes, list[float], torch.Tensor] | None = None

    def image(self, panel: NDArray[np.uint8], creep_px: list[float]) -> torch.Tensor:
        (height, width), (rows, columns) = self._geometry.object_shape, panel.shape
        top, left = (rows - height) // 2, (columns - width) // 2
        greys, first = panel[top : top + height, left : left + width], (0, 0)
        if np.count_nonzero(greys) < np.count_nonzero(panel):
            greys, first = panel, (-top, -left)
        key = greys.tobytes()
        if self._last is None or self._last[:2] != (key, creep_px):
            fine = self._fine.pop(key) if key in self._fine else self._diffract(greys, first)
            self._fine = dict([*self._fine.items(), (key, fine)][-_REMEMBERED_PATTERNS:])
            self._last = (key, creep_px, self._onto_sensor(fine, creep_px))
        return self._last[2]

    def _diffract(self, greys: NDArray[np.uint8], first: tuple[int, int]) -> torch.Tensor:
        geometry = self._geometry
        if greys.shape not in self._windows:
            y, x = np.subtract(first, (np.array(geometry.object_shape) - 1) / 2)
            source = (Span(y, greys.shape[0]), Span(x, greys.shape[1]))
            optics = (geometry.wavelength_um, geometry.pixel_um, geometry.defocus_um)
            diffraction = Diffraction(source, self._target, self._beam, *optics)
            self._windows[greys.shape] = (diffraction, self._field_at(source))
        diffraction, beam = self._windows[greys.shape]
        return diffraction(self._change_of_grey[torch.from_numpy(greys.astype(np.int64))] * beam)

    def _onto_sensor(self, fine: torch.Tensor, creep_px: list[float]) -> torch.Tensor:
        creep = np.linalg.solve(self._geometry.matrix, creep_px) * self._scale
        where = self._where - torch.tensor(creep).float().flip(-1)
        return torch.nn.functional.grid_sample(fine[None, None], where[None], align_corners=True)[
            0, 0
        ]

    def _field_at(self, spans: tuple[Span, Span]) -> torch.Tensor:
        """The beam is too smooth to diffract, so it is the same at the SLM as at the camera."""
        points = torch.stack(torch.meshgrid(*(span.points() for span in spans), indexing="ij"), -1)
        beam = self._beam_at(self._geometry.to_camera(points.numpy())) / self._mean_beam
        return torch.from_numpy(np.sqrt(beam))

    def _beam_at(self, camera_px: NDArray[np.floating]) -> NDArray[np.floating]:
        across = (2 * camera_px + 1) / self._geometry.camera_shape - 1
        return self._flaws.beam(*np.moveaxis(across, -1, 0).astype(np.float32))
