"""Finds the places that a dark rim walls in."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]

# In units of (λ/2NA)². Debris out of focus leaves dark rings round small spots, but
# not black ones.
_LEAST_AREA, _LEAST_AREA_IN_BLACK = 6, 1.5
# Amplitudes, relative to their surroundings.
BLACK, CLEAR, FAINT = 0.5, 0.75, 0.88


@dataclass(frozen=True)
class Rim:
    """`inside` and `wall` list pixels as (y, x). `darkness` goes with `wall`."""

    inside: NDArray[np.intp]
    wall: NDArray[np.intp]
    darkness: Array
    cut: bool  # by the border

    @property
    def middle(self) -> Array:
        return self.inside.mean(0)

    def total(self, image: Array) -> float:
        return float(image[*self.inside.T].sum() + image[*self.wall.T].sum())


def find_rims(amplitude: Array, level: float, resolution: float) -> list[Rim]:
    """Rims that are darker than `level` all round. `resolution` is λ/2NA in pixels."""
    dark = amplitude < level
    least = (_LEAST_AREA if level > BLACK else _LEAST_AREA_IN_BLACK) * resolution**2
    # Most samples stop here, and never wait for SciPy's image functions to load.
    if dark.sum() < least:
        return []
    labels = np.empty(dark.shape, np.int32)
    scipy.ndimage.label(~dark, output=labels)
    areas, reach, rims = np.bincount(labels.ravel()), math.ceil(1.5 * resolution), []
    for label, box in enumerate(scipy.ndimage.find_objects(labels), start=1):
        if least < areas[label] < 0.5 * labels.size:
            box = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in box)
            inside, corner = labels[box] == label, [side.start for side in box]
            wall = scipy.ndimage.binary_dilation(inside, iterations=reach) & dark[box]
            pixels = np.argwhere(inside) + corner
            cut = bool(pixels.min() == 0 or (pixels + 1 == dark.shape).any())
            rims.append(Rim(pixels, np.argwhere(wall) + corner, 1 - amplitude[box][wall], cut))
    return rims
