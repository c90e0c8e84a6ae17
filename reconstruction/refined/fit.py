"""The fit: rounds of descent, between which the noise and the prior are learned afresh.

It starts from GP-TIE on a coarse grid. Planes come in from near to far, since a far plane's
fringes mislead until the phase is roughly right. The full grid then adds the detail.
"""

from dataclasses import dataclass, replace

import torch

from ...optics import Optics, Progress
from ..gp_tie import GPTIE
from .align import aligned
from .beam import Beam
from .condenser import guess_condenser_na, smooth_sample_condenser_na
from .descent import minimise
from .dust import plain_dust
from .grid import Grid, continued, hartley, resampled
from .objective import Agreement, Estimate, Objective, Round, Stage
from .planes import Planes
from .smoothness import is_smooth

# The first planes are those within this many pixel²/λ of focus; each round reaches further.
_FIRST_REACH = 8
_REACH_GROWTH = 3
_MOST_WIDE_ROUNDS = 3
_WIDE_ROUNDS_IF_POOR = 6
_MOST_DETAIL_ROUNDS = 2
_REFIT_ROUNDS = 3
# A round's most evaluations, and the gain for each pixel below which its descent stops.
_NEAR_EFFORT = (5, 0.02)
_ROUGH_EFFORT = (10, 0.01)
_DETAIL_EFFORT = (4, 0.06)
# A round that gains less than this for each pixel is the last on its grid.
_SETTLED_ROUGH_GAIN = 0.3
_SETTLED_POOR_GAIN = 0.015
_SETTLED_DETAIL_GAIN = 0.3
# The prior's freedom to flatten the background grows as the phase becomes trustworthy.
_FIRST_CONTRAST, _CONTRAST_GROWTH, _LAST_CONTRAST = 20, 3, 3000
# A wide condenser fades contrast otherwise than the first guess assumes, and gets its own try.
_WIDE_CONDENSER = 0.85
_RETRY_BELOW = 0.45
_WIDE_LEAVES = 0.5


@dataclass(frozen=True)
class Fit:
    """`gain` is how much the last round lowered the cost, for each pixel."""

    grid: Grid
    estimate: Estimate
    agreement: Agreement
    gain: float


def fit(planes: Planes, optics: Optics, progress: Progress) -> Fit:
    """Raises FloatingPointError if the fit diverges."""
    coarse = planes.halved()
    smooth = is_smooth(coarse)
    if smooth and optics.na_illumination is None:
        optics = replace(optics, na_illumination=smooth_sample_condenser_na(coarse, optics))
    found = rough_fit(coarse, optics, progress.part(0, 0.45), smooth)
    if optics.na_illumination is None and found.agreement.explained < _RETRY_BELOW:
        opened = replace(optics, na_illumination=_WIDE_CONDENSER * optics.na)
        wide = rough_fit(coarse, opened, progress.part(0.45, 0.5))
        if 1 - wide.agreement.explained < _WIDE_LEAVES * (1 - found.agreement.explained):
            found = wide

    estimate = (
        found.estimate if coarse is planes else _finer(found.estimate, coarse.grid, planes.grid)
    )
    plan = Round(len(planes.z_um), _LAST_CONTRAST, Stage.DETAIL, smooth)
    for index in range(_MOST_DETAIL_ROUNDS):
        progress.update(1 - 0.5 ** (index + 1), "Adding detail")
        found = _round(planes, optics, estimate, plan, progress)
        estimate = found.estimate
        if found.gain < _SETTLED_DETAIL_GAIN and not (index == 0 and found.agreement.poor):
            break
    return found


def refit(planes: Planes, optics: Optics, estimate: Estimate, progress: Progress) -> Fit:
    """Settles an estimate on the full grid, after a change to it."""
    plan = Round(len(planes.z_um), _LAST_CONTRAST, Stage.ROUGH)
    for _ in range(_REFIT_ROUNDS - 1):
        estimate = _round(planes, optics, estimate, plan, progress).estimate
    return _round(planes, optics, estimate, plan, progress)


def rough_fit(planes: Planes, optics: Optics, progress: Progress, smooth: bool = False) -> Fit:
    estimate = _gp_tie(planes, optics, guess_condenser_na(planes, optics))
    counts = [len(planes.z_um)] if smooth else _plane_counts(planes, optics)
    # The prior needs a few rounds to settle, however few the planes.
    rough = max(len(counts), 3)
    index = 0
    while True:
        count = counts[min(index, len(counts) - 1)]
        progress.update(index / (rough + _WIDE_ROUNDS_IF_POOR), f"Fitting {count} planes")
        if 0 < index < len(counts):
            estimate = aligned(estimate, planes, optics, counts[index - 1], count)
        contrast = (
            _LAST_CONTRAST
            if smooth
            else min(_LAST_CONTRAST, _FIRST_CONTRAST * _CONTRAST_GROWTH**index)
        )
        plan = Round(count, contrast, Stage.ROUGH if index < rough else Stage.WIDE, smooth)
        found = _round(planes, optics, estimate, plan, progress)
        estimate, index = found.estimate, index + 1
        if index > rough and _wide_is_settled(found, index - rough):
            return found


def _wide_is_settled(found: Fit, rounds: int) -> bool:
    if found.agreement.poor:
        return rounds >= _WIDE_ROUNDS_IF_POOR or found.gain < _SETTLED_POOR_GAIN
    return rounds >= _MOST_WIDE_ROUNDS or found.gain < _SETTLED_ROUGH_GAIN


def _round(planes: Planes, optics: Optics, start: Estimate, plan: Round, progress: Progress) -> Fit:
    objective = Objective(planes, optics, start, plan)
    pixels = start.dust.numel()
    evaluations, tolerance = _effort(plan, planes, objective.agreement.poor)
    step, gain = minimise(
        objective, objective.no_step(), evaluations, tolerance * pixels, progress.check
    )
    estimate = objective.estimate(step)
    if not estimate.sample.isfinite().all():
        raise FloatingPointError("The fit diverged.")
    return Fit(planes.grid, estimate, objective.agreement, gain / pixels)


def _effort(plan: Round, planes: Planes, poor: bool) -> tuple[int, float]:
    if plan.stage is Stage.DETAIL:
        return _DETAIL_EFFORT
    return _ROUGH_EFFORT if poor or plan.planes == len(planes.z_um) else _NEAR_EFFORT


def _plane_counts(planes: Planes, optics: Optics) -> list[int]:
    """How many of the planes each round takes, up to all of them."""
    distances = [abs(z) for z in planes.z_um]
    reach_um = max(
        _FIRST_REACH * planes.grid.pixel_um**2 / optics.medium_wavelength_um, distances[2]
    )
    counts = [sum(distance <= reach_um for distance in distances)]
    while counts[-1] < len(distances):
        reach_um = max(_REACH_GROWTH * reach_um, distances[counts[-1]])
        counts.append(sum(distance <= reach_um for distance in distances))
    return counts


def _gp_tie(planes: Planes, optics: Optics, condenser_na: float) -> Estimate:
    grid = planes.grid
    solver = GPTIE(
        grid.sensor,
        planes.z_um,
        replace(optics, pixel_um=grid.pixel_um),
        periodic=grid.seen_share == 1,
        device=grid.device,
    )
    dust = plain_dust(planes, optics)
    result = solver(planes.frames / (1 + dust))
    seen = torch.stack([torch.from_numpy(result.phase), torch.from_numpy(result.absorption)])
    still = torch.zeros((len(planes.z_um), 2), device=grid.device)
    return Estimate(
        sample=continued(seen.to(grid.device), grid.shape),
        dust=dust,
        beam=Beam(tilt=still[0], wobble_um=still, condenser_na=condenser_na),
    )


def _finer(estimate: Estimate, coarse: Grid, fine: Grid) -> Estimate:
    # The coarse grid's highest frequencies hold aliases.
    fade = ((0.5 - coarse.f2.sqrt() * coarse.pixel_um) / 0.15).clamp(0, 1)
    sample = resampled(hartley(hartley(estimate.sample) * fade), fine.shape)
    dust = fine.seen(resampled(continued(estimate.dust, coarse.shape), fine.shape))
    return replace(estimate, sample=sample, dust=dust.contiguous())
