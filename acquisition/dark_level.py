"""What the camera reads without light. Left in, it would count as light and shrink the phase."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..devices import Camera, DeviceError, DeviceTimeout
from ..reconstruction.frames import shows_a_picture
from .engine import Engine, shot

_FRAMES = 2
_SHORT_EXPOSURE = 1 / 8
_UNKNOWN = (
    "The camera's dark level is unknown, so the phase is too small by its share of the signal. "
    "State offset_counts under [camera] in the bench file."
)


@dataclass(frozen=True)
class DarkLevel:
    """`frames` were measured or, with `stated`, hold one number. There may be none.

    `lit` is a frame taken just afterwards, with the light on.
    """

    lit: NDArray[np.uint16]
    frames: tuple[NDArray[np.uint16], ...]
    stated: bool = False
    notes: tuple[str, ...] = ()

    @property
    def mean(self) -> NDArray[np.float32] | None:
        return np.array(self.frames, np.float32).mean(axis=0) if self.frames else None

    @property
    def no_light(self) -> bool:
        if not self.frames:
            return False
        return bool(self.lit.mean() - self.frames[0].mean() <= 0.25 * self.frames[0].std())


def measure_dark_level(engine: Engine) -> DarkLevel:
    """Behind the shutter; else as the bench file states; else from two exposures. Ends lit."""
    bench = engine.bench
    camera = bench.require_camera("Taking dark frames")
    darks = tuple(
        engine.take(shot(dark=True)).image for _ in range(_FRAMES if bench.shutter else 0)
    )
    lit = engine.take(shot()).image
    if darks and darks[0].mean() <= 0.95 * lit.mean():
        return DarkLevel(lit, darks)
    extrapolated = _level_at_no_exposure(camera, float(lit.mean()))
    if darks and extrapolated is None and not shows_a_picture(darks[0]):
        return DarkLevel(lit, darks)  # the shutter works, and there is little light to shut out
    notes = ("Closing the shutter does not darken the camera.",) if darks else ()
    offset = extrapolated if camera.config.offset_counts is None else camera.config.offset_counts
    if offset is None:
        return DarkLevel(lit, (), notes=(*notes, _UNKNOWN))
    return DarkLevel(lit, (np.full(camera.shape, round(offset), np.uint16),), True, notes)


def _level_at_no_exposure(camera: Camera, lit_counts: float) -> float | None:
    """None if the camera has no shorter exposure, or if that is hardly darker."""
    exposure_ms = camera.exposure_ms
    try:
        share = camera.set_exposure_ms(_SHORT_EXPOSURE * exposure_ms) / exposure_ms
        short_counts = float(camera.snap().mean())
    except DeviceTimeout:
        raise
    except DeviceError:
        return None
    finally:
        camera.set_exposure_ms(exposure_ms)
    if share > 0.5 or short_counts >= 0.9 * lit_counts:
        return None
    return max((short_counts - share * lit_counts) / (1 - share), 0.0)
