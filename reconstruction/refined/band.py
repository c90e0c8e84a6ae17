"""Fourier transforms that skip the frequencies outside the objective, and rows off the sensor."""

import torch
from torch import Tensor

from .grid import Grid


class Band:
    """A spectrum is laid out as (fx, fy). It has only the fx up to `highest_per_um`, rising."""

    def __init__(self, grid: Grid, highest_per_um: float) -> None:
        self._grid = grid
        width = grid.shape[1]
        reach = int(1.01 * highest_per_um * width * grid.pixel_um) + 1
        self._columns = (
            torch.arange(
                -min(reach, width // 2), min(reach + 1, (width + 1) // 2), device=grid.device
            )
            % width
        )
        self.fy, self.fx = grid.fy, grid.fx[self._columns]

    def pick(self, spectrum: Tensor) -> Tensor:
        """From the layout of `fft2`."""
        return spectrum.T.index_select(0, self._columns)

    def spectrum(self, image: Tensor) -> Tensor:
        return torch.fft.fft(self.pick(torch.fft.fft(image, norm="forward")), norm="forward")

    def image(self, spectrum: Tensor) -> Tensor:
        """The inverse of `spectrum`."""
        rows = spectrum.new_zeros(self._grid.shape)
        rows[:, self._columns] = torch.fft.ifft(spectrum, norm="forward").T
        return torch.fft.ifft(rows, norm="forward")

    def field(self, spectra: Tensor, whole: bool) -> Tensor:
        """Like `image`, but for a tilt that no frame shows. The sensor's rows, or `whole`."""
        height, width = self._grid.shape
        columns = torch.fft.ifft(spectra, norm="forward")[
            ..., : height if whole else self._grid.sensor[0]
        ]
        return torch.fft.ifft(columns.mT, n=width, norm="forward")

    def returned(self, fields: Tensor) -> Tensor:
        """The adjoint of `field`."""
        rows = torch.fft.fft(fields)[..., : len(self.fx)]
        return torch.fft.fft(rows.mT, n=self._grid.shape[0])
