"""What the model misses, split into noise and into sample that the fit has yet to find.

Real frames differ from any model by far more than their shot noise, and unevenly: at low
frequencies, around debris at other depths, and where light comes in from beyond the border.
Only what no sample could explain counts as noise. Otherwise a feature that the fit once missed
would be called noise, lose its weight, and stay missed.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from .grid import Grid, block_mean, hartley

_SMALLEST_VARIANCE = 1e-9
_LEAST_KEPT = 0.25
_SIGNIFICANT = 3
_PATCH_PIXELS = 8
# The share of the noise that is taken not to depend on the brightness.
_STEADY_SHARE = 0.3


@dataclass(frozen=True)
class Noise:
    residuals: Tensor  # (plane, y, x): model less frame
    trust: Tensor  # (plane, y, x): 1/σ relative to the plane's usual σ
    weight: Tensor  # (plane): the mean of trust²
    variance: Tensor  # (plane, ring): of trust · residual, per pixel
    floor: float  # the white part of that
    unexplained: float  # the share of a usual plane's contrast that is left above the floor
    explained: float  # the share of all that changes with z, noise apart, that the model has
    missed: Tensor  # (phase | absorption, y, x): what the residuals plainly ask to be added


def measure_noise(
    grid: Grid, frames: Tensor, usable: Tensor, images: Tensor, passing: Tensor, response: Tensor
) -> Noise:
    """`images` · `passing` are the model's frames, and `response` its weak-object contrast."""
    residuals, trust, spectra = torch.empty_like(frames), torch.empty_like(frames), []
    # One plane at a time, which stays in the cache and needs no copies of the stack.
    for plane, (frame, kept, clean) in enumerate(zip(frames, usable, images, strict=True)):
        image, mask = clean * passing, kept.float()
        gain = _dot(frame, mask) / _dot(image, mask)
        residual = torch.mul((image * gain).sub_(frame), mask, out=residuals[plane])
        torch.mul(_trust(residual, image), mask, out=trust[plane])
        spectra.append(hartley(grid.padded(residual * trust[plane])))
    weight = _mean_squares(trust)
    response = response * weight.sqrt()[:, None]

    solver = _weak_solver(response, _variance(grid, spectra))
    wanted = spectra[0].new_zeros((2, *grid.shape))
    for plane, spectrum in enumerate(spectra):
        for table, part in zip(solver[:, plane], wanted, strict=True):
            part.addcmul_(grid.spread(table), spectrum)
    for plane, spectrum in enumerate(spectra):
        for table, part in zip(response[:, plane], wanted, strict=True):
            spectrum.addcmul_(grid.spread(table), part, value=-1)
    kept = (1 - (response * solver).sum(0)).clamp(min=_LEAST_KEPT)
    variance = _no_favourites(_variance(grid, spectra) / grid.ring_mean(kept * grid.modes))
    floors = _median_over_frequencies(variance, grid.modes)
    variance = torch.maximum(variance, floors[:, None])

    if not variance.isfinite().all():
        raise FloatingPointError("The fit diverged.")
    floor = floors.min()
    left = (grid.mean(variance) - 1.3 * floor) / (plane_variances(frames) - floor).clamp(min=floor)
    missed = _significant(grid, wanted, (solver**2 * variance).sum(1) * grid.seen_share)
    unexplained = float(left.median().clamp(0, 1))
    explained = _explained(frames, residuals, float(floor))
    return Noise(
        residuals, trust, weight, variance, float(floor), unexplained, explained, -hartley(missed)
    )


def plane_variances(images: Tensor) -> Tensor:
    return _mean_squares(image - image.mean() for image in images)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


def _mean_squares(images: Iterable[Tensor]) -> Tensor:
    return torch.stack([_dot(image, image) / image.numel() for image in images])


def _change_with_z(images: Tensor) -> float:
    shared = images.mean(0)
    return float(_mean_squares(image - shared for image in images).sum()) / (len(images) - 1)


def _explained(frames: Tensor, residuals: Tensor, floor: float) -> float:
    """Contrast under half the noise counts as explained: an empty field is no failure."""
    changing, left = _change_with_z(frames), _change_with_z(residuals)
    # A wild fit's residual is white too, but noise cannot be more than the frames change by.
    floor = min(floor, changing)
    return min(1.0, 1 - (left - floor) / max(changing - floor, floor / 2, _SMALLEST_VARIANCE))


def _trust(residual: Tensor, image: Tensor) -> Tensor:
    """About 1, and lower in bright places, for shot noise, and where the misfit stands out."""
    shot = _STEADY_SHARE + image.clamp(min=0) * ((1 - _STEADY_SHARE) / image.mean())
    squares = residual**2 / shot
    patches = block_mean(squares, _PATCH_PIXELS)
    usual = patches[::_PATCH_PIXELS, ::_PATCH_PIXELS].median() + _SMALLEST_VARIANCE
    excess = torch.maximum(patches / (1.5 * usual), squares / (16 * usual)).clamp_(min=1)
    return (shot * excess.sqrt_()).rsqrt_()


def _variance(grid: Grid, spectra: list[Tensor]) -> Tensor:
    sums = torch.stack([grid.ring_sum(spectrum**2) for spectrum in spectra])
    return (grid.ring_mean(sums) / grid.seen_share).clamp(min=_SMALLEST_VARIANCE)


def _no_favourites(variance: Tensor) -> Tensor:
    """Phase and absorption can match any two planes exactly, which must not earn them weight."""
    return torch.maximum(variance, variance.kthvalue(min(3, len(variance)), dim=0).values)


def _weak_solver(response: Tensor, variance: Tensor) -> Tensor:
    """Least squares for a weak object, by ring: each plane's weight in phase and absorption."""
    # A plane's misfit may be mostly sample, so planes within a factor of 10 count alike.
    variance = torch.maximum(_no_favourites(variance).amin(dim=0), variance / 10)
    normal = torch.einsum("akr,bkr->rab", response, response / variance).double()
    normal += torch.diag_embed(1e-4 * normal.diagonal(dim1=1, dim2=2) + 1e-12)
    return torch.einsum("rab,bkr->akr", torch.linalg.inv(normal).float(), response / variance)


def _significant(grid: Grid, spectra: Tensor, variance: Tensor) -> Tensor:
    """The low frequencies of `spectra`, as far as they stand out from their `variance`."""
    power = torch.stack([grid.ring_sum(spectrum**2) for spectrum in spectra])
    ratio = grid.ring_mean(power / (variance + 1e-20))
    # Above its best frequency a weak object's response fades into the pupil's edge.
    best = variance.where(variance > 0, torch.inf).cummin(dim=1).values
    return spectra * grid.spread(
        (1 - _SIGNIFICANT / (ratio + 1e-9)).clamp(min=0) * (variance < 30 * best)
    )


def _median_over_frequencies(variance: Tensor, modes: Tensor) -> Tensor:
    ranked, order = variance.sort(dim=1)
    middle = (modes[order].cumsum(dim=1) < modes.sum() / 2).sum(dim=1, keepdim=True)
    return ranked.gather(1, middle)[:, 0]
