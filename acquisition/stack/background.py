"""The same planes of an empty field, by which a stack is freed of dust and of the optics' phase."""

from pathlib import Path

import numpy as np

from ...devices import Bench
from ...optics import InputError, PhaseResult
from ...storage import LazyArray, Run

# An empty field's phase spans a few hundredths of a radian, and a thin cell's several tenths.
_EMPTY_WITHIN_RAD = 0.25


def open_background(path: str | Path, bench: Bench, z_um: tuple[float, ...]) -> LazyArray:
    """The run's first stack, if it was taken as this one will be."""
    run, camera = Run(path), bench.require_camera("A z-stack")
    header = run.header
    if header.kind != "stack" or not run.present[0].all():
        raise InputError(f"The background {path} is not a whole z-stack. Take it again.")
    differences = {
        "planes": header.z_um != z_um,
        "optics or binning": header.optics != bench.optics,
        "ROI": header.bench.get("camera", {}).get("roi") != list(camera.roi),
        "bench": header.simulated != bench.simulated,
    }
    if changed := [name for name, differs in differences.items() if differs]:
        raise InputError(
            f"The background {path} does not fit this stack: the {' and the '.join(changed)} "
            "changed. Take it again with the present settings."
        )
    shape = (len(z_um), *header.frame_shape)
    return LazyArray(shape, header.dtype, lambda plane: run.frame(0, 0, plane))


def why_not_empty(background: PhaseResult) -> str | None:
    """What a background holds is taken out of every stack, so a cell in it would be a hole."""
    span_rad = float(np.ptp(np.percentile(background.phase[::2, ::2], (0.5, 99.5))))
    if span_rad <= _EMPTY_WITHIN_RAD:
        return None
    return f"Its phase spans {span_rad:.2g} rad, which is much for an empty field."
