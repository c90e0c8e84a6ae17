"""All that GP-TIE can work out before it sees a frame."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...optics import Optics, choose_device
from ..frames import FrameCorrector, checked_frame_shape, checked_z
from .background import Background
from .grid import Grid
from .noise import nearest_planes
from .transport import Transport
from .weights import Weights

_IN_FOCUS_DEPTHS = 0.05
_MIRROR_TOLERANCE = 1e-6


class Prepared:
    def __init__(
        self,
        shape: tuple[int, ...],
        z_um: ArrayLike,
        optics: Optics,
        periodic: bool,
        dark: ArrayLike | None,
        flat: ArrayLike | None,
        device: torch.device | str | None,
    ) -> None:
        self.z_um = z = checked_z(z_um)
        self.optics = optics
        self.grid = Grid(checked_frame_shape(shape), optics, periodic, choose_device(device))
        self.correct = FrameCorrector(self.grid.frame_shape, dark, flat, self.grid.device)
        self.weights = Weights(self.grid, z, optics)
        self.transport = Transport(self.grid, self.weights.columns)
        self.background = Background(self.grid, self._noise_gain)
        self.noise_planes = nearest_planes(z)

        sharp = np.abs(z) <= _IN_FOCUS_DEPTHS * min(optics.depth_of_field_um, np.ptp(z))
        self.in_focus = set(np.flatnonzero(sharp).tolist())
        order = np.argsort(z, kind="stable").tolist()
        self.mirrored = bool(np.allclose(z[order], -z[order[::-1]], _MIRROR_TOLERANCE, 1e-9))
        """In a mirrored schedule, planes at ±z have opposite weights and z = 0 has none."""
        self.pairs = [
            (up, down) for up, down in zip(order[::-1], order, strict=True) if z[up] > 1e-9
        ]

    def _noise_gain(self, frequency_per_um: torch.Tensor) -> torch.Tensor:
        rings = self.weights
        return torch.from_numpy(np.interp(frequency_per_um, rings.frequency, rings.noise_gain))

    def largest_feature_um(self, noise: float) -> float:
        """The longest period whose band of frequencies has under 0.1 rad of noise."""
        rings = self.weights
        # An octave at frequency f holds about 4.7·(f·pixel)² of all the grid's frequencies.
        band_noise = noise * rings.noise_gain * 2.2 * rings.frequency * self.grid.pixel_um
        reliable = rings.frequency[band_noise < 0.1]
        field_um = max(self.grid.frame_shape) * self.grid.pixel_um
        return min(field_um, 1 / float(reliable[0])) if len(reliable) else 0.0
