"""Autofocus that works on transparent samples, and stays put when it cannot tell."""

from dataclasses import dataclass

import numpy as np

from ..devices import Bench
from ..optics import InputError, Progress
from ..reconstruction.focus import find_focus
from ..reconstruction.frames import middle
from .engine import Engine, shot

DEFAULT_RANGE_UM = 60.0
_COARSE_STEP_DEPTHS = 2.0
_MOST_COARSE_PLANES = 61
_FINE_DEPTHS = (-6, -3, -1.5, -0.5, 0.5, 1.5, 3, 6)
_LARGEST_SIDE = 512


@dataclass(frozen=True)
class FocusOutcome:
    """`z_um` is where the stage now is."""

    found: bool
    z_um: float
    moved_um: float


def autofocus(
    bench: Bench, *, range_um: float = DEFAULT_RANGE_UM, progress: Progress | None = None
) -> FocusOutcome:
    """Look for focus within `range_um` of defocus on either side, and within the z limits."""
    if not range_um > 0:
        raise InputError(f"The autofocus range must be a positive distance, not {range_um:g} µm.")
    stage = bench.require_stage("Autofocus")
    start_um = stage.read_z_um()
    with Engine(bench, progress) as engine:
        focus_um = search_focus(engine, start_um, range_um, engine.progress)
        if focus_um is not None:
            engine.home_z_um = focus_um
    return FocusOutcome(focus_um is not None, stage.z_um, stage.z_um - start_um)


def search_focus(
    engine: Engine, around_um: float, range_um: float, progress: Progress
) -> float | None:
    """The stage position of best focus: from a wide scan, confirmed by a close one."""
    depth_um = engine.bench.optics.depth_of_field_um
    planes = np.clip(round(2 * range_um / (_COARSE_STEP_DEPTHS * depth_um)), 9, _MOST_COARSE_PLANES)
    wide = np.linspace(-range_um, range_um, int(planes))
    rough_um = _scan(engine, around_um, wide, progress.part(0, 0.75))
    if rough_um is None:
        return None
    close = np.array(_FINE_DEPTHS) * max(depth_um, (wide[1] - wide[0]) / 4)
    return _scan(engine, rough_um, close, progress.part(0.75, 1))


def _scan(
    engine: Engine, around_um: float, defocus_um: np.ndarray, progress: Progress
) -> float | None:
    bench = engine.bench
    stage, scale = bench.require_stage("Autofocus"), bench.defocus_per_stage_um
    lowest = stage.min_um + stage.backlash_um + stage.step_um
    positions = np.unique(
        np.clip(around_um + defocus_um / scale, lowest, stage.max_um - stage.step_um)
    )
    frames, reached = [], []
    for frame in engine.run([shot(z_um=float(z)) for z in positions]):
        progress.update(len(frames) / len(positions), "Looking for focus")
        frames.append(frame.image[middle(frame.image.shape, _LARGEST_SIDE)].copy())
        reached.append((frame.settings["z_um"] - around_um) * scale)
    if len(set(reached)) < 2:
        return None
    try:
        focus_um = find_focus(np.stack(frames), reached, bench.optics).z_um
    except InputError:  # blank frames: the lamp is off, or the camera saturated
        return None
    if focus_um is None:
        return None
    return float(np.clip(around_um + focus_um / scale, positions[0], positions[-1]))
