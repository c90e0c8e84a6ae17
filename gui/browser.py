"""`phasescope view`: contents in a napari window, captioned, and followed while they grow."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import QTimer

from ..optics import PhasescopeError
from ..reconstruction.measure import display_range
from .contents import Contents
from .panels.measure import MeasurePanel
from .style import LEGIBLE, dress_canvas, fill_small_screen, fit, is_phase, show_colour_bar
from .workspace import workspace_of

POLL_MS = 500


class Browser:
    """While the sliders stand on the newest frame, they move on with the run."""

    def __init__(self, viewer: Viewer, contents: Contents) -> None:
        self._viewer = viewer
        self._contents = contents
        self.layers: dict[str, Image] = {}
        self._blank: set[str] = set()
        self._caption: Any = viewer.canvas.overlays.text
        self._caption.update(LEGIBLE | {"position": "top_left"})
        self._add_new_layers()
        self._go_to(contents.first_place())
        self._level = self._steps()[:1]
        self._slid()
        dress_canvas(viewer)
        viewer.dims.events.current_step.connect(self._slid)

    def poll(self) -> None:
        contents = self._contents
        newest = contents.newest_place()
        following = newest is None or contents.steps(newest) == self._steps()
        try:
            if not contents.refresh():
                return
        except PhasescopeError as error:
            self._caption.text = str(error)
            return
        self._add_new_layers()
        for layer in self.layers.values():
            layer.refresh(extent=False)
        if following and (newest := contents.newest_place()):
            self._go_to(newest)
        self._slid()

    def _add_new_layers(self) -> None:
        if len(self._contents.pictures()) == len(self.layers):
            return
        for data, settings, _ in self._contents.layers():
            if (name := settings["name"]) not in self.layers:
                self.layers[name] = layer = Image(data, **settings)  # pyright: ignore[reportArgumentType]
                self._viewer.add_layer(layer)
                if tuple(layer.contrast_limits) == (0, 1):
                    self._blank.add(name)
                if is_phase(layer):
                    show_colour_bar(layer)
        fit(self._viewer)

    def _steps(self) -> tuple[int, ...]:
        count = len(self._contents.steps(self._contents.first_place()))
        return self._viewer.dims.current_step[-2 - count : -2]

    def _go_to(self, place: tuple[int, ...]) -> None:
        steps = self._contents.steps(place)
        self._viewer.dims.set_current_step(range(-2 - len(steps), -2), steps)

    def _slid(self) -> None:
        if not any(layer in self._viewer.layers for layer in self.layers.values()):
            self._caption.text = ""
            return
        steps = self._steps()
        self._caption.text = self._contents.caption(steps)
        if self._contents.axes.get("level", 1) > 1 and steps[:1] != self._level:
            self._level = steps[:1]
            self._blank.add("Frames")
        for name in list(self._blank):
            image = np.asarray(self.layers[name].data[steps])  # pyright: ignore[reportArgumentType, reportCallIssue]
            if image.any():
                self.layers[name].contrast_limits = display_range(image)
                self._blank.remove(name)


def browse(viewer: Viewer, contents: Contents) -> Browser:
    browser = Browser(viewer, contents)
    panel = MeasurePanel(workspace_of(viewer))
    fill_small_screen(panel.workspace.main)
    dock = viewer.window.add_dock_widget(panel, name="Measure", area="right")
    dock.setVisible(any(map(is_phase, viewer.layers)))
    viewer.layers.events.inserted.connect(
        lambda event: dock.show() if is_phase(event.value) else None
    )
    timer = QTimer(panel)
    timer.timeout.connect(lambda: browser.poll())  # the lambda keeps the browser alive
    timer.start(POLL_MS)
    return browser
