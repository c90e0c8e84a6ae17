"""How noisy a stack is at the wide scales where noise hurts, read from the stack itself."""

import math

import numpy as np
import torch
from numpy.typing import NDArray

_SIGMAS_PER_MEDIAN = 1.4826


def nearest_planes(z_um: NDArray[np.float64]) -> dict[int, float]:
    """Up to four planes nearest to focus, with unit-norm weights that cancel a parabola in z.

    At wide scales the sample changes smoothly with z, so their weighted sum is noise alone.
    """
    planes = np.argsort(np.abs(z_um), kind="stable")[:4]
    if len(planes) < 3:
        return {}
    z = z_um[planes] / max(np.abs(z_um[planes]).max(), 1e-9)
    weights = np.linalg.svd(np.vander(z, len(planes) - 1).T)[2][-1]
    return dict(zip(planes.tolist(), weights.tolist(), strict=True))


def pixel_noise(remainder: torch.Tensor, block: tuple[int, int]) -> float:
    """The noise of one pixel, relative to the mean light, from that weighted sum of thumbnails."""
    return _SIGMAS_PER_MEDIAN * float(remainder.abs().median()) * math.sqrt(math.prod(block))
