"""What samples look like, learned from the sample at hand.

Two Gaussian priors share the work. One has a precision for the slope at each place, which keeps
a background flat and an edge sharp, as total variation does. The other has a precision for each
spatial frequency, which suits texture. Both follow MacKay's rule (Neural Comput. 4, 415, 1992):
a precision is the share of its terms that the data determine, over their mean square.
"""

import torch
from torch import Tensor

from .beam import bowl
from .grid import Grid, hartley, smoothed

# A bowl in the phase is put down to the beam once it is this many σ more than the prior expects.
_BOWL_SIGMAS = 10
# Each prior alone would be enough, so each gets only a share of its precision.
_SLOPE_SHARE = 0.45
_SPECTRAL_SHARE = 0.25
# The margin is looser still: it has to join opposite edges of the field.
_MARGIN_SHARE = 0.25
# The slopes of a smooth sample are far from independent. Counting each would take its height.
_SMOOTH_SHARE = 0.01


class Prior:
    """Tensors hold phase first, then absorption. `information` (2, ring) is the data's precision.

    `guess` is the sample without the beam's bowl. `contrast` limits the stiffness's range.
    """

    def __init__(
        self, grid: Grid, guess: Tensor, information: Tensor, contrast: float, smooth: bool
    ) -> None:
        self._grid = grid
        down, right = _differences(guess)
        slopes = grid.seen(smoothed(down.square_().addcmul_(right, right), 1))
        self.stiffness = _SLOPE_SHARE * torch.stack(
            [_stiffness(grid, *both, contrast) for both in zip(slopes, information, strict=True)]
        )
        if smooth:
            self.stiffness[0] = _for_smooth_phase(grid, grid.seen(self.stiffness[0]), slopes[0])
        self.usual_stiffness = grid.seen(self.stiffness).log().mean((1, 2)).exp()
        self.variance = torch.stack(
            [_variance(grid, *both) for both in zip(guess, information, strict=True)]
        )
        self.precision = grid.spread(_SPECTRAL_SHARE / self.variance)
        self.precision[:, 0, 0] = 0
        self._bowl_pull: Tensor | None = None

    def allow_bowl(self, spectrum: Tensor) -> None:
        """Stop charging for a bowl in the phase, if the sample of this spectrum has a clear one."""
        shape = bowl(self._grid)
        shape_spectrum = hartley(shape)
        pull = hartley(_pull(shape, self.stiffness[0])) + self.precision[0] * shape_spectrum
        stiffness = float((pull * shape_spectrum).sum())
        sigmas_squared = float((pull * spectrum[0]).sum()) ** 2 / stiffness
        if sigmas_squared > _BOWL_SIGMAS**2:
            self._bowl_pull = pull
            self._bowl_give = (1 - (_BOWL_SIGMAS**2 / sigmas_squared) ** 2) / stiffness

    def bowl_rad_per_um2(self, spectrum: Tensor) -> float:
        if self._bowl_pull is None:
            return 0.0
        return float((self._bowl_pull * spectrum[0]).sum()) * self._bowl_give

    def __call__(self, sample: Tensor, spectrum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The cost, and the two parts of its gradient: by the sample and by its spectrum."""
        by_sample, by_spectrum = _pull(sample, self.stiffness), self.precision * spectrum
        if self._bowl_pull is not None:
            by_spectrum[0].sub_(self._bowl_pull, alpha=self.bowl_rad_per_um2(spectrum))
        cost = (by_sample * sample).sum() + (by_spectrum * spectrum).sum()
        return cost / 2, by_sample, by_spectrum


def _differences(image: Tensor) -> tuple[Tensor, Tensor]:
    return image.roll(-1, -2).sub_(image), image.roll(-1, -1).sub_(image)


def _pull(image: Tensor, stiffness: Tensor) -> Tensor:
    """The gradient of ½ Σ stiffness · |∇image|²."""
    down, right = (difference.mul_(stiffness) for difference in _differences(image))
    return down.roll(1, -2).sub_(down).add_(right.roll(1, -1)).sub_(right)


def _stiffness(grid: Grid, slopes: Tensor, information: Tensor, contrast: float) -> Tensor:
    """Solves stiffness = determined(stiffness) / slope² at each pixel, through a table."""
    table = torch.logspace(9, -2, 111, device=grid.device)
    rival = table[:, None] * grid.ring_gradient_gain
    table_slopes = grid.mean(information / (information + rival + 1e-20)) / table
    overall = float(table[torch.bucketize(slopes.mean(), table_slopes[:-1])])
    local = table[torch.bucketize(slopes.contiguous(), table_slopes[:-1])]
    return grid.padded(local.clamp_(max=contrast * overall), _MARGIN_SHARE * overall)


def _for_smooth_phase(grid: Grid, stiffness: Tensor, slopes: Tensor) -> Tensor:
    """Without detail, the frames cannot tell a bowl in the phase from the lamp's flicker. A
    margin that is as flat as the border settles it."""
    border_stiffness, border_slopes = (
        torch.cat([each[2], each[-3], each[:, 2], each[:, -3]]) for each in (stiffness, slopes)
    )
    flatness = (1 - border_slopes.mean() / (slopes.mean() + 1e-20)).clamp(min=0.2) ** 5
    margin = flatness / border_stiffness.reciprocal().mean()
    return grid.padded(_SMOOTH_SHARE * stiffness, float(margin))


def _variance(grid: Grid, image: Tensor, information: Tensor) -> Tensor:
    """Solves power = variance · determined, with determined = variance / (variance + noise)."""
    power = grid.ring_mean(grid.ring_sum(hartley(image) ** 2))
    information = grid.ring_mean(information * grid.modes)
    noise = 1 / (information + 1e-3 * information.max() + 1e-20)
    variance = power / 2 + (power**2 / 4 + power * noise).sqrt()
    # Past the last frequency that is measured well, the spectrum is taken to fall as f⁻⁴.
    measured = information >= 0.02 * information[len(information) // 3 :].max()
    edge = max(1, int(0.96 * int(measured.nonzero().max())))
    falling = variance[edge] * (grid.frequency[edge] / grid.frequency[edge:]) ** 4
    variance[edge:] = torch.minimum(variance[edge:], falling)
    # A coarse band has few frequencies, which may be weak by chance.
    return variance.flip(0).cummax(0).values.flip(0).clamp(min=1e-10)
