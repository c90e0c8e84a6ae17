"""The two-point test (Deng et al. 2020, section 4.2), on noiseless frames from the wave model."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from .light import Light

WIDEST_PX = 12
RAYLEIGH_DIP = 0.735
_BACKGROUND_GREY, _POINT_GREY = 64, 255


@dataclass(frozen=True)
class TwoPoints:
    """`profiles[d]` is the phase that two points `d` pixels apart add along their row."""

    profiles: dict[int, list[float]]
    resolved_px: int | None


def point_columns(width: int, distance: int) -> tuple[int, int]:
    left = width // 2 - distance // 2
    return left, left + distance


def is_resolved(profile: torch.Tensor, distance: int) -> bool:
    """Rayleigh's criterion: between the points the phase dips to 73.5% of the lower one."""
    left, right = point_columns(len(profile), distance)
    lower = torch.minimum(profile[left], profile[right])
    return bool(lower > 0 and profile[left + 1 : right].min() <= RAYLEIGH_DIP * lower)


def two_point_test(
    light: Light, estimate: Callable[[torch.Tensor], dict[str, torch.Tensor]]
) -> dict[str, TwoPoints]:
    """For each output of `estimate`, the least distance from which all wider ones are resolved."""
    height, width = light.wave.object_shape
    distances = range(2, min(WIDEST_PX, width - 2) + 1)
    patterns = torch.full((len(distances) + 1, height, width), _BACKGROUND_GREY, dtype=torch.uint8)
    for pattern, distance in zip(patterns[1:], distances, strict=True):
        pattern[height // 2, list(point_columns(width, distance))] = _POINT_GREY
    shown = light.wave.phase(patterns[1])
    sign = (shown[height // 2, point_columns(width, 2)[0]] - shown[0, 0]).sign()
    results = {}
    for name, phases in estimate(light.simulate(light.wave.predict(patterns), None)).items():
        rows = (phases[1:, height // 2] - phases[0, height // 2]) * sign
        rows = rows - rows.median(1, keepdim=True).values
        profiles = dict(zip(distances, rows, strict=True))
        blurred = max((d for d, row in profiles.items() if not is_resolved(row, d)), default=1)
        resolved_px = blurred + 1 if blurred + 1 in distances else None
        results[name] = TwoPoints({d: row.tolist() for d, row in profiles.items()}, resolved_px)
    return results
