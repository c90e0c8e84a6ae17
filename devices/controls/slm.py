"""The spatial light modulator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymmcore_plus import DeviceType

from ...optics import InputError
from ..config.sections import SlmSection
from .control import Control


class Slm(Control[SlmSection]):
    """Showing returns once the pattern is displayed. The liquid crystal has yet to settle."""

    DEVICE_TYPE = DeviceType.SLM
    CONNECTING_S = 40.0

    shape = (0, 0)
    _shown: NDArray[np.uint8] | None = None

    def show(self, pattern: NDArray) -> None:
        greys = _as_greys(pattern)
        if greys.shape != self.shape:
            raise InputError(f"The SLM has {self.shape} pixels, and the pattern {greys.shape}.")
        self._show(greys.copy())

    def show_centred(self, pattern: NDArray, background: int = 0) -> None:
        greys = _as_greys(pattern)
        (height, width), (rows, columns) = self.shape, greys.shape
        if rows > height or columns > width:
            raise InputError(
                f"A pattern of {greys.shape} pixels does not fit the SLM's {self.shape}."
            )
        panel = self._flat(background)
        top, left = (height - rows) // 2, (width - columns) // 2
        panel[top : top + rows, left : left + columns] = greys
        self._show(panel)

    def fill(self, grey: int) -> None:
        self._show(self._flat(grey))

    def read_settings(self) -> dict[str, Any]:
        return {"shape": list(self.shape)}

    def _flat(self, grey: int) -> NDArray[np.uint8]:
        return np.full(self.shape, _as_greys(np.array([[grey]]))[0, 0], np.uint8)

    def _show(self, panel: NDArray[np.uint8]) -> None:
        self.link.call("show a pattern", lambda: self._display(panel))

    def _prepare(self) -> None:
        self.shape = (self._core.getSLMHeight(self._label), self._core.getSLMWidth(self._label))
        if self.config.shape not in (None, self.shape):
            raise RuntimeError(
                f"it has {list(self.shape)} pixels, and the bench file's shape is "
                f"{list(self.config.shape or ())}. Run the panel at its native resolution"
            )
        self._display(self._flat(0) if self._shown is None else self._shown)

    def _display(self, panel: NDArray[np.uint8]) -> None:
        self._core.setSLMImage(self._label, panel)
        self._core.displaySLMImage(self._label)
        self._wait_until_idle()
        self._shown = panel


def _as_greys(pattern: NDArray) -> NDArray[np.uint8]:
    """pymmcore-plus would cast silently, and show 300.7 as 44."""
    pattern = np.asarray(pattern)
    if pattern.ndim != 2:
        raise InputError(f"A pattern is a grey image, (y, x), and this has shape {pattern.shape}.")
    if pattern.dtype != np.uint8 and not np.isin(pattern, np.arange(256)).all():
        raise InputError("A pattern's grey levels must be whole numbers from 0 to 255.")
    return pattern.astype(np.uint8, copy=False)
