"""The two images of the bench application: the camera's frame, and phase beside it.

Adding a layer stalls napari for longer than a frame lasts, so the two layers are made once
and then only refilled.
"""

from string import ascii_lowercase, digits
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image
from numpy.typing import NDArray

from ..optics import PhaseResult
from ..reconstruction.measure import display_range
from .style import LEGIBLE, PHASE_LOOK, beside, dress_canvas, fit, is_phase, show_colour_bar

# Contrast is left alone until it is off by this share of its range.
CONTRAST_TOLERANCE = 0.2


class Pane:
    def __init__(self, viewer: Viewer, name: str, dtype: type, **look: Any) -> None:
        self._viewer = viewer
        self._name = name
        self._dtype = dtype
        self._look = look
        self._layer: Image | None = None
        self._our_contrast: tuple[float, ...] | None = None

    @property
    def layer(self) -> Any:
        """Made again if the user has deleted it."""
        if not self.exists:
            # Opaque, since blending is a tenth of a repaint without a graphics card.
            look = {"units": ("µm", "µm"), "blending": "opaque", **self._look}
            self._layer = layer = Image(np.zeros((2, 2), self._dtype), name=self._name, **look)
            self._viewer.add_layer(layer)
            self._our_contrast = None
            if is_phase(layer):
                show_colour_bar(layer)
        return self._layer

    @property
    def size_um(self) -> tuple[float, float]:
        height, width = np.multiply(self.layer.data.shape, self.layer.scale)
        return float(height), float(width)

    @property
    def exists(self) -> bool:
        return self._layer is not None and self._layer in self._viewer.layers

    def holds(self, layer: object) -> bool:
        return layer is self._layer

    def fill(self, image: NDArray, pixel_um: float) -> bool:
        """Returns whether the image's extent has changed."""
        layer = self.layer
        held: Any = layer.data
        if (held.shape, held.dtype, layer.scale[0]) == (image.shape, image.dtype, pixel_um):
            np.copyto(held, image)
            layer.refresh(thumbnail=False, highlight=False, extent=False)
            return False
        layer.data = np.array(image)
        if layer.scale[0] != pixel_um:
            layer.scale = (pixel_um, pixel_um)
        return True

    def follow_contrast(self, low: float, high: float) -> None:
        """Steadily, and not at all once the user has set the contrast."""
        now = tuple(self.layer.contrast_limits)
        if self._our_contrast is not None:
            tolerance = CONTRAST_TOLERANCE * (high - low)
            if now != self._our_contrast or np.allclose(now, (low, high), 0, tolerance):
                return
        self.layer.contrast_limits = (low, high)
        self._our_contrast = tuple(self.layer.contrast_limits)

    def forget_contrast(self) -> None:
        self._our_contrast = None

    def reset_contrast(self) -> None:
        self.forget_contrast()
        self.follow_contrast(*display_range(np.asarray(self.layer.data)))


class Screen:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.frame = Pane(viewer, "Camera", np.uint16)
        self.phase = Pane(
            viewer, "Phase (rad)", np.float32, metadata={"wavelength_um": None}, **PHASE_LOOK
        )
        self.result: PhaseResult | None = None

    def come_forward(self, simulated: bool = False) -> None:
        """Hides the images that the user has opened, which would cover ours."""
        self.phase.layer.metadata["simulated"] = simulated
        ours = (self.frame.layer, self.phase.layer)
        for layer in self.viewer.layers:
            if isinstance(layer, Image) and layer.visible != (layer in ours):
                layer.visible = layer in ours
                self._arrange()
        if not self.viewer.canvas.overlays.scale_bar.visible:
            dress_canvas(self.viewer)

    def warm_up(self) -> None:
        """Draws everything once, since the first drawing of each shader and letter is slow."""
        ramp = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
        self.show_frame(np.zeros(ramp.shape, np.uint16), 25.0)
        self.show_phase(PhaseResult(ramp, ramp, 25.0, 1.0, ""), f"{ascii_lowercase}-LMS")
        caption: Any = self.viewer.canvas.overlays.text
        caption.update(LEGIBLE | {"text": f"{digits}.-+e µnm"})
        self.viewer.screenshot(canvas_only=True, flash=False)
        caption.update({"text": "", "visible": False})
        self.clear()

    def clear(self) -> None:
        if self.frame.exists:
            self.clear_phase()
            self.show_frame(np.zeros_like(self.frame.layer.data), self.frame.layer.scale[0])
            self.frame.forget_contrast()

    def step_back(self) -> None:
        """Leaves the canvas to the images that the user has opened."""
        for layer in self.viewer.layers:
            if self.holds(layer) and layer.visible:
                layer.visible = False
        fit(self.viewer)

    def holds(self, layer: object) -> bool:
        return self.frame.holds(layer) or self.phase.holds(layer)

    def show_frame(self, image: NDArray, pixel_um: float) -> None:
        if self.frame.fill(image, pixel_um):
            if self.result is None:
                self._blank_phase()
            self._arrange()

    def show_phase(
        self, result: PhaseResult, label: str, contrast: tuple[float, float] | None = None
    ) -> None:
        self.result = result
        self.phase.layer.name = f"Phase (rad), {label}"
        self.phase.layer.metadata.update(wavelength_um=result.wavelength_um, method=result.method)
        if self.phase.fill(result.phase, result.pixel_um):
            self._arrange()
        if contrast is None:
            self.phase.reset_contrast()
        else:
            self.phase.follow_contrast(*contrast)

    def clear_phase(self) -> None:
        """So that the phase of an earlier field is never taken for this one's."""
        self.result = None
        self.phase.forget_contrast()
        self.phase.layer.name = "Phase (rad)"
        self.phase.layer.metadata.update(wavelength_um=None, method=None)
        if self._blank_phase():
            self._arrange()

    def _blank_phase(self) -> bool:
        """It keeps the frame's size, so that nothing jumps when phase comes."""
        frame = self.frame.layer
        return self.phase.fill(np.full(frame.data.shape, np.nan, np.float32), frame.scale[0])

    def _arrange(self) -> None:
        self.phase.layer.translate = beside(self.frame.size_um, self.phase.size_um[0])
        fit(self.viewer)
