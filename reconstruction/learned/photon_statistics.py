"""What the square root of a camera pixel says about the light in it.

The networks read √g, as Gerchberg–Saxton does. Behind an EM register at one photon, the root holds
about 30% more Fisher information than the count itself, and it tames cosmic rays.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import CameraResponse

BRIGHTEST = 16.0  # in units of the unmodulated beam
_TABLE_SIZE = 4096
_DENSITY_POINTS = 8192
_NODES = 129
# Dark fringes are nearly free of noise, but an estimate of the phase does not place them exactly.
_MODEL_DOUBT = 0.15


def root_moments(
    photons: NDArray[np.float64], camera: CameraResponse
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and variance of √max(g, 0), for pixels that expect these photons.

    The density of g (Deng et al. 2020, Eq. 5, with an EM register) comes from its characteristic
    function: Poisson many gamma variates, plus read noise.
    """
    read = camera.read_noise / camera.counts_per_photon
    margin = 8 * read + camera.dark_photons + 1
    span = photons.max() + 12 * np.sqrt(camera.variance(photons.max())) + 20 + 2 * margin
    spacing = span / _DENSITY_POINTS
    omega = 2 * np.pi * np.fft.rfftfreq(_DENSITY_POINTS, spacing)
    spread = max(camera.excess_noise - 1, 1e-4)
    one_electron = (1 + 1j * omega * spread) ** (-1 / spread)
    exponent = (photons[:, None] + camera.dark_photons) * (one_electron - 1)
    exponent -= (omega * max(read, spacing)) ** 2 / 2 + 1j * omega * (margin - camera.dark_photons)
    density = np.fft.irfft(np.exp(exponent))
    values = (np.arange(_DENSITY_POINTS) * spacing - margin).clip(min=0)
    mean = density @ np.sqrt(values)
    return mean, density @ values - mean**2


class RootStatistics(torch.nn.Module):
    """Tables over the intensity, scaled so that the unmodulated beam has a mean root of 1.

    `information` is one camera pixel's Fisher information about the intensity of that beam.
    """

    mean: torch.Tensor
    deviation: torch.Tensor
    weight: torch.Tensor

    def __init__(self, camera: CameraResponse, level: float) -> None:
        super().__init__()
        nodes = np.linspace(0, np.sqrt(BRIGHTEST), _NODES) ** 2
        mean, variance = root_moments(nodes * level, camera)
        self.unit = float(np.interp(1, nodes, mean))
        mean, variance = mean / self.unit, variance / self.unit**2
        slope = np.gradient(mean, nodes)
        beam_slope, beam_variance = np.interp(1, nodes, slope), np.interp(1, nodes, variance)
        self.information = float(beam_slope**2 / beam_variance)
        weight = np.interp(nodes + _MODEL_DOUBT, nodes, slope / variance)
        weight /= np.interp(1, nodes, weight) * beam_slope
        centres = (np.arange(_TABLE_SIZE) + 0.5) * BRIGHTEST / _TABLE_SIZE
        tables = {"mean": mean, "deviation": np.sqrt(variance), "weight": weight}
        for name, values in tables.items():
            table = torch.tensor(np.interp(centres, nodes, values), dtype=torch.float32)
            self.register_buffer(name, table, persistent=False)

    @staticmethod
    def rows(intensity: torch.Tensor) -> torch.Tensor:
        """Where each intensity stands in the tables, for `look_up`."""
        return (intensity * (_TABLE_SIZE / BRIGHTEST)).int().clamp_(0, _TABLE_SIZE - 1)


def look_up(table: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """`table[rows]`, in under half the time."""
    return table.index_select(0, rows.flatten()).view(rows.shape)
