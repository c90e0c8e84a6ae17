"""New patterns from old, for the pairs that the calibrated model makes."""

import numpy as np
from numpy.typing import NDArray

_GREYS = np.arange(256) / 255


def vary(pattern: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Slid, mirrored, turned and toned, in ways that leave its sharpness as it is."""
    for axis, size in enumerate(pattern.shape):
        slid = np.abs(np.arange(size) + rng.integers(-(size // 4), size // 4 + 1))
        reflected = np.minimum(slid, 2 * (size - 1) - slid)
        pattern = pattern.take(reflected[:: rng.choice([-1, 1])], axis)
    if pattern.shape[0] == pattern.shape[1] and rng.random() < 0.5:
        pattern = pattern.T
    return _tone_curve(rng)[pattern]


def _tone_curve(rng: np.random.Generator) -> NDArray[np.uint8]:
    greys = _GREYS ** rng.lognormal(0, 0.2)
    if rng.random() < 0.25:
        greys = 1 - greys
    greys = 0.5 + (greys - 0.5) * rng.uniform(0.85, 1.1) + rng.normal(0, 0.03)
    return (255 * greys).round().clip(0, 255).astype(np.uint8)
