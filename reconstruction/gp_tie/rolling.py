"""GP-TIE on a stack whose frames are replaced one by one, as in live view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...optics import PhaseResult
from .solver import GPTIE
from .stream import Stream


class Rolling:
    """Transforms only the frames that are not the very objects of the last call."""

    def __init__(self, solver: GPTIE) -> None:
        self._solver = solver
        self._planes: dict[int, tuple[Any, Stream]] = {}
        self._absorption: NDArray[np.float32] | None = None

    def __call__(self, frames: Sequence[Any]) -> PhaseResult:
        whole = self._solver.stream()
        for plane, frame in enumerate(frames):
            if plane not in self._planes or self._planes[plane][0] is not frame:
                part = self._solver.stream()
                part.add(plane, frame)
                self._planes[plane] = frame, part
                if part.shapes_focus:
                    self._absorption = None
            whole.merge(self._planes[plane][1])
        result = whole.finish(self._absorption)
        self._absorption = result.absorption
        return result
