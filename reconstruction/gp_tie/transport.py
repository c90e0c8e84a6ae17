"""The transport of intensity equation (Eq. 1) where the intensity in focus is not uniform."""

import math

import torch

from .grid import Grid, inverse_transform, transform

# Where less light than this gets through there is no phase to measure, only noise to amplify.
DARKEST = 0.05


class Transport:
    """Teague's solution. If ψ is the phase that uniform intensity would mean, ∇φ = ∇ψ / I."""

    def __init__(self, grid: Grid, columns: int) -> None:
        self._stride = grid.stride
        self._shape = (grid.shape[0] // grid.stride, grid.shape[1] // grid.stride)
        self._columns = min(columns, (self._shape[1] + 1) // 2)
        index = torch.fft.fftfreq(self._shape[0], 1 / self._shape[0], device=grid.device)
        self._rows = index.round().long() % grid.shape[0]
        fx, fy = grid.frequencies(self._columns)
        frequency = torch.stack(torch.broadcast_tensors(fx, fy[self._rows]))
        self._gradient = 1j * frequency
        inverse = frequency.square().sum(dim=0).reciprocal_().nan_to_num_(posinf=0.0)
        self._integral = -self._gradient * inverse

    def correct(self, spectrum: torch.Tensor, intensity: torch.Tensor) -> None:
        """Turn ψ's spectrum into φ's, in place. `intensity` is the frame in focus, with mean 1."""
        sampled = intensity[:: self._stride, :: self._stride]
        excess = spectrum.real.new_zeros(self._shape)
        inside = excess[: sampled.shape[0], : sampled.shape[1]]
        torch.clamp(sampled, DARKEST, math.inf, out=inside).reciprocal_().sub_(1)

        band = spectrum[: self._columns]
        whole = self._stride == 1
        psi = band if whole else band.index_select(1, self._rows)
        change = torch.zeros_like(psi)
        for gradient, integral in zip(self._gradient, self._integral, strict=True):
            flow = inverse_transform(psi * gradient, self._shape[1]).mul_(excess)
            change.addcmul_(transform(flow, self._columns), integral)
        if whole:
            band += change
        else:
            band.index_add_(1, self._rows, change)
