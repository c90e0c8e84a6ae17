"""Where to take the planes of a z-stack. Every z is a defocus in µm, and schedules ascend."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..optics import InputError, Optics

DEFAULT_BETA = 4.0
DEFAULT_PLANES = 9
MOST_PLANES = 1001
# The farthest distance over the nearest, as in the paper's experiment.
_DEFAULT_SPAN = 64
_NEAREST_UM, _FARTHEST_UM = 1e-3, 1e6


def beta_for(alpha: float) -> float:
    """The ratio of successive distances that keeps the sensitivity above α (GP-TIE, Eq. 5)."""
    if not 0 < alpha < 1:
        raise InputError(f"α is a sensitivity between 0 and 1, not {alpha:g}. Try 0.866 or 0.588.")
    return (math.pi - math.asin(alpha)) / math.asin(alpha)


def alpha_for(beta: float) -> float:
    return math.sin(math.pi / (beta + 1))


def first_plane_um(optics: Optics, alpha: float) -> float:
    """z₁ of GP-TIE §2.3, at which the finest detail that the image holds has sensitivity α."""
    turn = (math.pi - math.asin(alpha)) / math.pi
    return optics.immersion_index * optics.wavelength_um * turn / optics.effective_na**2


def exponential_schedule(
    optics: Optics,
    *,
    alpha: float | None = None,
    beta: float | None = None,
    planes: int | None = None,
    step_um: float = 0.0,
    first_um: float | None = None,
    reach_um: float | None = None,
    travel_um: float = math.inf,
) -> tuple[float, ...]:
    """0 and ±z₁βⁿ, on whole steps of the stage; by default out to 64·z₁, with β = 4.

    `reach_um` is the defocus to end at, and `travel_um` the farthest that the stage may go.
    With an even number of `planes` the one in focus is left out.
    """
    if alpha is not None and beta is not None:
        raise InputError("α and β say the same thing in two ways. Give only one.")
    for name, value in (("first plane", first_um), ("reach", reach_um)):
        if value is not None:
            _check_distance(name, value)
    if not travel_um >= 0:
        raise InputError(f"The travel must be a positive distance in µm, not {travel_um:g}.")
    if not 0 <= step_um < math.inf:
        raise InputError(f"The stage's step must be 0 or a positive distance, not {step_um:g}.")
    ratio = beta_for(alpha) if alpha is not None else DEFAULT_BETA if beta is None else beta
    if not 1 < ratio <= 100:
        raise InputError(f"β must be above 1 and at most 100, not {ratio:g}. Try 2 or 4.")

    first = max(first_um or first_plane_um(optics, alpha_for(ratio)), step_um)
    farthest = min(reach_um or _FARTHEST_UM, travel_um)
    if not first <= farthest:
        raise InputError(
            f"The nearest plane lies at ±{first:.3g} µm, but only ±{farthest:.3g} µm is within "
            "reach. Move the focus away from the stage's limit, or give a nearer first plane."
        )
    end = farthest if reach_um else min(farthest, _DEFAULT_SPAN * first)
    if planes is None:
        distances = _up_to(first, ratio, end)
    else:
        count = _checked_planes(planes) // 2
        span = (count - 1) * math.log(ratio) - 1e-9
        if alpha is None and beta is None and (reach_um or span > math.log(end / first)):
            distances = np.geomspace(first, end, count)
        elif span > math.log(farthest / first):
            raise InputError(
                f"{planes} planes with β = {ratio:.3g} go beyond ±{farthest:.4g} µm. "
                "Ask for fewer planes or a smaller β."
            )
        else:
            distances = first * ratio ** np.arange(count)

    if step_um:
        last_step = np.floor(farthest / step_um + 1e-9)
        distances = step_um * np.minimum(np.round(distances / step_um), last_step)
    side = sorted({round(float(distance), 4) for distance in distances})
    focus = [] if planes is not None and planes % 2 == 0 else [0.0]
    return (*(-z for z in reversed(side)), *focus, *side)


def even_schedule(step_um: float, planes: int = DEFAULT_PLANES) -> tuple[float, ...]:
    _check_distance("step", step_um)
    middle = (_checked_planes(planes) - 1) / 2
    return tuple(round((plane - middle) * step_um, 6) for plane in range(planes))


def check_planes(z_um: tuple[float, ...]) -> None:
    if not all(abs(z) <= _FARTHEST_UM for z in z_um):
        raise InputError(f"Each plane's z must be a number of µm within ±{_FARTHEST_UM:,.0f}.")
    if len(set(z_um)) < 2 or len(z_um) > MOST_PLANES:
        raise InputError(
            f"A stack takes from 2 to {MOST_PLANES} planes at different z. "
            f"This list has {len(set(z_um))}."
        )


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


def _up_to(first: float, ratio: float, farthest: float) -> NDArray[np.floating]:
    """first·ratioⁿ; the last one is pulled in to `farthest`, unless it would add little."""
    count = math.floor(math.log(farthest / first) / math.log(ratio) + 0.75) + 1
    _checked_planes(2 * count + 1)
    return np.minimum(first * ratio ** np.arange(count), farthest)


def _check_distance(name: str, value_um: float) -> None:
    if not _NEAREST_UM <= value_um <= _FARTHEST_UM:
        raise InputError(
            f"The {name} must be a positive distance, from {_NEAREST_UM:g} to "
            f"{_FARTHEST_UM:,.0f} µm, not {value_um:g}."
        )


def _checked_planes(planes: int) -> int:
    if not 2 <= planes <= MOST_PLANES:
        raise InputError(f"A stack takes from 2 to {MOST_PLANES} planes, not {planes}.")
    return planes
