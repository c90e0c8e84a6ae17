"""What a kind of schedule says about itself, and the limits that all kinds share."""

from collections.abc import Callable
from dataclasses import dataclass

from ...optics import InputError

DEFAULT_PLANES = 9
MOST_PLANES = 1001
NEAREST_UM, FARTHEST_UM = 1e-3, 1e6


@dataclass(frozen=True)
class Option:
    """A flag of `plan` and `stack` and, if it has a `label`, a field in the window.

    Giving a kind's `required` option chooses that kind. `example` is what the window starts with.
    """

    name: str
    type: type[int | float | str]
    help: str
    label: str = ""
    required: bool = False
    example: float | str | None = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


@dataclass(frozen=True)
class Kind:
    """`z_um(optics, step_um=..., travel_um=..., **options)` gets only the options that were given.

    `step_um` and `travel_um`, if the stage is known, are its least step and its room either way.
    """

    title: str
    options: tuple[Option, ...]
    z_um: Callable[..., tuple[float, ...]]


PLANES = Option("planes", int, "Else as many as the reach needs.", "Planes")


def check_planes(z_um: tuple[float, ...]) -> None:
    if not all(abs(z) <= FARTHEST_UM for z in z_um):
        raise InputError(f"Each plane's z must be a number of µm within ±{FARTHEST_UM:,.0f}.")
    if len(set(z_um)) < 2 or len(z_um) > MOST_PLANES:
        raise InputError(
            f"A stack takes from 2 to {MOST_PLANES} planes at different z. "
            f"This list has {len(set(z_um))}."
        )


def check_distance(name: str, value_um: float) -> None:
    if not NEAREST_UM <= value_um <= FARTHEST_UM:
        raise InputError(
            f"The {name} must be a positive distance, from {NEAREST_UM:g} to "
            f"{FARTHEST_UM:,.0f} µm, not {value_um:g}."
        )


def checked_planes(planes: int) -> int:
    if not 2 <= planes <= MOST_PLANES:
        raise InputError(f"A stack takes from 2 to {MOST_PLANES} planes, not {planes}.")
    return planes
