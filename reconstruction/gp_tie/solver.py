"""The solver that users hold: set up once for a geometry, then applied to many stacks."""

import torch
from numpy.typing import ArrayLike

from ...optics import Optics, PhaseResult, Progress
from ..frames import Stack, checked_shape, checked_z
from .prepared import Prepared
from .stream import Stream


class GPTIE:
    """GP-TIE for frames of `shape` (y, x) at the defocus distances `z_um`, in any order.

    `periodic` treats the frames as tiles of an endless sample, which suits simulations: it
    turns the handling of borders off. The default `device` is the CPU, which solves dozens of
    stacks in the second that a GPU takes to start.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        z_um: ArrayLike,
        optics: Optics,
        *,
        periodic: bool = False,
        dark: ArrayLike | None = None,
        flat: ArrayLike | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        self._prepared = Prepared(shape, z_um, optics, periodic, dark, flat, device)

    def stream(self) -> Stream:
        """A solve that takes its frames as they arrive."""
        return Stream(self._prepared)

    def __call__(self, stack: Stack, progress: Progress | None = None) -> PhaseResult:
        prepared, progress = self._prepared, progress or Progress()
        planes = checked_shape(stack)[0]
        if planes != len(prepared.z_um):
            checked_z(prepared.z_um, planes)
        stream, left = self.stream(), set(range(planes))
        for up, down in prepared.pairs:
            progress.update(1 - len(left) / planes, "GP-TIE")
            stream.add_mirrored(up, stack[up], down, stack[down])
            left -= {up, down}
        for done, plane in enumerate(sorted(left), start=planes - len(left)):
            progress.update(done / planes, "GP-TIE")
            stream.add(plane, stack[plane])
        return stream.finish()
