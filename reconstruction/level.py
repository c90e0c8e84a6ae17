"""Images fix neither the offset of the phase nor its tilt, so the background sets both."""

import torch
from torch import Tensor

from .thumbnails import block_means, weighted_median

_THUMBNAIL_SIDE = 64
_ITERATIONS = 20
# At least this share of a field is flat and at one height, if it has a background at all.
_BACKGROUND_SHARE = 0.08
_CLEARLY_NARROWER = 0.6


def levelled(phase: Tensor, absorption: Tensor, *, periodic: bool) -> tuple[Tensor, Tensor]:
    """Both at zero, and the phase level, in the flattest parts of the field that have light."""
    block = (max(1, phase.shape[0] // _THUMBNAIL_SIDE), max(1, phase.shape[1] // _THUMBNAIL_SIDE))
    small, shade = block_means(phase, block), block_means(absorption, block)[:-1, :-1]
    lit = shade < shade.quantile(0.1) + 1
    heights, places = small[:-1, :-1][lit], lit.nonzero().float()
    slopes = torch.stack([small.diff(dim=0)[:, :-1][lit], small.diff(dim=1)[:-1][lit]], dim=1)
    tilt = slopes.new_zeros(2) if periodic else _tilt(heights, places, slopes)
    flatness = _flatness(slopes - tilt)
    y, x = (
        (torch.arange(side, device=phase.device) - (step - 1) / 2) / step
        for side, step in zip(phase.shape, block, strict=True)
    )
    offset = weighted_median(heights - places @ tilt, flatness)
    return (
        phase - (offset + tilt[0] * y[:, None]) - tilt[1] * x,
        absorption - weighted_median(shade[lit], flatness),
    )


def _tilt(heights: Tensor, places: Tensor, slopes: Tensor) -> Tensor:
    """The flat parts' tilt if that brings a background to one height, else the mean plane's."""
    commonest = slopes.median(dim=0).values
    for _ in range(_ITERATIONS):
        commonest = _flatness(slopes - commonest) @ slopes
    flatness, background = _flatness(slopes - commonest), commonest
    # Heights far apart fix a tilt much better than slopes do.
    for _ in range(_ITERATIONS // 2):
        rest = heights - places @ background
        off = (rest - weighted_median(rest, flatness)).abs()
        closeness = 1 / (1 + (off / (weighted_median(off, flatness) + 1e-9)) ** 2) ** 2
        background = _plane_slopes(heights, places, flatness * closeness)
    overall = _plane_slopes(heights, places, torch.ones_like(heights))
    tilts = torch.stack([background, commonest, overall])
    widths = torch.stack([_narrowest_band(heights - places @ tilt) for tilt in tilts])
    widths[-1] *= _CLEARLY_NARROWER
    return tilts[widths.argmin()]


def _plane_slopes(heights: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    centred = places - weights @ places / weights.sum()
    weighted = centred.T * weights
    return torch.linalg.pinv(weighted @ centred) @ (weighted @ heights)


def _narrowest_band(heights: Tensor) -> Tensor:
    ordered, count = heights.sort().values, int(_BACKGROUND_SHARE * len(heights))
    return (ordered[count:] - ordered[: len(ordered) - count]).min()


def _flatness(slopes: Tensor) -> Tensor:
    power = slopes.square().sum(dim=1)
    weights = (1 + power / (power.quantile(_BACKGROUND_SHARE) + 1e-20)) ** -2
    return weights / weights.sum()
