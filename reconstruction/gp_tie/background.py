"""Takes out the false background that a stack leaves undetermined.

The transport equation fixes the phase only up to a harmonic function, which light crossing the
borders sets; lamp flicker hides one bowl more; and noise makes wide clouds. We fit all three to a
thumbnail of the phase, asking that its slopes be sparse. Each mode may only be as large as the
slopes at the border, or the noise, make likely. So on clean data nothing is taken out.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from ..thumbnails import block_means, weighted_median
from .grid import Grid
from .modes import background_modes

_ITERATIONS = 4
# Neighbouring slopes are alike, so each counts for only this much of an independent sample.
_SAMPLE_WORTH = 0.3
# A slope counts as flat below this share of the median squared slope.
_FLAT_SHARE = 0.03
_BUSY_SHARE = 10.0
_NEIGHBOUR_SHARE = 0.15


Small = NDArray[np.floating]


class Background:
    """`noise_gain` gives the phase noise for unit image noise at frequencies in µm⁻¹.

    The small arrays are NumPy's, whose calls cost less. Their products are torch's, since NumPy's
    threads would fight with its own.
    """

    def __init__(self, grid: Grid, noise_gain: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self._block = grid.block
        modes = background_modes(*grid.frame_shape, grid.periodic)
        small_y = block_means(modes.along_y, (grid.block[0], 1))
        small_x = block_means(modes.along_x, (grid.block[1], 1))
        self._small_y, self._small_x = small_y.numpy()[:-1], small_x.numpy()[:-1].T
        slopes = self._slopes_of((small_y.T[:, :, None] * small_x.T[:, None, :]).numpy())
        self._slopes = slopes.reshape(len(slopes), -1)

        sides = slopes.shape[2:]
        self._blur_y, self._blur_x = map(_blur, sides)
        self._taper = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in sides)).ravel()
        steepest = np.abs(self._slopes).max(axis=1)
        self._border_spread = modes.border_spread.numpy() / np.maximum(steepest, 1e-6)
        gain = noise_gain(modes.cycles_per_pixel / grid.pixel_um) * (modes.cycles_per_pixel > 0)
        self._noise_spread = 2 * gain.float().numpy() / math.sqrt(math.prod(grid.frame_shape))
        # One more mode, the constant, puts the background at zero.
        self._along_y = pad(modes.along_y, (0, 1), value=1).to(grid.device)
        self._along_x = pad(modes.along_x, (0, 1), value=1).T.contiguous().to(grid.device)

    def remove(self, phase: torch.Tensor, noise: float) -> torch.Tensor:
        """In place, if `phase` is contiguous."""
        thumbnail = block_means(phase, self._block).cpu().numpy()
        amounts, trust = self._fit(self._slopes_of(thumbnail), noise)
        levelled = thumbnail[:-1, :-1] - (self._small_y * amounts) @ self._small_x
        level = float(weighted_median(*map(torch.from_numpy, (levelled.ravel(), trust))))
        scales = torch.from_numpy(np.append(amounts, level)).to(phase.device, torch.float32)
        return phase.contiguous().addmm_(self._along_y * scales, self._along_x, alpha=-1)

    def _fit(self, slopes: Small, noise: float) -> tuple[Small, Small]:
        """Reweighted least squares, for slopes with Cauchy tails and modes with normal priors."""
        power = np.square(slopes).sum(axis=0)
        at_border = np.sqrt(np.concatenate([power[0], power[-1], power[:, 0], power[:, -1]]).mean())
        spread = np.hypot(at_border * self._border_spread, noise * self._noise_spread)
        # The measured slopes go in the last row, so that one product gives the whole system.
        rows = torch.from_numpy(np.vstack([self._slopes, slopes.ravel()]))
        floor = 1e-5 * float(power.mean()) + 1e-20
        amounts, trust = np.zeros_like(spread), self._trust(power, floor)
        for _ in range(_ITERATIONS):
            weighted = rows.view(len(rows), 2, -1) * torch.from_numpy(trust)
            system = (weighted.flatten(1) @ rows.T).numpy()[:-1] * spread[:, None].astype(float)
            normal = system[:, :-1] * spread + np.eye(len(spread))
            amounts = np.linalg.solve(normal, system[:, -1]) * spread
            left = torch.from_numpy(np.append(amounts, -1).astype(np.float32)) @ rows
            trust = self._trust(np.square(left.numpy()).reshape(slopes.shape).sum(axis=0), floor)
        return amounts, trust

    def _trust(self, power: Small, floor: float) -> Small:
        """How far each place, with this squared slope left, is taken for clear background."""
        # Flat means flat all round. Else a tilt could level one flank of a grating.
        power = (self._blur_y @ power @ self._blur_x).ravel()
        usual = float(np.partition(power, len(power) // 2)[len(power) // 2])
        # Near 1 where the sample is steep everywhere. Then no place is background, and the
        # borders should not be pulled to one height either.
        busy = min(1.0, usual / (float(power.sum()) / len(power) + floor)) ** 6
        flat = (_FLAT_SHARE + _BUSY_SHARE * busy) * usual + floor
        return (_SAMPLE_WORTH * self._taper**busy / (power + flat)).astype(np.float32)

    def _slopes_of(self, small: Small) -> Small:
        down = (small[..., 1:, :-1] - small[..., :-1, :-1]) / self._block[0]
        across = (small[..., :-1, 1:] - small[..., :-1, :-1]) / self._block[1]
        return np.stack([down, across], axis=-3)


def _blur(size: int) -> Small:
    return np.eye(size) + _NEIGHBOUR_SHARE * (np.eye(size, k=1) + np.eye(size, k=-1))
