"""Moves images between the camera's pixels and a grid that is aligned with the object."""

import math
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from .geometry import Geometry

_GUARD_PX = 16


def covering_shape(geometry: Geometry, step: float) -> tuple[int, int]:
    """A grid centred on the object that holds it and all of the sensor that its light reaches."""
    height, width = geometry.camera_shape
    corners = np.array([[0, 0], [0, width], [height, 0], [height, width]]) - 0.5
    half_object = np.array(geometry.object_shape) / 2
    spread = geometry.wavelength_um * abs(geometry.defocus_um) / np.square(geometry.pitch_um)
    reach = half_object + spread / 2 + 2 * np.sqrt(spread) + _GUARD_PX
    half = np.abs(geometry.to_object(corners)).max(axis=0).clip(half_object, reach)
    cells = np.ceil(2 * half_object / step) + 2 * np.ceil((half - half_object) / step)
    return int(cells[0]), int(cells[1])


def sample(
    images: torch.Tensor, where: torch.Tensor, mode: str = "bilinear", padding: str = "border"
) -> torch.Tensor:
    """Images (..., y, x) at points (y, x, 2), which run from −1 to 1 and have x first."""
    channels = images.reshape(1, -1, *images.shape[-2:])
    values = torch.nn.functional.grid_sample(channels, where[None], mode, padding, False)
    return values.reshape(*images.shape[:-2], *where.shape[:2])


def _lattice(
    shape: tuple[int, int], matrix: NDArray[np.floating], origin: NDArray[np.floating]
) -> torch.Tensor:
    """origin + matrix·(row, column) for each cell, as (y, x, 2) with y first."""
    down, across = torch.tensor(matrix.T, dtype=torch.float32)
    rows = torch.arange(shape[0])[:, None, None] * down + torch.tensor(origin, dtype=torch.float32)
    return rows + torch.arange(shape[1])[:, None] * across


class WorkingGrid(torch.nn.Module):
    """A cell is `step` object pixels wide, and the grid's centre is the object's."""

    _cells_px: torch.Tensor
    _passband: torch.Tensor
    on_sensor: torch.Tensor

    def __init__(self, geometry: Geometry, step: float, shape: tuple[int, int]) -> None:
        super().__init__()
        self.shape = shape
        self._camera_shape = geometry.camera_shape
        self._cell_to_camera = geometry.matrix * step
        self._origin_px = geometry.to_camera(-(np.array(shape) - 1) / 2 * step)
        self.pixels_per_cell = abs(float(np.linalg.det(self._cell_to_camera)))
        # Frames are interpolated at twice the grid's density, where bilinear is good enough.
        zoom = 2 * geometry.camera_pixel_um / (step * min(geometry.pitch_um))
        self._padded = [_fast_even(n + _GUARD_PX) for n in geometry.camera_shape]
        self._zoomed = [_fast_even(n * zoom * 0.95) for n in self._padded]

        cells_px = _lattice(shape, self._cell_to_camera, self._origin_px)
        inside = (cells_px >= 0) & (cells_px <= torch.tensor(self._camera_shape) - 1)
        self.register_buffer("_cells_px", cells_px, persistent=False)
        self.register_buffer("on_sensor", inside.all(-1), persistent=False)
        self.register_buffer("_passband", self._make_passband(), persistent=False)

    def _make_passband(self) -> torch.Tensor:
        """Keeps the frequencies that the grid can hold, and undoes the interpolation's blur."""
        half_y, half_x = (min(pair) // 2 for pair in zip(self._padded, self._zoomed, strict=True))
        ky = torch.cat([torch.arange(half_y), torch.arange(-half_y, 0)])[:, None]
        kx = torch.arange(half_x)
        fy, fx = ky / self._padded[0], kx / self._padded[1]
        (yy, yx), (xy, xx) = self._cell_to_camera.tolist()
        held = ((yy * fy + xy * fx).abs() <= 0.5) & ((yx * fy + xx * fx).abs() <= 0.5)
        return held / (torch.sinc(ky / self._zoomed[0]) * torch.sinc(kx / self._zoomed[1])) ** 2

    def from_camera(
        self, frames: torch.Tensor, shift_px: tuple[float, float] = (0.0, 0.0)
    ) -> torch.Tensor:
        """Band-limited, so every photon counts and white noise stays white; 0 off the sensor."""
        half_y, half_x = self._passband.shape[0] // 2, self._passband.shape[1]
        spectrum = torch.fft.rfft2(frames, self._padded, norm="forward")[..., :half_x]
        kept = spectrum.new_zeros(*frames.shape[:-2], self._zoomed[0], half_x)
        kept[..., :half_y, :] = spectrum[..., :half_y, :] * self._passband[:half_y]
        kept[..., -half_y:, :] = spectrum[..., -half_y:, :] * self._passband[half_y:]
        zoomed = torch.fft.irfft2(kept, self._zoomed, norm="forward")
        padded, size, shift = self._cells_px.new_tensor([self._padded, self._zoomed, shift_px])
        where = (self._cells_px + shift) * (2 / padded) + (1 / size - 1)
        return sample(zoomed, where.flip(-1)) * self.on_sensor

    def smooth_from_camera(self, image: torch.Tensor) -> torch.Tensor:
        """For an image with no fine detail. Its edge values carry on beyond the sensor."""
        size = self._cells_px.new_tensor(self._camera_shape)
        return sample(image, ((2 * self._cells_px + 1) / size - 1).flip(-1))

    def to_camera(self, images: torch.Tensor) -> torch.Tensor:
        to_cell = np.linalg.inv(self._cell_to_camera)
        cells = _lattice(self._camera_shape, to_cell, -to_cell @ self._origin_px)
        where = ((2 * cells + 1) / torch.tensor(self.shape) - 1).flip(-1)
        return sample(images, where.to(images.device), "bicubic")

    def in_camera_px(self, cells: NDArray[np.floating]) -> tuple[float, float]:
        """A step across the grid as a step across the camera."""
        dy, dx = (self._cell_to_camera @ cells).tolist()
        return dy, dx


def _fast_even(length: float) -> int:
    return 2 * cast(int, next_fast_len(math.ceil(length / 2), real=True))
