"""Planes at even steps around focus."""

from ...optics import Optics
from .kind import DEFAULT_PLANES, PLANES, Kind, Option, check_distance, checked_planes


def even_schedule(step_um: float, planes: int = DEFAULT_PLANES) -> tuple[float, ...]:
    check_distance("step", step_um)
    middle = (checked_planes(planes) - 1) / 2
    return tuple(round((plane - middle) * step_um, 6) for plane in range(planes))


def _z_um(
    _optics: Optics, z_step_um: float, planes: int = DEFAULT_PLANES, **_stage: float
) -> tuple[float, ...]:
    return even_schedule(z_step_um, planes)


_STEP = Option("z_step_um", float, "Even steps of this size.", "Step", required=True, example=2)
KIND = Kind("Even steps", (PLANES, _STEP), _z_um)
