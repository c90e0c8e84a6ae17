"""The shapes that a false background takes. Each is a function of y times a function of x."""

import math
from typing import NamedTuple

import torch

_WAVES_A_SIDE = 6
_CLOUD_ORDERS = 3
_PERIODIC_CLOUD_CYCLES = 2
# How steep a mode is expected to be, against the slopes found at the border.
_HARMONIC_SPREAD = 0.7
_BOWL_SPREAD = 0.15
_CLOUD_SPREAD = 0.04


class Modes(NamedTuple):
    along_y: torch.Tensor
    """(y, mode)"""
    along_x: torch.Tensor
    """(x, mode)"""
    border_spread: torch.Tensor
    cycles_per_pixel: torch.Tensor
    """Of the modes that noise makes; 0 for the others."""


def background_modes(height: int, width: int, periodic: bool) -> Modes:
    y, x = ((torch.arange(side)[:, None] + 0.5) / side for side in (height, width))
    groups = [_periodic_clouds(y, x)] if periodic else [*_border_modes(y, x), _clouds(y, x)]
    return Modes(*(torch.cat(parts, dim=-1) for parts in zip(*groups, strict=True)))


def _border_modes(y: torch.Tensor, x: torch.Tensor) -> list[Modes]:
    """Harmonic waves that decay from each side, the two tilts, and a bowl along each axis."""
    k = math.pi * torch.arange(1, _WAVES_A_SIDE + 1)
    aspect = len(y) / len(x)

    def decay(distance: torch.Tensor) -> torch.Tensor:
        return torch.exp(-(k * distance).clamp(max=15))

    def group(along_y: torch.Tensor, along_x: torch.Tensor, spread: float) -> Modes:
        count = along_y.shape[1]
        return Modes(along_y, along_x, torch.full((count,), spread), torch.zeros(count))

    return [
        *(group(decay(d * aspect), torch.cos(k * x), _HARMONIC_SPREAD) for d in (y, 1 - y)),
        *(group(torch.cos(k * y), decay(d / aspect), _HARMONIC_SPREAD) for d in (x, 1 - x)),
        group(y - 0.5, x**0, _HARMONIC_SPREAD),
        group(y**0, x - 0.5, _HARMONIC_SPREAD),
        group((y - 0.5) ** 2, x**0, _BOWL_SPREAD),
        group(y**0, (x - 0.5) ** 2, _BOWL_SPREAD),
    ]


def _clouds(y: torch.Tensor, x: torch.Tensor) -> Modes:
    """The widest waves that vanish at the border."""
    orders = torch.arange(1.0, _CLOUD_ORDERS + 1)
    m, n = torch.cartesian_prod(orders, orders).T
    cycles = torch.hypot(m / len(y), n / len(x)) / 2
    spread = torch.full_like(m, _CLOUD_SPREAD)
    return Modes(torch.sin(math.pi * m * y), torch.sin(math.pi * n * x), spread, cycles)


def _periodic_clouds(y: torch.Tensor, x: torch.Tensor) -> Modes:
    """The widest Fourier modes, in Hartley's real form."""
    orders = torch.arange(-_PERIODIC_CLOUD_CYCLES, _PERIODIC_CLOUD_CYCLES + 1.0)
    pairs = torch.cartesian_prod(orders, orders)
    m, n = pairs[pairs.any(dim=1)].T
    along_y = torch.sin(2 * math.pi * m * y + math.pi / 4)
    along_x = torch.sin(2 * math.pi * n * x + math.pi / 4)
    return Modes(along_y, along_x, torch.zeros_like(m), torch.hypot(m / len(y), n / len(x)))
