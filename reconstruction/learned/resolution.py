"""The two-point test (Deng et al. 2020, section 4.2), on frames from the wave model.

The paper uses single pixels in ample light. At a few photons one pixel is lost in the noise and a
network rightly leaves it out, so here the points are larger and many noisy pairs are averaged.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .light import Light

DISTANCES_PX = (3, 4, 5, 6, 8, 12)
POINT_PX = 2
RAYLEIGH_DIP = 0.735
_BACKGROUND_GREY, _POINT_GREY = 64, 255
_ROW_SPACING_PX = 16
_PAIRS_AVERAGED = 12


@dataclass(frozen=True)
class TwoPoints:
    """`profiles[d]` is the phase that two points `d` pixels apart add along their row."""

    profiles: dict[int, list[float]]
    resolved_px: int | None


def point_columns(width: int, distance: int) -> tuple[slice, slice]:
    left = (width - distance - POINT_PX) // 2
    return slice(left, left + POINT_PX), slice(left + distance, left + distance + POINT_PX)


def is_resolved(profile: torch.Tensor, distance: int) -> bool:
    """Rayleigh's criterion: between the points the phase dips to 73.5% of the lower one."""
    left, right = point_columns(len(profile), distance)
    lower = torch.minimum(profile[left].max(), profile[right].max())
    return bool(lower > 0 and profile[left.stop : right.start].min() <= RAYLEIGH_DIP * lower)


def two_point_test(
    light: Light, estimate: Callable[[torch.Tensor], dict[str, torch.Tensor]]
) -> dict[str, TwoPoints]:
    """For each output of `estimate`, the least distance from which all wider ones are resolved."""
    height, width = light.wave.object_shape
    distances = [distance for distance in DISTANCES_PX if distance + POINT_PX <= width]
    tops = range(_ROW_SPACING_PX, height - _ROW_SPACING_PX + 1, _ROW_SPACING_PX) or [height // 2]
    rows = [top + row for top in tops for row in range(POINT_PX)]
    patterns = torch.full((1 + len(distances), height, width), _BACKGROUND_GREY, dtype=torch.uint8)
    for pattern, distance in zip(patterns[1:], distances, strict=True):
        for columns in point_columns(width, distance):
            pattern[rows, columns] = _POINT_GREY
    sign = math.copysign(1, light.middle_rad)
    generator, added = torch.Generator(light.on_sensor.device), defaultdict(list)
    for seed in range(math.ceil(_PAIRS_AVERAGED / len(tops))):
        # The first frame has no points but the same noise, which thus mostly cancels.
        intensities = light.wave.predict(patterns)
        moduli = [light.simulate(frame, generator.manual_seed(seed)) for frame in intensities]
        for name, phases in estimate(torch.stack(moduli)).items():
            added[name].append(sign * (phases[1:, rows] - phases[0, rows]).mean(1))
    return {name: _judged(distances, torch.stack(draws).mean(0)) for name, draws in added.items()}


def _judged(distances: list[int], profiles: torch.Tensor) -> TwoPoints:
    levelled = dict(zip(distances, profiles - profiles.median(1, True).values, strict=True))
    blurred = max((d for d, profile in levelled.items() if not is_resolved(profile, d)), default=0)
    resolved_px = min((distance for distance in distances if distance > blurred), default=None)
    return TwoPoints({d: profile.tolist() for d, profile in levelled.items()}, resolved_px)
