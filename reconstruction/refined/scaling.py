"""Variables in which the cost is about equally curved in every direction.

Most frequencies are scaled one by one. The lowest ones of the phase cannot be: some of their
sums show only in the margin, where there are no data, or only to the prior. They get the
Cholesky factor of their whole Hessian, which is what makes a few iterations enough.
"""

import math

import torch
from torch import Tensor

from .grid import Grid, block_mean
from .prior import Prior

_FEWEST_LOW_MODES, _MOST_LOW_MODES = 600, 1600
_DAMPING = 1e-3


class Scaling:
    """Maps a step to a change in the sample's Hartley spectrum, and a gradient the other way.

    `response` (2, plane, ring) is a weak object's contrast and `contrast` (plane, ring) the
    images' power, both in units of the noise. `trust` is each pixel's relative weight. A slope
    of 1 rad a pixel moves each plane's detail by `lever` pixels. Phase at frequencies below
    `held_below` cannot change.
    """

    def __init__(
        self,
        grid: Grid,
        prior: Prior,
        response: Tensor,
        trust: Tensor,
        contrast: Tensor,
        lever: Tensor,
        held_below: float | None,
    ) -> None:
        moving = grid.spread(_moving_stiffness(grid, contrast, lever))
        curvature = grid.spread(response.square().sum(1)) + prior.precision
        curvature += prior.usual_stiffness[:, None, None] * grid.gradient_gain
        curvature[0] += moving * grid.gradient_gain
        self._scale = curvature.clamp(min=1e-12).rsqrt()
        self._scale[:, 0, 0] = 0
        self._low: tuple[Tensor, Tensor] | None = None
        if held_below is not None:
            self._scale[0] *= grid.f2 > held_below**2
            return

        low = _LowModes(
            grid, min(max(_FEWEST_LOW_MODES, grid.size // 100), _MOST_LOW_MODES, grid.size // 8)
        )
        weak = response[0][:, low.pick(grid.ring)]
        hessian = (weak.T @ weak) * low.product(grid.padded(trust))
        hessian += low.gradient_product(prior.stiffness[0])
        # The detail that can be seen to move lies around where the sample has slopes.
        detail = block_mean(1 / grid.seen(prior.stiffness[0]), 16)
        root = low.pick(moving).sqrt()
        hessian += torch.outer(root, root) * low.gradient_product(
            grid.padded(detail / detail.mean())
        )
        hessian.diagonal().add_(low.pick(prior.precision[0])).mul_(1 + _DAMPING)
        factor, failed = torch.linalg.cholesky_ex(hessian)
        if not failed:
            self._low = low.index, factor

    def change(self, step: Tensor) -> Tensor:
        return self._applied(step, upper=True)

    def gradient(self, by_spectrum: Tensor) -> Tensor:
        return self._applied(by_spectrum, upper=False)

    def _applied(self, values: Tensor, upper: bool) -> Tensor:
        scaled = values * self._scale
        if self._low is not None:
            index, factor = self._low
            scaled.view(-1)[index] = torch.linalg.solve_triangular(
                factor.T if upper else factor, values.view(-1)[index, None], upper=upper
            )[:, 0]
        return scaled


def _moving_stiffness(grid: Grid, contrast: Tensor, lever: Tensor) -> Tensor:
    """By ring, how the data resist a slope in the phase, which moves the detail that is there.

    It levels off where the detail would move by more than its own size.
    """
    slow = (contrast @ grid.ring_gradient_gain * lever**2 / 2)[:, None]
    ceiling = 2 * contrast.sum(1, keepdim=True) + 1e-20
    return 0.5 * (slow / (1 + slow * grid.ring_gradient_gain / ceiling)).sum(0) / grid.size


class _LowModes:
    """The lowest Hartley modes, cas(p·x) = cos + sin, and their weighted inner products."""

    def __init__(self, grid: Grid, count: int) -> None:
        self._grid = grid
        self.index = grid.f2.flatten().topk(count + 1, largest=False).indices[1:]
        height, width = grid.shape
        y = (self.index // width + height // 2) % height - height // 2
        x = (self.index % width + width // 2) % width - width // 2
        # Sums and differences of two modes index a small window of a weight's spectrum.
        reach_y, reach_x = 2 * int(y.abs().max()), 2 * int(x.abs().max())
        self._rows = torch.arange(-reach_y, reach_y + 1, device=grid.device)[:, None] % height
        self._columns = torch.arange(-reach_x, reach_x + 1, device=grid.device) % width
        place = (y * (2 * reach_x + 1) + x).int()
        centre = reach_y * (2 * reach_x + 1) + reach_x
        self._own = centre + place
        self._difference = (self._own[:, None] - place).flatten()
        self._sum = (self._own[:, None] + place).flatten()
        slopes = 2 * torch.sin(math.pi * torch.stack([y / height, x / width]))
        self._slopes = slopes.T @ slopes

    def pick(self, spectrum: Tensor) -> Tensor:
        return spectrum.flatten()[self.index]

    def product(self, weight: Tensor) -> Tensor:
        """Σ weight · cas(p·x) · cas(q·x), with each mode's weighted mean taken out."""
        cos, sin = self._moments(weight)
        means = (cos + sin)[self._own]
        return self._pairs(cos, sin) - torch.outer(means, means / weight.mean())

    def gradient_product(self, weight: Tensor) -> Tensor:
        """Σ weight · ∇cas(p·x) · ∇cas(q·x)."""
        cos, sin = self._moments(weight)
        return self._pairs(cos, -sin).mul_(self._slopes)

    def _moments(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        window = torch.fft.fft2(weight, norm="forward")[self._rows, self._columns].flatten()
        return window.real.contiguous(), -window.imag

    def _pairs(self, cos: Tensor, sin: Tensor) -> Tensor:
        pairs = cos.index_select(0, self._difference).add_(sin.index_select(0, self._sum))
        return pairs.view(len(self.index), -1)
