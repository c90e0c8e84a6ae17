"""The regression's weights laid out on the Fourier grid, with the Laplacian inversion folded in."""

import math

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import Optics, defocus_rate, source_blur
from .grid import Grid
from .regression import focus_weights, unit_response

_RINGS = 768
_NEGLIGIBLE = 1e-3
# Keeping the filters of a deep stack would take more memory than the stack itself.
_MOST_CACHED_PLANES = 21


class Weights:
    """For each plane, the filters that turn its spectrum into its share of the result.

    `phase` gives the phase that uniform intensity would mean (Eq. 2, with the sign of Eq. 1), and
    `intensity` the image in focus.
    """

    def __init__(self, grid: Grid, z_um: NDArray[np.float64], optics: Optics) -> None:
        # An extended source carries detail beyond the coherent cutoff.
        source_na = optics.na / 4 if optics.na_illumination is None else optics.na_illumination
        band = (1.05 * optics.na + min(source_na, optics.na)) / optics.wavelength_um
        lowest = 0.25 / (max(grid.shape) * grid.pixel_um)
        highest = min(band, math.sqrt(0.5) / grid.pixel_um, 1 / optics.medium_wavelength_um)
        highest = max(highest, 8 * lowest)
        self.frequency = torch.from_numpy(np.geomspace(lowest, highest, _RINGS))
        phase, intensity = _ring_weights(torch.from_numpy(z_um), self.frequency, optics)

        self._grid = grid
        self.columns = grid.columns_below(highest)
        fx, fy = grid.frequencies(self.columns)
        ring = (torch.hypot(fx, fy) / lowest).log_().mul_((_RINGS - 1) / math.log(highest / lowest))
        ring.clamp_(0, _RINGS)  # ring number _RINGS is everything outside the band
        self._ring = ring.int()
        self._blend = ring.frac_()
        self._cache: dict[tuple[int, int], torch.Tensor] = {}
        self._tables = (phase, intensity)
        self.noise_gain = phase.square().sum(dim=1).sqrt()

    def phase(self, plane: int) -> torch.Tensor:
        return self._filter(0, plane)

    def intensity(self, plane: int) -> torch.Tensor:
        return self._filter(1, plane)

    def _filter(self, kind: int, plane: int) -> torch.Tensor:
        """Only as many columns as the plane matters in: far planes hold low frequencies alone."""
        if (cached := self._cache.get((kind, plane))) is not None:
            return cached
        table = self._tables[kind]
        matters = table[:, plane].abs() > _NEGLIGIBLE * table.abs().amax(dim=1)
        highest = float((self.frequency * matters).max())
        columns = min(self.columns, self._grid.columns_below(highest))
        profile = torch.nn.functional.pad(table[:, plane], (0, 2)).float().to(self._grid.device)
        ring = self._ring[:columns].flatten()
        weights = profile.index_select(0, ring)
        weights.addcmul_(profile.diff().index_select(0, ring), self._blend[:columns].flatten())
        weights = weights.view(columns, -1).to(torch.complex64)
        if table.shape[1] <= _MOST_CACHED_PLANES:
            self._cache[kind, plane] = weights
        return weights


def _ring_weights(
    z_um: torch.Tensor, frequency: torch.Tensor, optics: Optics
) -> tuple[torch.Tensor, torch.Tensor]:
    rate = defocus_rate(frequency**2, optics)
    value, slope = focus_weights(z_um, rate)
    chi = rate[:, None] * z_um
    visibility = source_blur(z_um, optics.na_illumination or 0.0, frequency, optics).T
    # Eq. 3: a weak object's planes hold 2Φ sin χ − 2U cos χ.
    phase = unit_response(slope / (2 * rate[:, None]), 2 * chi.sin() * visibility, chi)
    return phase, unit_response(value, chi.cos() * visibility, chi)
