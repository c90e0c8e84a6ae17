"""The frames as the fit uses them: a limited number, on pixels no finer than they need."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import max_pool2d

from ...optics import Optics, Progress, uploaded
from ..frames import load_plane
from ..gp_tie.grid import fast_size
from ..measurement import Measurement
from .grid import Grid, continued, resampled

_SMALLEST_SIDE = 64
# `Optics` refuses pixels of twice this as a mistaken unit.
_LARGEST_PIXEL_UM = 100
_MOST_PLANES = 41
_ENOUGH_PLANES = 15
_PIXEL_BUDGET = 6e6
# The margin is as wide as light spreads, up to this share of the field or this many pixels.
_MARGIN_SHARE = 0.22
_AMPLE_MARGIN = 64
_BYTES_A_PIXEL, _BYTES_A_PIXEL_AND_PLANE = 350, 45


@dataclass
class Planes:
    """`frames` have a mean of 1, and clipped pixels are not `usable`. Nearest to focus first."""

    grid: Grid
    z_um: list[float]
    frames: Tensor
    usable: Tensor

    def wide_per_um(self, optics: Optics) -> float:
        """Below this frequency even the farthest plane's χ is under π/4."""
        return 0.5 / math.sqrt(optics.medium_wavelength_um * abs(self.z_um[-1]))

    def halved(self) -> Planes:
        """On pixels twice as large, or as they are if the grid does not allow that."""
        fine = self.grid
        too_coarse = min(fine.sensor) < 2 * _SMALLEST_SIDE or fine.pixel_um > _LARGEST_PIXEL_UM
        if too_coarse or any(side % 2 for side in fine.shape):
            return self
        shape = (fine.shape[0] // 2, fine.shape[1] // 2)
        grid = Grid(shape, _binned(fine.sensor, 2), 2 * fine.pixel_um, fine.device)
        frames = torch.stack([_shrunk(frame, fine.shape, grid) for frame in self.frames])
        return Planes(grid, self.z_um, frames, torch.stack([_usable(~u, 2) for u in self.usable]))


def binning_for(measurement: Measurement) -> int:
    """Pixels of a third of λ/NA hold all of the field and nearly all of the intensity."""
    optics = measurement.optics
    na = optics.na + min(optics.na_illumination or 0, optics.na) / 2
    binning = int(min(optics.wavelength_um / (3 * na), _LARGEST_PIXEL_UM) / optics.pixel_um)
    binning = max(1, min(binning, min(measurement.shape[1:]) // _SMALLEST_SIDE))
    return math.gcd(binning, *measurement.shape[1:]) if measurement.periodic else binning


def read_planes(
    measurement: Measurement, binning: int, device: torch.device, progress: Progress
) -> Planes:
    """Planes that share a z are averaged.

    If their fit would not have room, raises MemoryError, or for a GPU torch's OutOfMemoryError.
    """
    z_um = _chosen_z(measurement.z_um, math.prod(measurement.shape[1:]) / binning**2)
    grid = _grid_for(measurement, binning, z_um, device)
    full_shape = (grid.shape[0] * binning, grid.shape[1] * binning)
    frames = torch.zeros((len(z_um), *grid.sensor), device=grid.device)
    usable = torch.ones_like(frames, dtype=torch.bool)
    for (raw, frame), z in zip(measurement.checked(), measurement.z_um.tolist(), strict=True):
        progress.check()
        if z in z_um:
            slot = z_um.index(z)
            frames[slot] += _shrunk(_without_hot_pixels(uploaded(frame, device)), full_shape, grid)
            clipped = _clipped(load_plane(raw, grid.device))
            usable[slot] &= _usable(clipped, binning)
    return Planes(grid, z_um, frames.div_(frames.mean((1, 2), keepdim=True)), usable)


def _chosen_z(z_um: NDArray[np.float64], pixels: float) -> list[float]:
    """Of a long stack, planes that are spread evenly in √|z|."""
    z = np.unique(z_um)
    position = np.sign(z) * np.sqrt(abs(z))
    chosen = [int(abs(z).argmin())]
    while len(chosen) < min(len(z), np.clip(_PIXEL_BUDGET // pixels, _ENOUGH_PLANES, _MOST_PLANES)):
        chosen.append(int(abs(position[:, None] - position[chosen]).min(axis=1).argmax()))
    return sorted(z[chosen].tolist(), key=abs)


def _grid_for(
    measurement: Measurement, binning: int, z_um: list[float], device: torch.device
) -> Grid:
    optics = measurement.optics
    sensor = _binned(measurement.shape[1:], binning)
    pixel_um = optics.pixel_um * binning
    shape = sensor
    if not measurement.periodic:
        spread = max(map(abs, z_um)) * optics.effective_na / optics.immersion_index / pixel_um
        margins = (
            max(24, min(spread + 16, max(side * _MARGIN_SHARE, _AMPLE_MARGIN))) for side in sensor
        )
        height, width = (
            fast_size(math.ceil(side + margin), 8)
            for side, margin in zip(sensor, margins, strict=True)
        )
        shape = (height, width)
    needed = math.prod(shape) * (_BYTES_A_PIXEL + _BYTES_A_PIXEL_AND_PLANE * len(z_um))
    if needed > _free_bytes(device):
        short = torch.OutOfMemoryError if device.type == "cuda" else MemoryError
        raise short(f"refining needs {needed / 1e9:.1f} GB of memory, more than is free")
    return Grid(shape, sensor, pixel_um, device)


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return psutil.virtual_memory().available


def _binned(shape: tuple[int, ...], binning: int) -> tuple[int, int]:
    return math.ceil(shape[0] / binning), math.ceil(shape[1] / binning)


def _shrunk(frame: Tensor, padded_shape: tuple[int, int], grid: Grid) -> Tensor:
    if padded_shape == grid.shape:
        return frame
    return grid.seen(resampled(continued(frame, padded_shape), grid.shape))


def _without_hot_pixels(frame: Tensor) -> Tensor:
    """Lone pixels far above all their neighbours, unless they are so many that they are photons."""
    around = [frame.roll(step, axis) for step in (-1, 1) for axis in (0, 1)]
    hot = frame > 2 * reduce(torch.maximum, around) + 1
    if not 0 < hot.sum() < 0.005 * hot.numel():
        return frame
    return torch.where(hot, sum(around) / 4, frame)


def _usable(clipped: Tensor, binning: int) -> Tensor:
    if not clipped.any():
        return ~clipped[::binning, ::binning]
    return max_pool2d(clipped[None].float(), binning, ceil_mode=True)[0] == 0


def _clipped(raw: Tensor) -> Tensor:
    """A camera's full scale is not assumed: it shows as a pile of pixels at the top value."""
    top = raw.max()
    at_top = raw == top
    just_below = (raw > 0.97 * top).sum() - at_top.sum()
    piled = at_top.sum() > 4 + just_below and top > 1.05 * raw.mean()
    return at_top & piled
