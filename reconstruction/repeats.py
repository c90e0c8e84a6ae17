"""Finds planes that are copies of one another. A camera's counts always differ by their noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..optics import InputError
from .frames import Stack


class Repeats:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._middle_rows: dict[int, bytes] = {}

    def note(self, plane: int, frame: Any) -> None:
        if isinstance(frame, np.ndarray) and frame.dtype.kind in "ui":
            self._middle_rows[plane] = frame[len(frame) // 2].tobytes()

    def notes(self, z_um: NDArray[np.float64]) -> tuple[str, ...]:
        """Raises if all the planes that were read are one picture."""
        firsts: dict[bytes, int] = {}
        copies = [
            (first, plane)
            for plane, row in sorted(self._middle_rows.items())
            if (first := firsts.setdefault(row, plane)) != plane
            and np.array_equal(self._stack[first], self._stack[plane])
        ]
        if copies and len(copies) == len(self._middle_rows) - 1:
            raise InputError(
                "Every plane is the very same picture, so there is no phase to find. Check that "
                "the camera gave a new frame at each z, and that no file was copied."
            )
        return tuple(
            f"Planes {first + 1} and {plane + 1} are the very same picture at different z, which "
            "spoils the phase. Take the stack again, or leave the copy out."
            for first, plane in copies
            if not np.isclose(abs(z_um[first]), abs(z_um[plane]))  # an absorber is alike at ±z
        )[:1]
