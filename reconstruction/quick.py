"""GP-TIE as a method of `reconstruct`."""

import math
from functools import lru_cache

from ..optics import PhaseResult, Progress
from .gp_tie import GPTIE
from .measurement import Measurement

# Up to here the set-up costs about as much as a solve, and holds under 100 MB.
_MOST_KEPT_PIXELS = 2048**2
_kept_solver = lru_cache(maxsize=1)(GPTIE)


def solve(measurement: Measurement, progress: Progress) -> PhaseResult:
    shape, z_um = measurement.shape[1:], tuple(measurement.z_um.tolist())
    prepare = _kept_solver if math.prod(shape) <= _MOST_KEPT_PIXELS else GPTIE
    solver = prepare(
        shape, z_um, measurement.optics, periodic=measurement.periodic, device=measurement.device
    )
    return solver(measurement, progress)
