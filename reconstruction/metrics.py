"""How far a phase is from a known one. Images fix neither its offset nor its tilt."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..optics import InputError


def remove_plane(image: ArrayLike) -> NDArray[np.float64]:
    """The image less its least-squares plane."""
    rest = np.array(image, dtype=np.float64)
    rest -= rest.mean()
    # Centred ramps are orthogonal to each other and to the offset, so each is fitted alone.
    for ramp in np.ogrid[: rest.shape[0], : rest.shape[1]]:
        if ramp.size > 1:
            centred = ramp - ramp.mean()
            rest -= centred * (rest * centred).mean() / (centred**2).mean()
    return rest


def phase_mse(phase: ArrayLike, truth: ArrayLike) -> float:
    """The mean squared error in rad², with offset and tilt left out."""
    if np.shape(phase) != np.shape(truth):
        raise InputError(
            f"The phase has the shape {np.shape(phase)} and the truth {np.shape(truth)}. "
            "Crop them to the same field."
        )
    return float(np.mean(remove_plane(np.asarray(phase, np.float64) - np.asarray(truth)) ** 2))
