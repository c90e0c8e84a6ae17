"""Whether the frames show a smooth sample: contrast at wide scales, and none at fine ones."""

import math

from ..quality import taper
from .grid import hartley
from .planes import Planes

# In cycles a pixel: wide features lie below the first, and only noise above the second.
_WIDE_BELOW, _NOISE_ABOVE = 0.1, 0.3
_MOST_FINE_SHARE = 0.02
_SIGMAS = 4


def is_smooth(planes: Planes) -> bool:
    grid = planes.grid
    # What all planes share is absorption or dust.
    changes = (planes.frames - planes.frames.mean(0)).mul_(taper(grid.sensor).to(grid.device))
    power = grid.ring_sum(hartley(grid.padded(changes)).square_().sum(0))
    cycles = grid.frequency * grid.pixel_um
    wide, noise = cycles < _WIDE_BELOW, cycles > _NOISE_ABOVE
    fine = ~(wide | noise)
    floor = power[noise].sum() / grid.modes[noise].sum()
    excess = power - floor * grid.modes
    chance = _SIGMAS * floor * math.sqrt(2 * float(grid.modes[fine].sum()) / len(changes))
    contrast = excess[wide].sum()
    return bool(contrast > 3 * chance and excess[fine].sum() < _MOST_FINE_SHARE * contrast + chance)
