"""The transport of intensity equation (Eq. 1) where the intensity in focus is not uniform."""

import math

import torch

from .grid import Grid, inverse_transform, transform

# Where less light than this gets through there is no phase to measure, only noise to amplify.
DARKEST = 0.05
# Each pixel with the next one along an axis, and the last with the first.
_NEIGHBOURS = ((slice(None, -1), slice(1, None)), (slice(-1, None), slice(None, 1)))


class Transport:
    """Teague's solution. If ψ is the phase that uniform intensity would mean, ∇φ = ∇ψ / I.

    So φ = ψ + ∇⁻² ∇·((1/I − 1) ∇ψ). Differences, inverted by their own Laplacian, take half the
    transforms that spectral derivatives would.
    """

    def __init__(self, grid: Grid, columns: int) -> None:
        self._stride = grid.stride
        height, width = self._shape = (grid.shape[0] // grid.stride, grid.shape[1] // grid.stride)
        self._columns = min(columns, (width + 1) // 2)
        fy = torch.fft.fftfreq(height, device=grid.device)
        fx = torch.fft.rfftfreq(width, device=grid.device)[: self._columns, None]
        self._rows = (fy * height).round().long() % grid.shape[0]
        laplacian = -4 * (torch.sin(math.pi * fx) ** 2 + torch.sin(math.pi * fy) ** 2)
        laplacian[0, 0] = math.inf
        self._inverse_laplacian = laplacian.reciprocal_().to(torch.complex64)

    def correct(self, spectrum: torch.Tensor, intensity: torch.Tensor) -> None:
        """Turn ψ's spectrum into φ's, in place. `intensity` is the frame in focus, with mean 1."""
        sampled = intensity[:: self._stride, :: self._stride]
        half_excess = spectrum.real.new_zeros(self._shape)
        inside = half_excess[: sampled.shape[0], : sampled.shape[1]]
        torch.clamp(sampled, DARKEST, math.inf, out=inside).reciprocal_().sub_(1).mul_(0.5)

        band, whole = spectrum[: self._columns], self._stride == 1
        psi = inverse_transform(band if whole else band.index_select(1, self._rows), self._shape[1])
        divergence = torch.zeros_like(psi)
        for axis in ((), (slice(None),)):
            for here, there in _NEIGHBOURS:
                a, b = (*axis, here), (*axis, there)
                slope, excess = psi[b] - psi[a], half_excess[a] + half_excess[b]
                divergence[a].addcmul_(slope, excess)
                divergence[b].addcmul_(slope, excess, value=-1)
        change = transform(divergence, self._columns)
        if whole:
            band.addcmul_(change, self._inverse_laplacian)
        else:
            band.index_add_(1, self._rows, change.mul_(self._inverse_laplacian))
