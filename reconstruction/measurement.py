"""A stack with all that is known about it: what every method is given."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..optics import CPU, InputError, Optics
from .frames import BlankCheck, FrameCorrector, Stack, checked_shape
from .repeats import Repeats

# Dividing by the empty field is damped where it is darker than this share of its mean.
_DARK_BACKGROUND = 0.02


class Measurement:
    """`measurement[i]` is plane i less dark, flat and background; planes are read on demand.

    `device` is None unless the user named one. The planes are then on the CPU.
    """

    def __init__(
        self,
        stack: Stack,
        z_um: NDArray[np.float64],
        optics: Optics,
        *,
        dark: ArrayLike | None = None,
        flat: ArrayLike | None = None,
        background: Stack | None = None,
        periodic: bool = False,
        device: torch.device | None = None,
    ) -> None:
        self.raw = stack
        self.shape = checked_shape(stack)
        self.z_um = z_um
        self.optics = optics
        self.periodic = periodic
        self.device = device
        self.repeats = Repeats(stack)
        self._background = None if background is None else _per_plane(background, self.shape)
        self._correct = FrameCorrector(self.shape[1:], dark, flat, device or CPU)

    def __getitem__(self, plane: int) -> torch.Tensor:
        return self.corrected(self.raw[plane], plane)

    def corrected(self, raw: Any, plane: int) -> torch.Tensor:
        frame = self._correct(raw, plane)
        self.repeats.note(plane, raw)
        if self._background is None:
            return frame
        empty = self._correct(self._background[plane], plane)
        if not (level := float(empty.mean())) > 0:
            raise InputError(
                f"Plane {plane + 1} of the background is blank or holds NaN. Take the background "
                "again, of an empty field with the light on."
            )
        return frame.mul_(level / empty.clamp(min=_DARK_BACKGROUND * level))

    def checked(self) -> Iterator[tuple[Any, torch.Tensor]]:
        """Each plane in order, raw and corrected to a mean of 1. Raises on blank planes and NaN."""
        check = BlankCheck(self.z_um)
        for plane in range(self.shape[0]):
            frame = self.corrected(raw := self.raw[plane], plane)
            check.note(plane, raw, mean := float(frame.mean()))
            yield raw, frame.div_(mean)
        check.finish()


def _per_plane(background: Stack, shape: tuple[int, int, int]) -> Stack:
    given = tuple(background.shape)
    if given == shape:
        return background
    if given in (shape[1:], (1, *shape[1:])):
        return np.broadcast_to(background[0] if len(given) == 3 else np.asarray(background), shape)
    raise InputError(
        f"The background has the shape {given} and the stack {shape}. Take the background with "
        "the same z list, ROI and binning, or give a single frame."
    )
