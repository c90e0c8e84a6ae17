"""Two-plane TIE (Teague, J. Opt. Soc. Am. 73, 1434, 1983): ∂I/∂z as a finite difference."""

import numpy as np
from numpy.typing import NDArray

from ...optics import PhaseResult, Progress
from ..measurement import Measurement
from .transport import first_row, solve_transport


def solve(measurement: Measurement, progress: Progress) -> PhaseResult:
    z = measurement.z_um
    low, high = _pair(np.unique(z))
    lower, upper = ((z == end) / (z == end).sum() for end in (low, high))
    slope = (upper - lower) / (high - low)
    # The difference is the slope half-way, so it goes with the intensity there.
    value = (upper + lower) / 2
    parameters = {"pair_um": [low, high], "phase_at_z_um": (low + high) / 2}
    return solve_transport(
        measurement, value, slope[None], first_row, "two-plane-tie", parameters, progress
    )


def _pair(z_um: NDArray[np.float64]) -> tuple[float, float]:
    """The planes next to focus on either side or, failing that, the two nearest to it."""
    below, above = z_um[z_um < 0], z_um[z_um > 0]
    if len(below) and len(above):
        return float(below.max()), float(above.min())
    low, high = sorted(z_um[np.argsort(abs(z_um))[:2]].tolist())
    return low, high
