"""GP-TIE on a z-stack's frames as they arrive."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...devices import Camera
from ...optics import Optics, PhaseResult, PhasescopeError
from ...reconstruction import GPTIE
from ...reconstruction.frames import Stack
from ...reconstruction.gp_tie.stream import Stream
from ...reconstruction.measurement import Measurement

# A plane's error in z, as a share of its z, becomes about the same share of error in the phase.
Z_TOLERANCE = 0.01
_CLIPPED_SHARE = 0.002


@dataclass(frozen=True)
class Plane:
    """`z_um` is the defocus as read back."""

    timepoint: int
    index: int
    image: NDArray[np.uint16]
    z_um: float
    settings: dict[str, float]


class PhaseAsItArrives:
    """Feed it every plane of a time point; the last one returns the phase.

    `stored(timepoint, index)` reads a frame back, for when the stage missed its planned z.
    """

    def __init__(
        self,
        camera: Camera,
        z_um: tuple[float, ...],
        optics: Optics,
        dark: NDArray[np.float32] | None,
        background: Stack | None,
        stored: Callable[[int, int], NDArray[np.uint16]],
    ) -> None:
        self._empty_field = None
        if background is not None:
            self._empty_field = Measurement(
                background, np.array(z_um), optics, dark=dark, background=background
            )
            dark = None  # it goes before the division
        self._solver_for = lambda z: GPTIE(camera.shape, z, optics, dark=dark)
        self._solver = self._solver_for(z_um)
        self._planned = np.array(z_um)
        distance = np.abs(self._planned)
        self._allowed = Z_TOLERANCE * np.maximum(distance, distance[distance > 0].min())
        self._camera = camera
        self._stored = stored
        self._begin()

    def add(self, plane: Plane) -> PhaseResult | None:
        """Raises at the last plane if the frames give no phase."""
        self._reached[plane.index] = plane.z_um
        self._clipped = max(self._clipped, self._camera.clipped_share(plane.image))
        try:
            self._feed(self._stream, plane.index, plane.image)
        except PhasescopeError as error:
            self._error = self._error or error
        if len(self._reached) < len(self._planned):
            return None
        try:
            return self._finish(plane.timepoint)
        finally:
            self._begin()

    def _feed(self, stream: Stream, index: int, image: NDArray[np.uint16]) -> None:
        empty_field = self._empty_field
        stream.add(index, image if empty_field is None else empty_field.corrected(image, index))

    def _begin(self) -> None:
        self._stream = self._solver.stream()
        self._reached: dict[int, float] = {}
        self._clipped = 0.0
        self._error: PhasescopeError | None = None

    def _finish(self, timepoint: int) -> PhaseResult:
        if self._error is not None:
            raise self._error
        stream, notes = self._stream, []
        reached = np.array([z for _, z in sorted(self._reached.items())])
        missed = np.abs(reached - self._planned)
        if (missed > self._allowed).any():
            stream = self._solver_for(reached).stream()
            for index in range(len(reached)):
                self._feed(stream, index, self._stored(timepoint, index))
            notes.append(
                f"The stage missed its plan by up to {missed.max():.2g} µm, so the phase was "
                "solved with the z read back."
            )
        if self._clipped > _CLIPPED_SHARE:
            notes.append(
                f"{self._clipped:.1%} of a frame is saturated, and the phase is wrong there. "
                "Shorten the exposure."
            )
        result = stream.finish()
        used = result.parameters | {"background": self._empty_field is not None}
        return replace(result, parameters=used, notes=tuple(notes))
