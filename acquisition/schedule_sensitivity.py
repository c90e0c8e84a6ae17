"""How well a schedule's planes see phase at each spatial frequency."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..optics import InputError, Optics


@dataclass(frozen=True)
class Sensitivity:
    """|sin χ| (GP-TIE, Eq. 4) for each defocus distance, and the best of them."""

    frequency_per_um: NDArray[np.float64]
    per_plane: dict[float, NDArray[np.float64]]
    best: NDArray[np.float64]


def sensitivity(z_um: tuple[float, ...], optics: Optics) -> Sensitivity:
    distances = sorted({abs(z) for z in z_um} - {0.0})
    if not distances:
        raise InputError("A schedule needs at least one plane away from focus.")
    wavelength = optics.medium_wavelength_um
    highest = optics.effective_na / optics.wavelength_um
    lowest = min(highest / 10, math.sqrt(0.02 / (math.pi * wavelength * distances[-1])))
    frequency = np.geomspace(lowest, highest, 1200)
    curves = {z: np.abs(np.sin(math.pi * wavelength * z * frequency**2)) for z in distances}
    return Sensitivity(frequency, curves, np.max(list(curves.values()), axis=0))
