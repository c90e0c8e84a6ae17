"""Patterns for aligning an SLM by eye."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..optics.patterns import generate_pattern

Grid = NDArray[np.intp]
WHITE = 255


def _letter_f(y: Grid, x: Grid) -> NDArray:
    """It has no symmetry, so a turned or mirrored image shows at once."""
    row, column = 8 * y // y.size, 8 * x // x.size
    stem = (column == 2) & (row >= 1) & (row <= 6)
    bars = (column > 2) & ((row == 1) & (column <= 5) | (row == 3) & (column <= 4))
    return WHITE * (stem | bars)


TEST_PATTERNS: dict[str, Callable[[Grid, Grid], NDArray | int]] = {
    "Blank": lambda y, x: 0,
    "Letter F": _letter_f,
    "Cross": lambda y, x: WHITE * ((abs(y - y.mean()) < 2) | (abs(x - x.mean()) < 2)),
    "Checkerboard": lambda y, x: WHITE * ((8 * y // y.size + 8 * x // x.size) % 2),
    "Grating": lambda y, x: WHITE * (x // 4 % 2),
    "Grey ramp": lambda y, x: WHITE * x // (x.size - 1),
    "Picture": lambda y, x: generate_pattern(0, 0, (y.size, x.size)),
}


def slm_test_pattern(name: str, shape: tuple[int, int]) -> NDArray[np.uint8]:
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.broadcast_to(TEST_PATTERNS[name](y, x), shape).astype(np.uint8)
