"""Gives back the whole turns that a fit loses at a steep rim.

Where the phase is steeper than the objective passes, the light is lost. The fit then finds the
cap inside the dark rim, but 2π or more too low, and no descent leads from there to the truth.
So each such object is tried again as a dome, which stays unless it fits the frames worse.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...optics import Optics, Progress
from .beam import Beam
from .domes import Dome, best_dome
from .dust import plain_dust
from .fit import Fit, refit
from .grid import block_mean
from .objective import Estimate
from .planes import Planes
from .rims import BLACK, CLEAR, FAINT, Array, Rim, find_rims
from .wave import WaveModel

_SURROUNDINGS = 16  # in units of λ/2NA
# The share of an object's contrast that the fit must leave for a new try, and for doubt to remain.
_TRY_ABOVE, _DOUBT_ABOVE = 0.04, 0.15
# One that the border cuts fits poorly in any case.
_CUT_ABOVE = 0.3
_STEEP_SHARE = 0.2  # of the slope that the objective passes
_FAR_OFF = 0.9  # of the contrast explained
_PROJECTIONS = 16
_NARROW_NA, _CONDENSER_SHARES = 0.02, (1, 0.5, 0.1)
# Radii, in units of a dome's.
_CAP, _REPLACED, _AROUND = 0.7, 1.3, 1.7
_SUBPIXELS = (np.argwhere(np.ones((3, 3))) - 1) / 3


@dataclass(frozen=True)
class Turns:
    """Where objects are, in the grid's pixels as (y, x)."""

    restored: list[Array]
    doubtful: list[Array]


def with_lost_turns(
    start: Fit, planes: Planes, optics: Optics, progress: Progress
) -> tuple[Fit, Turns]:
    before = _View(planes, optics, start.estimate)
    # A fit that is far off may have smeared its rims, which the frame in focus still shows.
    shown = (
        planes.frames[0].clamp(min=0).sqrt()
        if start.agreement.explained < _FAR_OFF
        else before.field
    )
    if not (before.whole_rims(shown, BLACK, CLEAR) or before.ill_fitted(_TRY_ABOVE, _CUT_ABOVE)):
        return start, Turns([], [])
    progress.update(0, "Following steep rims")
    source, field = _freed(planes, optics, start.estimate, progress)
    domes = source.domes(field)
    suspects = [dome for dome in domes if source.lost_rad(dome) > math.pi]
    lifted = [dome for dome in domes if dome in suspects or before.left_at(dome) > _DOUBT_ABOVE]
    found, after = start, before
    # Those that fit worse are left out of a second try. Any that fail then stay, in doubt.
    for _ in range(2 if lifted else 0):
        found = refit(planes, optics, source.with_domes(lifted, field), progress)
        after, tried = _View(planes, optics, found.estimate), lifted
        lifted = [d for d in tried if after.left_at(d) < max(before.left_at(d), _TRY_ABOVE)]
        if not lifted:
            found, after = start, before
        if lifted in (tried, []):
            break

    # Where some objects lost turns, others of their kind need little to be doubted.
    shares = (_TRY_ABOVE, _TRY_ABOVE) if suspects else (_DOUBT_ABOVE, _CUT_ABOVE)
    rims = after.ill_fitted(*shares) or after.steep_rims() or after.whole_rims(after.field, BLACK)
    doubtful = [dome.centre for dome in suspects if dome not in lifted]
    doubtful += [rim.middle for rim in rims if not _holds(domes, rim)]
    return found, Turns([dome.centre for dome in suspects if dome in lifted], doubtful)


def _freed(
    planes: Planes, optics: Optics, stuck: Estimate, progress: Progress
) -> tuple[_View, Tensor]:
    """The field that the frames ask for. A stuck fit may have blamed the dust and the beam."""
    dust, still = plain_dust(planes, optics), torch.zeros_like(stuck.beam.wobble_um)
    na = abs(stuck.beam.condenser_na)
    shares = _CONDENSER_SHARES if optics.na_illumination is None and na > _NARROW_NA else (1,)
    tries = []
    for beam in (stuck.beam, *(Beam(still[0], still, share * na) for share in shares)):
        view = _View(planes, optics, replace(stuck, dust=dust, beam=beam))
        frames = planes.frames / (1 + dust)
        tries.append(
            (view, *view.model.projected(stuck.sample, frames, _PROJECTIONS, progress.check))
        )
    return min(tries, key=lambda tried: tried[2])[:2]


def _holds(domes: list[Dome], rim: Rim) -> bool:
    return any(dome.radius_at(rim.middle) < 1 for dome in domes)


class _View:
    """An estimate, with the light that it gives."""

    def __init__(self, planes: Planes, optics: Optics, estimate: Estimate) -> None:
        self._planes, self._grid, self._estimate = planes, planes.grid, estimate
        self.model = WaveModel(planes.grid, planes.z_um, optics, estimate.beam)
        self.field = self.model.field(estimate.sample)
        self._resolution = 0.5 / (optics.cutoff_per_um * planes.grid.pixel_um)

    def ill_fitted(self, share: float, if_cut: float) -> list[Rim]:
        """The walled places where more than this share of the contrast is left."""
        return [
            rim
            for rim in self._rims(self.field, FAINT)
            if self._left(np.concatenate([rim.inside, rim.wall])) > (if_cut if rim.cut else share)
        ]

    def whole_rims(self, field: Tensor, *levels: float) -> list[Rim]:
        return [rim for rim in self._rims(field, *levels) if not rim.cut]

    def steep_rims(self) -> list[Rim]:
        """Whole, clear rims that are dark because the phase is steep, and not by absorbing."""
        if not (rims := self.whole_rims(self.field, CLEAR)):
            return []
        slopes = np.hypot(*np.gradient(self._grid.seen(self._estimate.sample[0]).cpu().numpy()))
        least = _STEEP_SHARE * math.pi / self._resolution
        return [rim for rim in rims if slopes[*rim.wall.T].mean() > least]

    def left_at(self, dome: Dome) -> float:
        return self._left(dome.pixels(self._grid.sensor, 0, _REPLACED))

    def domes(self, field: Tensor) -> list[Dome]:
        """The best one for each object in the field."""
        seen = self._grid.seen(field)
        seen = (seen / seen.abs().median()).cpu().numpy()
        domes: list[Dome] = []
        for rim in self._rims(field, BLACK, CLEAR, FAINT):
            if not _holds(domes, rim) and (dome := best_dome(seen, rim, self._resolution)):
                domes.append(dome)
        zones = ((0, _CAP), (_REPLACED, _AROUND))
        return [d for d in domes if all(len(d.pixels(self._grid.sensor, *zone)) for zone in zones)]

    def lost_rad(self, dome: Dome) -> float:
        cap = dome.pixels(self._grid.sensor, 0, _CAP)
        fitted = self._estimate.sample[0, *cap.T] - self._floor(dome)[0]
        return float(abs(np.median(dome.phase_at(cap) - fitted.cpu().numpy())))

    def with_domes(self, domes: list[Dome], field: Tensor) -> Estimate:
        """With the domes in place, and bent there so that the objective forms `field`."""
        sample = self._estimate.sample.clone()
        replaced = torch.zeros_like(sample[0], dtype=torch.bool)
        places = [dome.pixels(self._grid.shape, 0, _REPLACED) for dome in domes]
        for dome, pixels in zip(domes, places, strict=True):
            sample[:, *pixels.T] = self._floor(dome)[:, None]
            replaced[*pixels.T] = True
        for dome, pixels in zip(domes, places, strict=True):
            phase = dome.phase_at(pixels + _SUBPIXELS[:, None]).mean(0)
            sample[0, *pixels.T] += sample.new_tensor(phase)
        bend = 1 + (field - self.model.field(sample)) * torch.exp(sample[1] - 1j * sample[0])
        sample += torch.stack([bend.angle(), -bend.abs().clamp(min=0.1).log()]) * replaced
        return replace(self._estimate, sample=sample)

    def _floor(self, dome: Dome) -> Tensor:
        """The phase and the absorption around the dome."""
        around = dome.pixels(self._grid.sensor, _REPLACED, _AROUND)
        return self._estimate.sample[:, *around.T].median(dim=1).values

    def _rims(self, field: Tensor, *levels: float) -> list[Rim]:
        amplitude = self._grid.seen(field).abs()
        amplitude /= block_mean(amplitude, math.ceil(_SURROUNDINGS * self._resolution))
        relative = amplitude.cpu().numpy()
        return [rim for level in levels for rim in find_rims(relative, level, self._resolution)]

    def _left(self, pixels: NDArray[np.intp]) -> float:
        left, contrast = self._left_and_contrast[:, *pixels.T].sum(1)
        return float(left / (contrast + 1e-20))

    @cached_property
    def _left_and_contrast(self) -> Array:
        """Squared and summed over the planes. The first is less the noise."""
        frames, estimate = self._planes.frames, self._estimate
        left = torch.zeros_like(estimate.dust)
        for frame, image in zip(frames, self.model.images(estimate.sample), strict=True):
            seen = image * (1 + estimate.dust)
            left += (seen / seen.mean() - frame).square_()
        contrast = (frames - frames.mean(0)).square_().sum(0)
        return torch.stack([left - left[::4, ::4].median(), contrast]).cpu().numpy()
