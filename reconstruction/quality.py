"""How far to trust a result: what it explains, its noise, and its largest reliable feature."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..optics import PhaseResult, propagate, squared_frequencies
from .measurement import Measurement

_RELIABLE_RAD = 0.1
_PATCH_SIDE = 128


def largest_feature_um(
    frequency_per_um: Tensor, phase_noise: Tensor, pixel_um: float, field_um: float
) -> float:
    """The longest period whose octave has under 0.1 rad of noise, given that of each frequency."""
    # An octave at frequency f holds about 4.7·(f·pixel)² of all the grid's frequencies.
    octave_noise = phase_noise * math.sqrt(4.7) * frequency_per_um * pixel_um
    reliable = frequency_per_um[octave_noise < _RELIABLE_RAD]
    return min(field_um, 1 / max(float(reliable[0]), 1e-9)) if len(reliable) else 0.0


def taper(shape: tuple[int, ...]) -> Tensor:
    """1 in the middle, and falling smoothly to 0 over the outer sixth of each side."""
    rising = (torch.linspace(0, 3 * math.pi, n).clamp(max=math.pi / 2).sin() ** 2 for n in shape)
    return torch.outer(*(edge * edge.flip(0) for edge in rising))


def white_noise(frame: Tensor) -> float:
    """A pixel's noise, from the finest checkerboard in the frame, which optics hardly pass."""
    checker = frame.diff(n=2, dim=0).diff(n=2, dim=1)
    return float(checker.square().mean().sqrt()) / 6


def with_explained(result: PhaseResult, measurement: Measurement) -> PhaseResult:
    """Adds the share of the contrast that the result predicts, for a method that fits nothing.

    To stay cheap it looks at one plane, in the patch where the phase varies most.
    """
    if "explained" in result.quality:
        return result
    optics = measurement.optics
    patch = _busiest_patch(result)
    # As far from focus as keeps the patch's light inside it.
    reach_um = _PATCH_SIDE / 8 * optics.pixel_um * optics.immersion_index / optics.effective_na
    defocus_um = measurement.z_um - result.parameters.get("phase_at_z_um", 0.0)
    plane = int(abs(np.log((abs(defocus_um) + 1e-9) / reach_um)).argmin())
    z_um = float(defocus_um[plane])
    phase, absorption = map(torch.from_numpy, (result.phase[patch], result.absorption[patch]))
    field = torch.complex(phase.cos(), phase.sin()) / absorption.exp()
    field = torch.lerp(field.mean(), field, taper(field.shape).to(field.dtype))
    # The result is the field behind the objective, so the pupil must not cut it again.
    image = (
        propagate(field, z_um, replace(optics, na=0.999 * optics.immersion_index)).abs().square()
    )
    f2 = squared_frequencies((image.shape[0], image.shape[1]), optics.pixel_um)
    blur = torch.exp(-f2 * (math.pi * z_um * (optics.na_illumination or 0)) ** 2 / 2)
    image = torch.fft.ifft2(torch.fft.fft2(image) * blur).real

    inner = tuple(slice(side // 6, side - side // 6) for side in image.shape)
    frame, image = measurement[plane][patch][inner].cpu(), image[inner]
    frame, image = frame / frame.mean(), image / image.mean()
    noise = white_noise(frame) ** 2
    left = (float((frame - image).var()) - noise) / max(float(frame.var()) - noise, noise, 1e-12)
    explained = min(1.0, max(0.0, 1 - left))
    return replace(result, quality=result.quality | {"explained": explained})


def _busiest_patch(result: PhaseResult) -> tuple[slice, slice]:
    height, width = (min(_PATCH_SIDE, side) for side in result.phase.shape)
    slopes = torch.from_numpy(result.phase[::4, ::4]).diff(dim=0).abs()
    # Patches with dark in them lose: there is no phase there.
    slopes[torch.from_numpy(result.absorption[4::4, ::4] > 1)] = -slopes.max()
    rows, columns = min(height // 4, len(slopes)), width // 4
    busy = slopes.unfold(0, rows, rows).sum(-1).unfold(1, columns, columns).sum(-1)
    row, column = divmod(int(busy.argmax()), busy.shape[1])
    return np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
