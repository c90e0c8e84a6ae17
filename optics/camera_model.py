"""The calibrated camera: counts to photons, and photons to noisy counts.

A photon here is a detected one, so quantum efficiency never enters.
"""

from typing import Any, overload

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from .record import Record


class CameraSettings(Record):
    """The settings that a calibration holds for. `roi` is (x, y, width, height)."""

    shape: tuple[PositiveInt, PositiveInt]
    roi: tuple[int, int, int, int] | None = None
    binning: PositiveInt = 1
    readout_mode: str = ""


class CameraResponse(Record):
    """The camera at one EM gain. `offset` and `read_noise` are in counts.

    `excess_noise` multiplies the shot variance: 1 without an EM register, near 2 with one.
    `dark_photons` is the charge in an unlit pixel, which in an EMCCD is mostly clock-induced.
    """

    em_gain: PositiveFloat = 1.0
    offset: float
    read_noise: NonNegativeFloat
    counts_per_photon: PositiveFloat
    excess_noise: float = Field(default=1.0, ge=1)
    dark_photons: NonNegativeFloat = 0.0

    @overload
    def photons(self, counts: torch.Tensor) -> torch.Tensor: ...
    @overload
    def photons(self, counts: NDArray[Any]) -> NDArray[np.float32]: ...
    def photons(self, counts: torch.Tensor | NDArray[Any]) -> torch.Tensor | NDArray[Any]:
        """An unbiased estimate of the light in each pixel, so noise can make it negative."""
        is_tensor = isinstance(counts, torch.Tensor)
        values = counts.float() if is_tensor else np.asarray(counts, dtype=np.float32)
        dark_counts = self.offset + self.dark_photons * self.counts_per_photon
        return (values - dark_counts) / self.counts_per_photon

    def variance(self, photons: Any) -> Any:
        """The variance of `photons()` in a pixel that expects this many."""
        read_photons = self.read_noise / self.counts_per_photon
        return self.excess_noise * (photons + self.dark_photons) + read_photons**2


def draw_counts(
    photons: torch.Tensor, camera: CameraResponse, generator: torch.Generator | None = None
) -> torch.Tensor:
    """A noisy frame, neither rounded nor clipped (Deng et al. 2020, Eq. 5, with an EM register)."""
    charge = torch.poisson(photons.clamp(min=0) + camera.dark_photons, generator)
    spread = camera.excess_noise - 1
    if spread > 0:
        # The register turns n electrons into a gamma variate of mean n and variance n·spread.
        # torch's public Gamma distribution takes no generator.
        charge = spread * torch._standard_gamma(charge / spread, generator)  # pyright: ignore
    read = torch.empty_like(charge).normal_(camera.offset, camera.read_noise, generator=generator)
    return read.add_(charge, alpha=camera.counts_per_photon)
