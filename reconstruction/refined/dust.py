"""Dust on the camera: a pattern that all planes share, and that does not diffract."""

import torch
from torch import Tensor

from ...optics import Optics
from .grid import Grid, block_mean, continued, hartley, smoothed
from .misfit import Misfit
from .noise import Noise
from .planes import Planes

# On a clean camera, the dust may have this share of the variance that the data could detect.
_CLEAN_DUST_SHARE = 0.05
# Dust is plain where the planes share this many times the power that they differ by.
_PLAIN_ABOVE = 8
_SURROUNDINGS = 8


def plain_dust(planes: Planes, optics: Optics) -> Tensor:
    """The fine pattern that stays put through z. Over a weak sample, a fit that began with it
    as absorption would not get it out again."""
    grid, frames = planes.grid, planes.frames
    shared = frames.mean(0)
    wide_share = torch.exp(-grid.f2 / planes.wide_per_um(optics) ** 2)
    wide = grid.seen(hartley(hartley(continued(shared, grid.shape)) * wide_share))
    power = smoothed((shared - wide) ** 2, 2)
    spread = smoothed((frames - shared).square_().mean(0), 2)
    # The middle of a dark object holds still too, but its surroundings do not.
    spread = torch.maximum(spread, block_mean(spread, _SURROUNDINGS)).clamp_(
        min=float(spread.mean())
    )
    plainness = (1 - (_PLAIN_ABOVE * spread / (power + 1e-12)) ** 2).clamp_(min=0)
    return (plainness * (shared - wide) / wide.clamp(min=0.1)).clamp(min=-0.9)


def dust_precisions(
    grid: Grid, dust: Tensor, clean: Tensor, noise: Noise, misfit: Misfit
) -> tuple[Tensor, Tensor]:
    """How well the data and how well the prior know the dust at each pixel.

    Dust is what all planes share and the sample cannot explain. It is free only near where such
    a residual stands out, so a clean camera costs nothing.
    """
    known, pull = torch.full_like(dust, 1e-6), torch.zeros_like(dust)
    for plane, precision in enumerate(grid.mean(misfit.precision).tolist()):
        weight = noise.trust[plane].square().mul_(clean[plane])
        known.addcmul_(weight, clean[plane], value=precision)
        pull.addcmul_(weight, noise.residuals[plane], value=precision)
    shared = dust - pull / known
    specks = smoothed(shared**2, 2) - 2 / known
    patches = 4 * smoothed(shared, 4) ** 2 - 1 / known
    return known, 1 / torch.maximum(torch.maximum(specks, patches), _CLEAN_DUST_SHARE / known)
