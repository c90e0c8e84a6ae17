"""`reconstruct`, and the table of the methods behind it.

A method is a module with `solve(measurement, progress) -> PhaseResult`, and a line in `METHODS`.
"""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from ..optics import InputError, Optics, Progress

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike

    from ..optics import PhaseResult
    from .frames import Stack

METHODS = {
    "refined": ".refined",
    "gp-tie": ".quick",
    "two-plane-tie": ".baselines.two_plane",
    "higher-order-tie": ".baselines.higher_order",
    "sgdf-tie": ".baselines.sgdf",
}


def reconstruct(
    stack: Stack,
    z_um: ArrayLike,
    optics: Optics,
    *,
    method: str = "refined",
    dark: ArrayLike | None = None,
    flat: ArrayLike | None = None,
    background: Stack | None = None,
    focus_um: float | Literal["auto"] | None = None,
    flip_z: bool = False,
    periodic: bool = False,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
) -> PhaseResult:
    """Phase and absorption from a (plane, y, x) stack, which is read one plane at a time.

    A z list that holds or straddles 0 is taken as defocus. Any other holds stage positions, and
    focus is found in the frames unless `focus_um` gives it. `flip_z` reverses z about focus, and
    so the phase's sign. `background` is the same stack of an empty field. Without a `device`,
    only `refined` uses a GPU, and only for large frames.
    """
    # Imported here, so that listing the methods does not load torch.
    from ..optics import choose_device, full_gpu_in_words
    from .focus import place_focus
    from .frames import checked_shape, checked_z
    from .measurement import Measurement
    from .quality import with_explained

    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    with full_gpu_in_words():
        measurement = Measurement(
            stack,
            checked_z(z_um, checked_shape(stack)[0]),
            optics,
            dark=dark,
            flat=flat,
            background=background,
            periodic=periodic,
            device=None if device is None else choose_device(device),
        )
        found, notes = place_focus(measurement, focus_um)
        measurement.z_um = (measurement.z_um - found["focus_um"]) * (-1 if flip_z else 1)
        solver = import_module(METHODS[method], __package__)
        result = with_explained(solver.solve(measurement, progress or Progress()), measurement)
    notes += measurement.repeats.notes(measurement.z_um)
    used = {**found, "flip_z": flip_z, "background": background is not None}
    return replace(result, parameters=result.parameters | used, notes=notes + result.notes)
