"""The exponential spacing of the GP-TIE paper, which is the default."""

import math

from ...optics import InputError, Optics
from .kind import FARTHEST_UM, PLANES, Kind, Option, check_distance, checked_planes

DEFAULT_BETA = 4.0
# The farthest distance over the nearest, as in the paper's experiment.
_DEFAULT_SPAN = 64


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
            check_distance(name, value)
    if not travel_um >= 0:
        raise InputError(f"The travel must be a positive distance in µm, not {travel_um:g}.")
    if not (step_um == 0 or 1e-9 < step_um < math.inf):
        raise InputError(f"The stage's step must be 0 or a positive distance, not {step_um:g}.")
    ratio = beta_for(alpha) if alpha is not None else DEFAULT_BETA if beta is None else beta
    if not 1 < ratio <= 100:
        raise InputError(f"β must be above 1 and at most 100, not {ratio:g}. Try 2 or 4.")

    first = max(first_um or first_plane_um(optics, alpha_for(ratio)), step_um)
    farthest = min(reach_um or FARTHEST_UM, travel_um)
    if not first <= farthest:
        raise InputError(
            f"The nearest plane lies at ±{first:.3g} µm, but only ±{farthest:.3g} µm is within "
            "reach. Move the focus away from the stage's limit, or give a nearer first plane."
        )
    end = farthest if reach_um else min(farthest, _DEFAULT_SPAN * first)
    if planes is None:
        distances = _up_to(first, ratio, end)
    else:
        count = checked_planes(planes) // 2
        span = (count - 1) * math.log(ratio) - 1e-9
        if alpha is None and beta is None and (reach_um or span > math.log(end / first)):
            distances = [first * (end / first) ** (n / max(count - 1, 1)) for n in range(count)]
        elif span > math.log(farthest / first):
            raise InputError(
                f"{planes} planes with β = {ratio:.3g} go beyond ±{farthest:.4g} µm. "
                "Ask for fewer planes or a smaller β."
            )
        else:
            distances = [first * ratio**n for n in range(count)]

    if step_um:
        last_step = math.floor(farthest / step_um + 1e-9)
        distances = [step_um * min(round(z / step_um), last_step) for z in distances]
    side = sorted({round(float(distance), 4) for distance in distances})
    focus = [] if planes is not None and planes % 2 == 0 else [0.0]
    return (*(-z for z in reversed(side)), *focus, *side)


def _up_to(first: float, ratio: float, farthest: float) -> list[float]:
    """first·ratioⁿ; the last one is pulled in to `farthest`, unless it would add little."""
    count = math.floor(math.log(farthest / first) / math.log(ratio) + 0.75) + 1
    checked_planes(2 * count + 1)
    return [min(first * ratio**n, farthest) for n in range(count)]


KIND = Kind(
    "Exponential",
    (
        PLANES,
        Option("alpha", float, "The least sensitivity α, such as 0.866."),
        Option("beta", float, "The ratio β of successive distances; 4 by default.", "Ratio β"),
        Option("first_um", float, "The nearest defocus; else from the optics."),
        Option("reach_um", float, "The farthest defocus; else 64 times the first.", "Reach"),
    ),
    exponential_schedule,
)
