"""The SLM demo, whose saved result holds neither its frame nor the phase that was shown."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...reconstruction.measure import display_range
from ..style import PHASE_LOOK
from .base import Picture
from .files import ResultContents


class ComparedContents(ResultContents):
    """The frame, the phase and the known phase, at one height and with one scale of colours."""

    def __init__(self, path: Path, frame: NDArray, truth: NDArray) -> None:
        super().__init__(path)
        self._frame, self._truth = frame, truth.astype(np.float32)

    def pictures(self) -> list[Picture]:
        phase, frame, truth = super().pictures()[-1], self._frame, self._truth
        look = PHASE_LOOK | {"contrast_limits": display_range(truth)}
        frame_pixel_um = (phase.pixel_um or 1.0) * len(truth) / len(frame)
        return [
            Picture("Frame", frame.shape, frame.dtype, frame_pixel_um, lambda _: frame),
            replace(phase, look=look),
            Picture("Known phase", truth.shape, truth.dtype, phase.pixel_um, lambda _: truth, look),
        ]

    def describe(self, *place: int) -> list[str]:
        return ["the frame, its phase, and the known phase", *super().describe(*place)]
