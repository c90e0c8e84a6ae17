"""Finds the places that a dark rim walls in."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.floating]

# In units of (λ/2NA)². Debris out of focus leaves dark rings round smaller spots.
_LEAST_AREA = 6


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
    # Most samples stop here, and never wait for SciPy's image functions to load.
    if dark.sum() < _LEAST_AREA * resolution**2:
        return []
    labels = np.empty(dark.shape, np.int32)
    scipy.ndimage.label(~dark, output=labels)
    areas, reach, rims = np.bincount(labels.ravel()), math.ceil(1.5 * resolution), []
    for label, box in enumerate(scipy.ndimage.find_objects(labels), start=1):
        if _LEAST_AREA * resolution**2 < areas[label] < 0.5 * labels.size:
            box = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in box)
            inside, corner = labels[box] == label, [side.start for side in box]
            wall = scipy.ndimage.binary_dilation(inside, iterations=reach) & dark[box]
            pixels = np.argwhere(inside) + corner
            cut = bool(pixels.min() == 0 or (pixels + 1 == dark.shape).any())
            rims.append(Rim(pixels, np.argwhere(wall) + corner, 1 - amplitude[box][wall], cut))
    return rims
