"""Which of the lengths that a file states can be believed."""

import math
from collections.abc import Iterable

UNTRUSTED_STEP = (
    "Its z step of exactly 1 µm is not trusted, as programs also store that for unknown or uneven "
    "steps. If it is right, add --z-step-um 1."
)


def square_pixel(x_um: float | None, y_um: float | None, notes: list[str]) -> dict[str, float]:
    """As an entry for `Stack.optics`; empty if the size is not stated or not square."""
    if not x_um:
        return {}
    if y_um and not math.isclose(x_um, y_um, rel_tol=0.01):
        notes.append(f"Its stated pixels, {x_um:g} × {y_um:g} µm, are not square and are not used.")
        return {}
    return {"pixel_um": float(f"{x_um:.7g}")}


def demanded_pixel(x_um: float | None, y_um: float | None, notes: list[str]) -> dict[str, float]:
    """From a format that demands a scale, so that writers put 1 where they know none."""
    if x_um != 1:
        return square_pixel(x_um, y_um, notes)
    notes.append("Its pixel size of exactly 1 µm may stand for unknown, and is not used.")
    return {}


def stated_positions(z_um: Iterable[float | None]) -> tuple[float, ...] | None:
    """None unless all are there and they differ: programs write 0 when no stage reports."""
    values = list(z_um)
    known = tuple(float(z) for z in values if z is not None and math.isfinite(z))
    return known if len(known) == len(values) and len(set(known)) >= min(2, len(known)) else None
