"""Savitzky–Golay TIE (Zuo, Chen, Yu and Asundi, Opt. Express 21, 5346, 2013).

A polynomial of low order is quiet but blurs. Each spatial frequency takes the lowest order that
still passes it.
"""

import numpy as np
import torch
from torch import Tensor

from ...optics import PhaseResult, Progress, defocus_rate
from ..measurement import Measurement
from .transport import polynomial_weights, solve_transport

_HIGHEST_ORDER = 15
_PASSED = 10 ** (-0.3 / 20)


def solve(measurement: Measurement, progress: Progress) -> PhaseResult:
    z = measurement.z_um
    orders = list(range(1, min(len(np.unique(z)), _HIGHEST_ORDER + 1), 2))
    fits = np.stack([polynomial_weights(z, order) for order in orders])
    slopes = fits[:, 1]

    # A weak grating goes as sin(rate·z), so an exact slope gives `rate`.
    rates = np.geomspace(0.01, 1e4, 2000) / abs(z).max()
    fails = abs(slopes @ np.sin(z[:, None] * rates) / rates - 1) > 1 - _PASSED
    cutoffs = np.maximum.accumulate(rates[fails.argmax(axis=1)])[:-1]

    def choose(f2: Tensor) -> Tensor:
        return torch.bucketize(defocus_rate(f2, measurement.optics), f2.new_tensor(cutoffs))

    return solve_transport(
        measurement, fits[-1, 0], slopes, choose, "sgdf-tie", {"orders": orders}, progress
    )
