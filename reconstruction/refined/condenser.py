"""A first guess at the condenser's NA, from how fast contrast fades with defocus.

The fit can only polish it: the disc's spectrum has side lobes, and with them false minima.
"""

import torch
from torch import Tensor

from ...optics import Optics, defocus_rate, source_blur
from .grid import continued, hartley
from .planes import Planes

_LEAST_NA = 0.01
_CANDIDATES = 24
_MODES = 100


def guess_condenser_na(planes: Planes, optics: Optics) -> float:
    """Each ring's power is fitted as disc² · (a·sin²χ + b·cos²χ) + c, for a range of NAs."""
    if optics.na_illumination is not None:
        return optics.na_illumination
    grid = planes.grid
    z_um = torch.tensor(planes.z_um, device=grid.device)
    sums = [grid.ring_sum(hartley(continued(frame, grid.shape)) ** 2) for frame in planes.frames]
    highest = min(0.8 * optics.cutoff_per_um, 0.5 / grid.pixel_um)
    rings = (grid.frequency < highest).nonzero()[:, 0]
    rings = rings[len(rings) // 4 :: 16]
    power = grid.ring_mean(torch.stack(sums), rings).T + 1e-12
    sin2 = (z_um[:, None] * defocus_rate(grid.frequency**2, optics)).sin() ** 2

    candidates = _candidates(optics, _CANDIDATES)
    fading = torch.stack([source_blur(z_um, na, grid.frequency, optics) for na in candidates])
    terms = fading[:, None].square() * grid.modes * torch.stack([sin2, 1 - sin2])
    terms = grid.ring_mean(terms, rings)
    terms = torch.cat([terms, torch.ones_like(terms[:, :1])], dim=1).permute(0, 3, 2, 1)
    misfits = _relative_misfits(terms, power).tolist()
    # Where the stack cannot tell, the smallest wins.
    return min(
        zip(candidates, misfits, strict=True),
        key=lambda tried: (tried[1] + 1e-4) * tried[0] ** 0.03,
    )[0]


def smooth_sample_condenser_na(planes: Planes, optics: Optics) -> float:
    """A smooth sample has too few frequencies for their mean power to tell. But it is close to
    a weak object, so each frequency on its own goes as disc · sin χ."""
    grid = planes.grid
    z_um = torch.tensor(planes.z_um, device=grid.device)
    spectra = hartley(continued(planes.frames - planes.frames.mean(0), grid.shape)).flatten(1)
    strongest = spectra.square().sum(0).topk(_MODES).indices
    spectra, f2 = spectra[:, strongest].double(), grid.f2.flatten()[strongest]
    sin = (z_um[:, None] * defocus_rate(f2, optics)).sin().double()

    def misfit(na: float) -> float:
        shape = source_blur(z_um, na, f2.sqrt(), optics) * sin
        shape -= shape.mean(0)
        amounts = (shape * spectra).sum(0) / (shape.square().sum(0) + 1e-30)
        return float((spectra - amounts * shape).square().mean())

    candidates = [0.0, *_candidates(optics, 3 * _CANDIDATES)]
    misfits = [misfit(na) for na in candidates]
    # The smallest NA within two σ of the best.
    good = min(misfits) * (1 + 4 / spectra.numel())
    return next(na for na, each in zip(candidates, misfits, strict=True) if each <= good)


def _candidates(optics: Optics, steps: int) -> list[float]:
    return [_LEAST_NA * (optics.na / _LEAST_NA) ** (step / steps) for step in range(steps + 1)]


def _relative_misfits(terms: Tensor, power: Tensor) -> Tensor:
    """For non-negative amounts of `terms` (NA, ring, plane, term), by multiplicative updates."""
    # A real source is no even disc, so what is left far from focus says little.
    scale = power + 0.2 * power.amax(dim=1, keepdim=True)
    design, target = terms / scale[..., None], (power / scale)[..., None]
    totals, normal = design.mT @ target, design.mT @ design
    amounts = totals / (normal.diagonal(dim1=-2, dim2=-1)[..., None] + 1e-20)
    for _ in range(40):
        amounts = amounts * totals / ((normal * amounts.mT).sum(-1, keepdim=True) + 1e-20)
    return (design @ amounts - target).square().mean((1, 2, 3))
