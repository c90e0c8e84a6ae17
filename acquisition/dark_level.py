"""What the camera reads without light. Left in, it would count as light and shrink the phase."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .engine import Engine, shot

_FRAMES = 2
_UNKNOWN = (
    "The camera's dark level is unknown, so the phase is too small by its share of the signal. "
    "State offset_counts under [camera] in the bench file."
)


@dataclass(frozen=True)
class DarkLevel:
    """`frames` were measured or, with `stated`, hold the bench file's offset. There may be none."""

    frames: tuple[NDArray[np.uint16], ...]
    stated: bool = False
    notes: tuple[str, ...] = ()

    @property
    def mean(self) -> NDArray[np.float32] | None:
        return np.array(self.frames, np.float32).mean(axis=0) if self.frames else None


def measure_dark_level(engine: Engine) -> DarkLevel:
    """Ends with the light on."""
    bench, notes = engine.bench, ()
    camera = bench.require_camera("Taking dark frames")
    darks = tuple(
        engine.take(shot(dark=True)).image for _ in range(_FRAMES if bench.shutter else 0)
    )
    lit = engine.take(shot()).image
    if darks and darks[0].mean() > 0.95 * lit.mean() and _shows_a_picture(darks[0]):
        darks, notes = (), ("Closing the shutter does not darken the camera.",)
    if darks:
        return DarkLevel(darks)
    if (offset := camera.config.offset_counts) is None:
        return DarkLevel((), notes=(*notes, _UNKNOWN))
    return DarkLevel((np.full(camera.shape, round(offset), np.uint16),), True, notes)


def _shows_a_picture(image: NDArray[np.uint16]) -> bool:
    """Noise differs as much between neighbours as across the frame; a picture does not."""
    pixels = image.astype(np.float32)
    across = np.abs(pixels - np.median(pixels)).mean()
    return bool(across > 1.5 * np.abs(np.diff(pixels, axis=0)).mean())
