"""What every method does first: check the z list and the frames, and take out dark and flat."""

import math
import statistics
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..optics import InputError, uploaded

SMALLEST_SIDE = 8
LARGEST_FRAME_PIXELS = 16384**2
MOST_PLANES = 2048
# A lamp flickers by percents; a frame this much darker than the others saw no light.
_BLANK_LEVEL = 0.25
# Unless it shows a picture, as on Micro-Manager's demo camera, which dims with z.
_UNLIT_LEVEL = 0.05
_DEAD_FLAT_LEVEL = 0.02


class Stack(Protocol):
    """(plane, y, x) frames that can be read one plane at a time, such as a NumPy array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, plane: int, /) -> Any: ...


def checked_shape(stack: Stack) -> tuple[int, int, int]:
    shape = tuple(getattr(stack, "shape", ()))
    if len(shape) == 2:
        raise InputError("This is one plane, and phase needs at least 2 at different z.")
    if len(shape) != 3:
        raise InputError(
            f"The stack must be an array of shape (plane, y, x), not {shape or type(stack)}."
        )
    return (shape[0], *checked_frame_shape(shape[1:]))


def checked_frame_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    if len(shape) != 2 or min(shape) < SMALLEST_SIDE:
        raise InputError(
            f"Frames must have the shape (y, x), at least {SMALLEST_SIDE} pixels a side, not "
            f"{tuple(shape)}. If the planes are on the last axis, move them to the first."
        )
    if math.prod(shape) > LARGEST_FRAME_PIXELS:
        raise InputError(
            f"Frames of {tuple(shape)} are past the limit of 16384². Crop or bin them."
        )
    return int(shape[0]), int(shape[1])


def checked_z(z_um: ArrayLike, planes: int | None = None) -> NDArray[np.float64]:
    try:
        z = np.array(z_um, dtype=np.float64).ravel()
    except TypeError, ValueError:
        raise InputError(f"z must be a list of numbers in µm, not {z_um!r}.") from None
    if planes is not None and len(z) != planes:
        raise InputError(
            f"The stack has {planes} planes but there are {len(z)} z values. "
            "Give one z for each plane, in the planes' order."
        )
    if not np.isfinite(z).all():
        raise InputError("The z list holds NaN or infinity. Give each plane's z in µm.")
    if len(np.unique(z)) < 2:
        raise InputError("There is only one plane in z, and phase needs at least 2 at different z.")
    if len(z) > MOST_PLANES:
        raise InputError(f"{len(z)} planes are past the limit of {MOST_PLANES}. Use a subset.")
    return z


def middle(shape: Sequence[int], side: int) -> tuple[slice, ...]:
    """Indexes at most `side` pixels of each axis, around the centre."""
    starts = (max(0, (length - side) // 2) for length in shape)
    return tuple(slice(start, start + side) for start in starts)


def as_tensor(frame: Any) -> torch.Tensor:
    """The frame in its own number type, sharing memory where torch can."""
    if isinstance(frame, torch.Tensor):
        return frame
    array = np.asarray(frame)
    if array.dtype.kind not in "buif":
        raise InputError(f"Frames must hold intensities as real numbers, not {array.dtype}.")
    array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
    if array.flags.writeable:
        return torch.from_numpy(array)
    # We only read it, so torch's warning about read-only arrays does not apply.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


def load_plane(frame: Any, device: torch.device | str | None = None) -> torch.Tensor:
    """A float32 copy of the frame on `device`."""
    return uploaded(as_tensor(frame), device).to(torch.float32, copy=True)


class FrameCorrector:
    """(frame − dark) / flat. `dark` and `flat` are frames or stacks; `dark` may be one number."""

    def __init__(
        self,
        shape: tuple[int, int],
        dark: ArrayLike | None = None,
        flat: ArrayLike | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        self._shape = tuple(shape)
        self._device = device
        self._dark = None if dark is None else self._reference("dark", dark)
        self._gain = None if flat is None else self._flat_gain(self._reference("flat", flat))

    def __call__(self, frame: Any, plane: int = 0, out: torch.Tensor | None = None) -> torch.Tensor:
        raw = as_tensor(frame)
        if raw.shape != self._shape:
            raise InputError(
                f"Plane {plane + 1} is {tuple(raw.shape)} pixels where {self._shape} was "
                "expected. All frames must have one size."
            )
        if out is None:
            image = load_plane(raw, self._device)
        else:
            image = out.copy_(uploaded(raw, out.device))
        if self._dark is not None:
            image -= self._dark
        if self._gain is not None:
            image *= self._gain
        return image

    def _reference(self, name: str, frames: ArrayLike) -> torch.Tensor:
        array = np.asarray(frames, dtype=np.float32)
        if array.ndim == 3:
            array = array.mean(axis=0)
        if array.ndim and array.shape != self._shape:
            raise InputError(
                f"The {name} frame is {array.shape} pixels and the stack's frames are "
                f"{self._shape}. Take it with the same ROI and binning."
            )
        if not np.isfinite(array).all():
            raise InputError(f"The {name} frame holds NaN or infinity. Take it again.")
        return load_plane(array, self._device)

    def _flat_gain(self, flat: torch.Tensor) -> torch.Tensor:
        light = flat if self._dark is None else flat - self._dark
        if not (mean := float(light.mean())) > 0:
            raise InputError("The flat frame is no brighter than the dark. Take it with light on.")
        # A dead pixel would be amplified without bound; leave it as it is.
        return torch.where(light > _DEAD_FLAT_LEVEL * mean, mean / light, 1.0)


def shows_a_picture(image: NDArray[Any]) -> bool:
    """Noise differs as much between neighbours as across the frame; a picture does not."""
    pixels = image.astype(np.float32)
    across = np.abs(pixels - np.median(pixels)).mean()
    return bool(across > 1.5 * np.abs(np.diff(pixels, axis=0)).mean())


class BlankCheck:
    """Refuses frames with NaNs, without light, or without any picture in them."""

    def __init__(self, z_um: NDArray[np.float64]) -> None:
        self._z_um = z_um
        self._means: dict[int, float] = {}
        self._uniform: list[int] = []
        self._lines: dict[int, NDArray[Any]] = {}

    def note(self, plane: int, frame: Any, mean: float) -> None:
        """`frame` is the raw frame, and `mean` its mean after dark and flat."""
        if not math.isfinite(mean):
            raise InputError(
                f"{self._name(plane)} holds NaN or infinite pixels. Repair them, or leave that "
                "plane out."
            )
        if mean <= 0:
            raise self._blank(plane, "it holds no light above the dark level")
        self._means[plane] = mean
        pixels = frame if isinstance(frame, torch.Tensor) else np.asarray(frame)
        rows = pixels[len(pixels) // 8 :: len(pixels) // 4]  # only these leave a GPU
        rows = np.asarray(rows.cpu() if isinstance(rows, torch.Tensor) else rows)
        self._lines[plane] = rows.T.copy("K")
        if (rows == rows[0, 0]).all() and (pixels == pixels[0, 0]).all():
            self._uniform.append(plane)

    def merge(self, other: BlankCheck) -> None:
        self._means |= other._means
        self._lines |= other._lines
        self._uniform += other._uniform

    def finish(self) -> None:
        if len(self._uniform) == len(self._means):
            raise InputError(
                "Every frame is blank: all its pixels have one value. Check that the camera saw "
                "light and was not saturated."
            )
        usual = statistics.median(self._means.values())
        for plane, mean in self._means.items():
            if mean < _BLANK_LEVEL * usual and (
                mean < _UNLIT_LEVEL * usual or not shows_a_picture(self._lines[plane])
            ):
                raise self._blank(plane, f"it has {mean / usual:.0%} of the others' light")
        for plane in self._uniform:
            # A perfect image of a transparent object is uniform in focus, and only there.
            if abs(self._z_um[plane]) > 1e-6 or self._means[plane] > 1.5 * usual:
                raise self._blank(plane, "all its pixels have one value")

    def _name(self, plane: int) -> str:
        return f"Plane {plane + 1} (z = {self._z_um[plane]:g} µm)"

    def _blank(self, plane: int, why: str) -> InputError:
        return InputError(
            f"{self._name(plane)} is blank: {why}. Take it again, or leave it and its z out."
        )
