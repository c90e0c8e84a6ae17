"""Takes out the false background that a stack leaves undetermined.

The transport equation fixes the phase only up to a harmonic function, which light crossing the
borders sets; lamp flicker hides one bowl more; and noise makes wide clouds. We fit all three to a
thumbnail of the phase, asking that its slopes be sparse. Each mode may only be as large as the
slopes at the border, or the noise, make likely. So on clean data nothing is taken out.
"""

import math
from collections.abc import Callable

import torch
from torch.nn.functional import pad

from .grid import Grid, block_means
from .modes import background_modes

_ITERATIONS = 4
# Neighbouring slopes are alike, so each counts for only this much of an independent sample.
_SAMPLE_WORTH = 0.3
# A slope counts as flat below this share of the median squared slope.
_FLAT_SHARE = 0.03
_BUSY_SHARE = 10.0
_NEIGHBOUR_SHARE = 0.15


class Background:
    """`noise_gain` gives the phase noise for unit image noise at frequencies in µm⁻¹."""

    def __init__(self, grid: Grid, noise_gain: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self._block = grid.block
        modes = background_modes(*grid.frame_shape, grid.periodic)
        small_y = block_means(modes.along_y, (grid.block[0], 1))
        small_x = block_means(modes.along_x, (grid.block[1], 1))
        self._thumbnails = small_y.T[:, :, None] * small_x.T[:, None, :]
        self._slopes = self._slopes_of(self._thumbnails).flatten(1).contiguous()

        sides = [side - 1 for side in self._thumbnails.shape[1:]]
        self._blur_y, self._blur_x = map(_blur, sides)
        self._taper = torch.outer(*(torch.signal.windows.cosine(side) for side in sides)).flatten()

        steepest = self._slopes.abs().amax(dim=1)
        self._border_spread = modes.border_spread / steepest.clamp(min=1e-6)
        gain = noise_gain(modes.cycles_per_pixel / grid.pixel_um) * (modes.cycles_per_pixel > 0)
        self._noise_spread = 2 * gain.float() / math.sqrt(math.prod(grid.frame_shape))
        # One more mode, the constant, puts the background at zero.
        self._along_y = pad(modes.along_y, (0, 1), value=1).to(grid.device)
        self._along_x = pad(modes.along_x, (0, 1), value=1).T.contiguous().to(grid.device)

    def remove(self, phase: torch.Tensor, noise: float) -> torch.Tensor:
        thumbnail = block_means(phase, self._block).cpu()
        amounts, trust = self._fit(self._slopes_of(thumbnail), noise)
        levelled = thumbnail - torch.tensordot(amounts, self._thumbnails, dims=1)
        level = _weighted_median(levelled[:-1, :-1].flatten(), trust)
        amounts = torch.cat([amounts, level[None]]).to(phase.device)
        return torch.addmm(phase, self._along_y * amounts, self._along_x, alpha=-1)

    def _fit(self, slopes: torch.Tensor, noise: float) -> tuple[torch.Tensor, torch.Tensor]:
        """Reweighted least squares, for slopes with Cauchy tails and modes with normal priors."""
        power = slopes.square().sum(dim=0)
        at_border = torch.cat([power[0], power[-1], power[:, 0], power[:, -1]]).mean().sqrt()
        spread = torch.hypot(at_border * self._border_spread, noise * self._noise_spread)
        design = self._slopes * spread[:, None]
        prior = torch.eye(len(spread), dtype=torch.float64)
        measured = slopes.flatten()
        floor = 1e-5 * float(power.mean()) + 1e-20
        amounts, trust = torch.zeros_like(spread), self._trust(power, floor)
        for _ in range(_ITERATIONS):
            weighted = design * trust.repeat(2)
            normal = weighted @ design.T + prior
            amounts = torch.linalg.solve(normal, (weighted @ measured).double()).float()
            power = (measured - amounts @ design).view_as(slopes).square_().sum(dim=0)
            trust = self._trust(power, floor)
        return amounts * spread, trust

    def _trust(self, power: torch.Tensor, floor: float) -> torch.Tensor:
        """How far each place, with this squared slope left, is taken for clear background."""
        # Flat means flat all round. Else a tilt could level one flank of a grating.
        power = (self._blur_y @ power @ self._blur_x).flatten()
        usual = float(power.median())
        # Near 1 where the sample is steep everywhere. Then no place is background, and the
        # borders should not be pulled to one height either.
        busy = min(1.0, usual / (float(power.mean()) + floor)) ** 6
        flat = (_FLAT_SHARE + _BUSY_SHARE * busy) * usual + floor
        return (self._taper**busy).mul_(_SAMPLE_WORTH).div_(power.add_(flat))

    def _slopes_of(self, small: torch.Tensor) -> torch.Tensor:
        down = small.diff(dim=-2)[..., :-1] / self._block[0]
        across = small.diff(dim=-1)[..., :-1, :] / self._block[1]
        return torch.stack([down, across], dim=-3)


def _blur(size: int) -> torch.Tensor:
    distance = (torch.arange(size)[:, None] - torch.arange(size)).abs()
    return (distance == 0) + _NEIGHBOUR_SHARE * (distance == 1)


def _weighted_median(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    ordered, order = values.sort()
    share = weights[order].cumsum(0)
    return ordered[torch.searchsorted(share, share[-1] / 2)]
