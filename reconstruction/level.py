"""Images fix neither the offset of the phase nor its tilt, so the background sets both."""

import torch
from torch import Tensor

from .gp_tie.grid import block_means

_THUMBNAIL_SIDE = 64
_ITERATIONS = 20
# At least this share of the field is taken to be background.
_FLAT_SHARE = 0.15


def levelled(phase: Tensor, absorption: Tensor, *, periodic: bool) -> tuple[Tensor, Tensor]:
    """Both at zero, and the phase level, in the flattest parts of the field that have light."""
    block = (max(1, phase.shape[0] // _THUMBNAIL_SIDE), max(1, phase.shape[1] // _THUMBNAIL_SIDE))
    small, shade = block_means(phase, block), block_means(absorption, block)[:-1, :-1]
    lit = shade < shade.quantile(0.1) + 1
    slopes = torch.stack([small.diff(dim=0)[:, :-1] / block[0], small.diff(dim=1)[:-1] / block[1]])
    slopes = slopes[:, lit]
    tilt = slopes.new_zeros(2, 1) if periodic else slopes.median(dim=1, keepdim=True).values
    for _ in range(0 if periodic else _ITERATIONS):
        tilt = slopes @ _flatness(slopes - tilt)[:, None]
    y, x = (torch.arange(side, device=phase.device) for side in phase.shape)
    phase = phase - tilt[0] * y[:, None] - tilt[1] * x
    flatness = _flatness(slopes - tilt)
    return (
        phase - _median(block_means(phase, block)[:-1, :-1][lit], flatness),
        absorption - _median(shade[lit], flatness),
    )


def _flatness(slopes: Tensor) -> Tensor:
    power = slopes.square().sum(dim=0)
    weights = (1 + power / (power.quantile(_FLAT_SHARE) + 1e-20)) ** -2
    return weights / weights.sum()


def _median(values: Tensor, weights: Tensor) -> Tensor:
    ordered, order = values.sort()
    return ordered[(weights[order].cumsum(0) < 0.5).sum()]
