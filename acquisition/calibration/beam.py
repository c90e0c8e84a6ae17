"""The unmodulated beam, and frames of patterns taken against it."""

import numpy as np
from numpy.typing import NDArray

from ...optics import BeamProfile, CameraResponse, Settling
from .exposure import find_bright_light
from .plots import Picture, Plot
from .probe import Image, Pattern, Probe

_NODES = 25
_SHORTEST_WAIT_MS = 100.0


class BrightView:
    """Frames of patterns in bright light, in units of the blank frame's mean.

    What is fixed on the camera and finer than the beam's profile, such as dust, is divided out.
    """

    def __init__(self, probe: Probe, plain: CameraResponse, settling: Settling) -> None:
        self._probe, self._plain = probe, plain
        self._wait_ms = max(2 * settling.wait_ms, _SHORTEST_WAIT_MS)
        probe.blank_slm(self._wait_ms)
        self._light = find_bright_light(probe, plain.offset, share=0.08, within_ms=50.0)
        first = probe.settled(self._light, np.zeros((1, 1), np.uint8), self._wait_ms)
        blank = plain.photons(np.mean([first, *probe.frames(self._light, 5)], axis=0))
        self._level = float(blank.mean())
        self._blank = blank / self._level
        self.beam = _fit_beam(self._blank)
        self.flat: Image = self.beam.image(blank.shape).numpy()
        self._dust = (self._blank + 0.01).clip(0.005) / (self.flat + 0.01)

    def see(self, pattern: Pattern) -> Image:
        frame = self._probe.settled(self._light, pattern, self._wait_ms)
        return self._plain.photons(frame) / (self._level * self._dust)

    def plot(self) -> Plot:
        limits = (0.0, float(np.percentile(self._blank, 99.9)))
        panels = [Picture("blank SLM", self._blank, limits), Picture("profile", self.flat, limits)]
        return Plot("beam", "The beam over its mean", panels)


def _fit_beam(image: Image) -> BeamProfile:
    """By least squares, which for straight lines between the nodes is separable."""
    down, across = (np.linalg.pinv(_interpolation(pixels)) for pixels in image.shape)
    return BeamProfile(nodes=(down @ image @ across.T).clip(0).round(4).tolist())


def _interpolation(pixels: int) -> NDArray[np.float64]:
    nodes = min(_NODES, pixels // 8 + 2)
    return (1 - np.abs(np.linspace(0, nodes - 1, pixels)[:, None] - np.arange(nodes))).clip(0)
