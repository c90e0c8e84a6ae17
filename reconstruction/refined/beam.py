"""What the bench adds to the sample's images, and what the fit has to find along with it."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .grid import Grid

# The most that one step of the descent should change these by, however little the data say.
_TILT_STEP = 0.02
_CONDENSER_STEP = 0.01
_WOBBLE_STEP_PIXELS = 0.5


@dataclass(frozen=True)
class Beam:
    """Plane k lies at z_k · `tilt` + `wobble_um[k]`, both as (y, x). `tilt` is in µm per µm."""

    tilt: Tensor
    wobble_um: Tensor
    condenser_na: float

    def shifts_um(self, z_um: Tensor) -> Tensor:
        return z_um[:, None] * self.tilt + self.wobble_um[: len(z_um)]


class BeamSteps:
    """The beam's share of a step of the descent: tilt, condenser, then each plane's wobble.

    `contrast` (plane, ring) is the images' power in units of the noise, summed over each ring.
    """

    def __init__(
        self, beam: Beam, grid: Grid, z_um: Tensor, contrast: Tensor, condenser: bool, wobble: bool
    ) -> None:
        self._beam = beam
        self._z_um = z_um
        k2 = (2 * math.pi * grid.frequency) ** 2
        # A change in the sample can mimic about half of each effect.
        by_shift = contrast @ k2 / 4
        by_tilt = by_shift @ z_um**2
        by_condenser = (contrast @ k2**2) @ (beam.condenser_na * z_um**2 / 4) ** 2 / 2
        by_wobble = by_shift.repeat_interleave(2) + (_WOBBLE_STEP_PIXELS * grid.pixel_um) ** -2
        self._scale = torch.cat(
            [
                (by_tilt + _TILT_STEP**-2).rsqrt().expand(2),
                (by_condenser + _CONDENSER_STEP**-2).rsqrt()[None] * condenser,
                by_wobble.rsqrt() * wobble,
            ]
        )
        self.size = len(self._scale)

    def moved(self, step: Tensor) -> Beam:
        beam, change = self._beam, step * self._scale
        wobble_um = beam.wobble_um.clone()
        wobble_um[: len(self._z_um)] += self._irregular(change[3:].view(-1, 2))
        condenser_na = beam.condenser_na + float(change[2])
        return replace(
            beam, tilt=beam.tilt + change[:2], wobble_um=wobble_um, condenser_na=condenser_na
        )

    def gradient(self, by_shifts: Tensor, by_condenser: Tensor) -> Tensor:
        parts = [self._z_um @ by_shifts, by_condenser[None], self._irregular(by_shifts).flatten()]
        return torch.cat(parts) * self._scale

    def _irregular(self, shifts: Tensor) -> Tensor:
        """A shift of all planes belongs to the sample, and one in step with z to the tilt."""
        z = self._z_um - self._z_um.mean()
        return shifts - shifts.mean(dim=0) - torch.outer(z, z @ shifts) / (z @ z)


def bowl(grid: Grid) -> Tensor:
    """The phase of a curved beam: r² in µm² on the sensor, turning smoothly round in the margin."""
    profiles = []
    for side, seen in zip(grid.shape, grid.sensor, strict=True):
        half, gap = (seen - 1) / 2, side - seen + 1
        x = torch.arange(side, device=grid.device) - half
        beyond = half**2 + 2 * half * gap / math.pi * torch.sin(math.pi * (x - half) / gap)
        profiles.append(torch.where(x <= half, x**2, beyond) * grid.pixel_um**2)
    return profiles[0][:, None] + profiles[1]
