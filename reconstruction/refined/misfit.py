"""The data's side of the cost: ½ Σ precision(f) · |FT[trust(x) · residual(x)]|² for each plane."""

import torch
from torch import Tensor

from .grid import Grid

# Noise counts as white, which saves two transforms, while no band has this many times the mean.
_WHITE_WITHIN = 2.0


class Misfit:
    def __init__(self, grid: Grid, frames: Tensor, trust: Tensor, variance: Tensor) -> None:
        self._grid = grid
        self._trust = trust
        self._frames = frames
        self._totals = (trust * frames).sum((1, 2))
        overall = grid.mean(variance)[:, None]
        white = (variance < _WHITE_WITHIN * overall).all(dim=1, keepdim=True)
        self.precision = 1 / torch.where(white, overall, variance)
        self._filters = [
            row[0] if is_white else grid.spread(row, half=True)
            for row, is_white in zip(self.precision, white, strict=True)
        ]

    def __call__(self, plane: int, image: Tensor) -> tuple[Tensor, Tensor]:
        """The plane's cost and its gradient by the image. The lamp's brightness is free."""
        trust, precision = self._trust[plane], self._filters[plane]
        trusted = image * trust
        total = trusted.sum()
        gain = self._totals[plane] / total
        residual = (trusted * gain).addcmul_(trust, self._frames[plane], value=-1)
        if precision.ndim:
            spectrum = torch.fft.rfft2(residual, s=self._grid.shape).mul_(precision)
            weighted = self._grid.seen(torch.fft.irfft2(spectrum, s=self._grid.shape))
        else:
            weighted = residual * precision
        through_gain = trusted.mul_(weighted).sum() / total
        return residual.mul_(weighted).sum() / 2, (weighted - through_gain).mul_(trust).mul_(gain)
