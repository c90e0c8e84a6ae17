"""Higher-order TIE (Waller, Tian and Barbastathis, Opt. Express 18, 12552, 2010): ∂I/∂z from a
polynomial fitted to each pixel along z."""

import numpy as np

from ...optics import PhaseResult, Progress
from ..measurement import Measurement
from .transport import first_row, polynomial_weights, solve_transport


def solve(measurement: Measurement, progress: Progress, order: int = 5) -> PhaseResult:
    order = min(order, len(np.unique(measurement.z_um)) - 1)
    value, slope = polynomial_weights(measurement.z_um, order)
    return solve_transport(
        measurement, value, slope[None], first_row, "higher-order-tie", {"order": order}, progress
    )
