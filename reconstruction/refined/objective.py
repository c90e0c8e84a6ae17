"""One round's cost as a function of a step, with the noise and the prior held still."""

import math
from dataclasses import dataclass
from enum import Enum, auto

import torch
from torch import Tensor

from ...optics import Optics
from .beam import Beam, BeamSteps, bowl
from .dust import dust_precisions
from .grid import Grid, hartley
from .misfit import Misfit
from .noise import Noise, measure_noise, plane_variances
from .planes import Planes
from .prior import Prior
from .scaling import Scaling
from .wave import WaveModel

# The fit is poor when a usual plane keeps this share of its contrast, noise apart.
_POOR_ABOVE = 0.006
_MOST_DOUBT = 50
# Single planes may shift on their own only while the model explains less than this.
_WOBBLE_BELOW = 0.9


@dataclass(frozen=True)
class Estimate:
    sample: Tensor  # (phase | absorption, y, x) on the whole grid, with the beam's bowl in it
    dust: Tensor  # (y, x) on the sensor: the share of light gained there in every plane
    beam: Beam
    bowl_rad_per_um2: float = 0.0

    def without_bowl(self, grid: Grid) -> Tensor:
        return torch.stack([self.sample[0] - self.bowl_rad_per_um2 * bowl(grid), self.sample[1]])


class Stage(Enum):
    """A thick sample's fine detail drifts sideways with z, which a thin one can only do on a
    slope: enough of that turns a cell upside down. So where the model fits poorly, the WIDE
    features are settled with the detail's weight turned down, and held while DETAIL is added.
    """

    ROUGH = auto()
    WIDE = auto()
    DETAIL = auto()


@dataclass(frozen=True)
class Round:
    planes: int
    contrast: float  # how much stiffer the prior may be in flat places than overall
    stage: Stage
    smooth: bool = False


@dataclass(frozen=True)
class Agreement:
    """Between the model and the frames, at the start of a round."""

    explained: float
    poor: bool
    noise_variance: float
    phase_information: Tensor  # by ring, in rad⁻²


class Objective:
    """A step holds the sample's scaled spectrum, then the dust, then the beam."""

    def __init__(self, planes: Planes, optics: Optics, start: Estimate, plan: Round) -> None:
        self._start = start
        self._grid = grid = planes.grid
        self._model = model = WaveModel(grid, planes.z_um[: plan.planes], optics, start.beam)
        frames, usable = planes.frames[: plan.planes], planes.usable[: plan.planes]
        response = model.weak_response()
        clean = model.images(start.sample)
        noise = measure_noise(grid, frames, usable, clean, 1 + start.dust, response)
        poor = noise.unexplained > _POOR_ABOVE
        wide_per_um = planes.wide_per_um(optics)

        doubted = poor and plan.stage is Stage.WIDE
        variance = (
            _doubting_detail(noise, grid.frequency / wide_per_um) if doubted else noise.variance
        )
        self._misfit = Misfit(grid, frames, noise.trust, variance)
        known, self._dust_precision = dust_precisions(grid, start.dust, clean, noise, self._misfit)
        self._dust_scale = (known + self._dust_precision).rsqrt()

        response = response * (self._misfit.precision * noise.weight[:, None]).sqrt()
        information = response.square().sum(1)
        self.agreement = Agreement(noise.explained, poor, noise.floor, information[0])
        actual = plane_variances(clean) * grid.size
        del clean
        self._spectrum = hartley(start.sample)
        self._prior = Prior(
            grid, start.without_bowl(grid) + noise.missed, information, plan.contrast, plan.smooth
        )
        if grid.seen_share < 1:
            self._prior.allow_bowl(self._spectrum)

        contrast = self._contrast(response, actual)
        lever = model.z_um * optics.medium_wavelength_um / (2 * math.pi * grid.pixel_um**2)
        # The low frequencies are seen mostly by the far planes.
        seen_weight = torch.zeros_like(start.dust)
        for trust, share in zip(
            noise.trust, lever**2 / (lever**2).sum() / noise.weight, strict=True
        ):
            seen_weight.addcmul_(trust, trust, value=float(share))
        held_below = wide_per_um if poor and plan.stage is Stage.DETAIL else None
        self._scaling = Scaling(
            grid, self._prior, response, seen_weight, contrast, lever, held_below
        )
        self._fits_beam = plan.stage is not Stage.DETAIL
        wobble = poor or noise.explained < _WOBBLE_BELOW
        self._beam_steps = BeamSteps(
            start.beam, grid, model.z_um, contrast, optics.na_illumination is None, wobble
        )
        self._sizes = [2 * grid.size, start.dust.numel(), self._beam_steps.size]

    def no_step(self) -> Tensor:
        return self._spectrum.new_zeros(sum(self._sizes))

    def estimate(self, step: Tensor) -> Estimate:
        spectrum, dust, beam = self._moved(step)
        return Estimate(hartley(spectrum), dust, beam, self._prior.bowl_rad_per_um2(spectrum))

    def __call__(self, step: Tensor) -> tuple[float, Tensor]:
        spectrum, dust, beam = self._moved(step)
        sample, passing = hartley(spectrum), 1 + dust
        prior_cost, by_sample, by_spectrum = self._prior(sample, spectrum)
        by_dust = dust * self._dust_precision
        costs = [prior_cost, (by_dust * dust).sum() / 2]

        def compare(planes: slice, images: Tensor) -> Tensor:
            cost, by_frames = self._misfit(planes, images * passing)
            costs.append(cost)
            for by_frame, image in zip(by_frames, images, strict=True):
                by_dust.addcmul_(by_frame, image)
            return by_frames.mul_(passing)

        by_data, *by_beam = self._model.gradient(sample, compare, beam if self._fits_beam else None)
        parts = [
            self._scaling.gradient(hartley(by_data.add_(by_sample)).add_(by_spectrum)),
            by_dust.mul_(self._dust_scale),
            self._beam_steps.gradient(*by_beam),
        ]
        return float(torch.stack(costs).double().sum()), torch.cat([p.flatten() for p in parts])

    def _moved(self, step: Tensor) -> tuple[Tensor, Tensor, Beam]:
        sample, dust, beam = step.split(self._sizes)
        return (
            self._scaling.change(sample.view_as(self._spectrum)).add_(self._spectrum),
            torch.addcmul(self._start.dust, dust.view_as(self._dust_scale), self._dust_scale),
            self._beam_steps.moved(beam),
        )

    def _contrast(self, response: Tensor, actual: Tensor) -> Tensor:
        """(plane, ring): the images' power in units of the noise, summed over each ring."""
        weak = torch.einsum("akr,ar->kr", response**2, self._prior.variance) * self._grid.modes
        # A strong object gives less than the weak-object formula: its `actual` power.
        return (
            weak * (actual / ((weak / self._misfit.precision).sum(1) + 1e-20)).clamp(max=1)[:, None]
        )


def _doubting_detail(noise: Noise, relative_frequency: Tensor) -> Tensor:
    doubt = (relative_frequency**2).clamp(max=_MOST_DOUBT)
    return noise.variance + doubt * (noise.variance - 1.5 * noise.floor).clamp(min=0)
