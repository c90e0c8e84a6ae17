"""Finds planes that lie too far from where the model puts them for the descent to pull them in."""

from dataclasses import replace

import torch
from torch import Tensor

from ...optics import Optics
from .beam import Beam
from .grid import Grid
from .objective import Estimate
from .planes import Planes
from .wave import WaveModel

# A plane is moved only if its correlation with the model becomes this good, and this much better.
_GOOD_MATCH = 0.5
_CLEAR_GAIN = 0.2


def aligned(estimate: Estimate, planes: Planes, optics: Optics, known: int, count: int) -> Estimate:
    """With planes `known` to `count`, which are new to the fit, matched to their model images."""
    grid, beam = planes.grid, estimate.beam
    new = replace(beam, wobble_um=beam.wobble_um[known:])
    images = WaveModel(grid, planes.z_um[known:count], optics, new).images(estimate.sample)
    frames = planes.frames[known:count] / (1 + estimate.dust).clamp(min=0.1)
    jumps = torch.stack([_jump_um(grid, *pair) for pair in zip(frames, images, strict=True)])
    z_um = torch.tensor(planes.z_um[:count], device=grid.device)
    if not jumps.any():
        tilt = beam.tilt + _tilt_step(grid, frames, images, z_um[known:])
        return replace(estimate, beam=replace(beam, tilt=tilt))
    shifts_um = beam.shifts_um(z_um)
    shifts_um[known:] += jumps
    tilt = (z_um - z_um.mean()) @ shifts_um / (z_um - z_um.mean()).square().sum()
    wobble_um = torch.zeros_like(beam.wobble_um)
    wobble_um[:count] = shifts_um - z_um[:, None] * tilt
    return replace(estimate, beam=Beam(tilt, wobble_um, beam.condenser_na))


def _tilt_step(grid: Grid, frames: Tensor, images: Tensor, z_um: Tensor) -> Tensor:
    """One Gauss–Newton step. On a smooth object the near planes find a tilt in their noise,
    which the far ones would then be blamed for."""
    frames, images = (each / each.mean((1, 2), keepdim=True) for each in (frames, images))
    slopes = torch.stack(torch.gradient(images, spacing=grid.pixel_um, dim=(1, 2)))
    by_tilt = (slopes * z_um[:, None, None]).flatten(1)
    return torch.linalg.pinv(by_tilt @ by_tilt.T) @ (by_tilt @ (images - frames).flatten())


def _jump_um(grid: Grid, frame: Tensor, image: Tensor) -> Tensor:
    pair = torch.stack([frame, image])
    pair = pair - pair.mean((1, 2), keepdim=True)
    seen, modelled = torch.fft.rfft2(pair, s=grid.shape)
    correlation = torch.fft.irfft2(seen * modelled.conj(), s=grid.shape)
    correlation /= pair[0].norm() * pair[1].norm() + 1e-20
    if not correlation.max() > max(_GOOD_MATCH, float(correlation[0, 0]) + _CLEAR_GAIN):
        return frame.new_zeros(2)
    peak, sides = divmod(int(correlation.argmax()), grid.shape[1]), frame.new_tensor(grid.shape)
    return ((frame.new_tensor(peak) + sides // 2) % sides - sides // 2) * grid.pixel_um
