"""What is refused before a z-stack moves the stage or touches the disk."""

import math
from pathlib import Path

from ...devices import Camera, Stage
from ...optics import InputError
from ...reconstruction.frames import checked_frame_shape
from ...storage import Run, is_run, refuse_existing, require_room, require_writable
from ..dark_level import DarkLevel
from .plan import StackPlan

_MOST_CLIPPED_SHARE = 0.05
_ONE_FILE_ENDINGS = (".tif", ".tiff", ".npy", ".png")


def check_travel(stage: Stage, positions_um: list[float]) -> None:
    stage.check_range(positions_um)
    if (span_um := max(positions_um) - min(positions_um)) < 0.999 * stage.step_um:
        raise InputError(
            f"The planes span {span_um:.3g} µm, which is less than the stage's step of "
            f"{stage.step_um:g} µm. Spread them further, or mend step_um in the bench file."
        )


def check_output(
    path: Path, overwrite: bool, plan: StackPlan, shape: tuple[int, int], simulated: bool
) -> None:
    if path.suffix.lower() in _ONE_FILE_ENDINGS:
        raise InputError(
            f"A run is a folder, so name it {path.stem}.ome.zarr. `phasescope reconstruct` then "
            "saves its phase as .tif or .npy."
        )
    refuse_existing(path, overwrite)
    if plan.background is not None and path.resolve() == Path(plan.background).resolve():
        raise InputError(f"{path} is this stack's background. Choose another name.")
    if simulated and is_run(path) and not Run(path).header.simulated:
        raise InputError(
            f"{path} was taken on a real bench, and a simulated run never replaces one. "
            "Name your bench file with --bench, or choose another name."
        )
    require_writable(path)
    # Each time point has its uint16 frames, and a float32 phase and absorption.
    stacks = plan.timepoints + (plan.background is not None)
    needed = stacks * (2 * len(plan.z_um) + 2 * 4) * math.prod(checked_frame_shape(shape))
    require_room(path, needed, "Choose another disk, fewer time points or a smaller ROI.")


def check_light(dark: DarkLevel, camera: Camera) -> None:
    if (clipped := camera.clipped_share(dark.lit)) > _MOST_CLIPPED_SHARE:
        raise InputError(
            f"{clipped:.0%} of the frame is saturated, so its phase would be wrong. Shorten the "
            "exposure or use a darker filter."
        )
    if dark.no_light:
        raise InputError(
            "The frames are blank: the camera sees no more with the light on than in the dark. "
            "Check the lamp, the port that it is sent to, the ND filter and the exposure."
        )
