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
        self._totals = torch.stack([(t * f).sum() for t, f in zip(trust, frames, strict=True)])
        overall = grid.mean(variance)[:, None]
        white = (variance < _WHITE_WITHIN * overall).all(dim=1, keepdim=True)
        self.precision = 1 / torch.where(white, overall, variance)
        self._filters = {
            plane: grid.spread(self.precision[plane], half=True)
            for plane, is_white in enumerate(white.flatten().tolist())
            if not is_white
        }

    def __call__(self, planes: slice, images: Tensor) -> tuple[Tensor, Tensor]:
        """The planes' cost and its gradient by the images, which are used up. The lamp's
        brightness is free."""
        trust, shape = self._trust[planes], self._grid.shape
        trusted = images.mul_(trust)
        totals = trusted.sum((1, 2), keepdim=True)
        gains = self._totals[planes, None, None] / totals
        residuals = (trusted * gains).addcmul_(trust, self._frames[planes], value=-1)
        weighted = residuals * self.precision[planes, :1, None]
        for slot, plane in enumerate(range(planes.start, planes.stop)):
            if plane in self._filters:
                spectrum = torch.fft.rfft2(residuals[slot], s=shape).mul_(self._filters[plane])
                weighted[slot] = self._grid.seen(torch.fft.irfft2(spectrum, s=shape))
        through_gains = trusted.mul_(weighted).sum((1, 2), keepdim=True) / totals
        cost = residuals.mul_(weighted).sum() / 2
        return cost, weighted.sub_(through_gains).mul_(trust).mul_(gains)
