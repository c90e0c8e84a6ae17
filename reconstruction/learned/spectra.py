"""How much of each spatial frequency a method keeps (Deng et al. 2020, Fig. 8)."""

import torch

from .cosine import CosineTransform
from .scores import standardise

HIGH_BAND_CYCLES_PER_PIXEL = 0.15
_DIAGONAL_WIDTH = 0.012  # cycles a pixel


class MeanSpectrum:
    """The mean power spectral density of images, each scaled to a variance of 1."""

    def __init__(self, cosine: CosineTransform) -> None:
        self._cosine = cosine
        self._power = torch.zeros_like(cosine.frequency)
        self._count = 0

    def add(self, images: torch.Tensor) -> None:
        self._power += self._cosine(standardise(images)).square().sum(0)
        self._count += len(images)

    def high_band_power(self) -> float:
        high = self._cosine.frequency >= HIGH_BAND_CYCLES_PER_PIXEL
        return float(self._power[high].sum()) / self._count

    def diagonal(self) -> tuple[list[float], list[float]]:
        """Cycles a pixel, and the power there, along a narrow strip about fx = fy."""
        frequency = self._cosine.frequency
        fy, fx = frequency[:, :1], frequency[:1]
        strip = (fy - fx).abs() <= max(_DIAGONAL_WIDTH, float(fx[0, 1]))
        power = (self._power * strip).sum(1) / strip.sum(1) / self._count
        return (fy[1:, 0] * 2**0.5).tolist(), power[1:].tolist()
