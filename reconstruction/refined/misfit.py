"""The data's side of the cost: ½ Σ precision(f) · |FT[trust(x) · residual(x)]|² for each plane."""

import torch
from torch import Tensor

from .grid import Grid, smoothed
from .noise import Noise

# Noise counts as white, which saves two transforms, while no band has this many times the mean.
_WHITE_WITHIN = 2.0
# On a clean camera, the dust may have this share of the variance that the data could detect.
_CLEAN_DUST_SHARE = 0.05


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


def dust_precisions(
    grid: Grid, dust: Tensor, clean: Tensor, noise: Noise, misfit: Misfit
) -> tuple[Tensor, Tensor]:
    """How well the data and how well the prior know the dust at each pixel.

    Dust is what all planes share and the sample cannot explain. It is free only near where such
    a residual stands out, so a clean camera costs nothing.
    """
    weights = (noise.trust**2).mul_(clean).mul_(grid.mean(misfit.precision)[:, None, None])
    known = (weights * clean).sum(0) + 1e-6
    shared = dust - weights.mul_(noise.residuals).sum(0) / known
    specks = smoothed(shared**2, 2) - 2 / known
    patches = 4 * smoothed(shared, 4) ** 2 - 1 / known
    return known, 1 / torch.maximum(torch.maximum(specks, patches), _CLEAN_DUST_SHARE / known)
