"""All that GP-TIE can work out before it sees a frame."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...optics import CPU, Optics, choose_device
from ..frames import FrameCorrector, checked_frame_shape, checked_z
from ..quality import largest_feature_um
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
        self.grid = Grid(checked_frame_shape(shape), optics, periodic, choose_device(device or CPU))
        self.correct = FrameCorrector(self.grid.frame_shape, dark, flat, self.grid.device)
        self.weights = Weights(self.grid, z, optics)
        self.transport = Transport(self.grid, self.weights.columns)
        self.background = Background(self.grid, self._noise_gain)
        self.noise_planes = nearest_planes(z)

        sharp = np.abs(z) <= _IN_FOCUS_DEPTHS * min(optics.depth_of_field_um, np.ptp(z))
        self.nearest = int(np.abs(z).argmin())
        self.in_focus = set(np.flatnonzero(sharp).tolist())
        order = np.argsort(z, kind="stable").tolist()
        mirrored = self.in_focus and np.allclose(z[order], -z[order[::-1]], _MIRROR_TOLERANCE, 1e-9)
        opposite = zip(order[::-1], order, strict=True) if mirrored else ()
        self.pairs = [(up, down) for up, down in opposite if z[up] > 1e-9]
        """In a mirrored schedule, planes at ±z have opposite weights and z = 0 has none."""
        self.weightless = set(order).difference(*self.pairs) if mirrored else set()

    def _noise_gain(self, frequency_per_um: torch.Tensor) -> torch.Tensor:
        rings = self.weights
        return torch.from_numpy(np.interp(frequency_per_um, rings.frequency, rings.noise_gain))

    def largest_feature_um(self, noise: float) -> float:
        rings, pixel_um = self.weights, self.grid.pixel_um
        field_um = max(self.grid.frame_shape) * pixel_um
        return largest_feature_um(rings.frequency, noise * rings.noise_gain, pixel_um, field_um)
