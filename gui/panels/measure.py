"""A profile along a line and a read-out of regions, on the phase in view, and their export."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Shapes
from qtpy.QtCore import QTimer
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QFileDialog, QPushButton

from ...optics import PhaseResult
from ...reconstruction.measure import (
    LineProfile,
    RegionReadout,
    line_profile,
    measure_region,
    region_inside,
    write_measurements,
)
from ...storage import save_result
from ..controls import Message, button, row
from ..jobs import Job
from ..places import unused_path
from ..plots import Plot
from ..workspace import Workspace
from .panel import Panel

Measurement = LineProfile | RegionReadout

UPDATE_MS = 300
NUMBERS = {"color": "white", "size": 10, "anchor": "upper_left"}
ADVICE = "Choose a tool, then drag on the phase. A region is measured above the ring around it."


class MeasurePanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.measurements: list[Measurement] = []
        self._shapes: Shapes | None = None
        self._measured: object = None
        self._measuring = Job(workspace.gui, "Measuring")
        self.job = workspace.new_job("The export")
        self.line = button("Line", lambda: self._draw(self.line), "Drag along a profile")
        self.box = button("Box", lambda: self._draw(self.box), "Drag around an object")
        self.outline = button("Outline", lambda: self._draw(self.outline), "Draw around an object")
        self._modes = {
            self.line: "add_line",
            self.box: "add_rectangle",
            self.outline: "add_polygon_lasso",
        }
        self.clear = button("Clear", self._clear)
        self.plot = Plot("distance (µm)", "phase (rad)")
        self.readout = Message(ADVICE)
        self.export_table = button("Export numbers…", self._export_table)
        self.export_phase = button("Export phase…", self._export_phase)

        self.add_actions(row(self.line, self.box, self.outline, self.clear), self.line)
        for part in (self.plot, self.readout, row(self.export_table, self.export_phase), self.job):
            self.form.addRow(part)
        for tool in self._modes:
            tool.setCheckable(True)
            tool.setProperty("main", False)
            self.gate(tool, self._why_no_phase)
        self.gate(self.export_phase, self._why_no_phase, self.job.why_busy)
        self.gate(self.export_table, self._why_no_numbers, self.job.why_busy)
        timer = QTimer(self)
        timer.timeout.connect(self._measure)
        timer.start(UPDATE_MS)

    def _phase_layer(self) -> Image | None:
        layers = self.workspace.viewer.layers
        for layer in [*layers.selection, *reversed(layers)]:
            if isinstance(layer, Image) and layer.visible and layer.metadata.get("wavelength_um"):
                return layer
        return None

    def _why_no_phase(self) -> str | None:
        return None if self._phase_layer() else "There is no phase in view yet."

    def _why_no_numbers(self) -> str | None:
        return None if self.measurements else "Draw a line or a region first."

    def _result(self, layer: Image) -> PhaseResult:
        screen = self.workspace.screen
        if screen.holds(layer) and screen.result:
            return screen.result
        point = self.workspace.viewer.dims.point
        index = np.round(layer.world_to_data(point)[:-2]).astype(int)
        data: Any = layer.data
        phase = np.asarray(
            data[tuple(np.clip(index, 0, np.subtract(data.shape[:-2], 1)).astype(int))]
        )
        pixel_um, wavelength_um = float(layer.scale[-1]), layer.metadata["wavelength_um"]
        method = layer.metadata.get("method", "as viewed")
        return PhaseResult(phase, np.full_like(phase, np.nan), pixel_um, wavelength_um, method)

    def add_shapes_layer(self) -> Shapes:
        layers = self.workspace.viewer.layers
        if self._shapes is None or self._shapes not in layers:
            self._shapes = Shapes(ndim=2, name="Measurements", units=("µm", "µm"), opacity=1)
            self._shapes.current_face_color = "transparent"
            self._shapes.current_edge_color = "white"
            layers.append(self._shapes)
        return self._shapes

    def _draw(self, tool: QPushButton) -> None:
        viewer, shapes = self.workspace.viewer, self.add_shapes_layer()
        if viewer.layers[-1] is not shapes:
            viewer.layers.move(viewer.layers.index(shapes), len(viewer.layers))
        shapes.selected_data = set()
        screen_pixel_um = 1 / viewer.scene.camera.zoom
        if not shapes.nshapes:  # napari rounds a line's width to whole units of its layer
            shapes.scale = np.full(2, screen_pixel_um)
        shapes.current_edge_width = max(1, round(2 * screen_pixel_um / shapes.scale[0]))
        viewer.layers.selection.active = shapes
        shapes.mode = self._modes[tool] if tool.isChecked() else "pan_zoom"
        self.redraw()

    def hideEvent(self, a0: QHideEvent | None) -> None:
        if self._shapes is not None and not self.workspace.closed:
            self._shapes.mode = "pan_zoom"

    def _clear(self) -> None:
        if self._shapes is not None:
            self._shapes.mode = "pan_zoom"
            self._shapes.data = []

    def _measure(self) -> None:
        if self._shapes is None or self._measuring.running or not self.isVisible():
            return
        layer = self._phase_layer()
        drawn = [corners.tobytes() for corners in self._shapes.data]
        state = layer, drawn, self.workspace.viewer.dims.point, id(self.workspace.screen.result)
        if state == self._measured:
            return
        self._measured = state
        numbers = [str(number) for number in range(1, len(drawn) + 1)]
        if numbers and list(np.ravel(self._shapes.text.values)) != numbers:
            self._shapes.text = {"string": numbers, **NUMBERS}
        if layer is None or not drawn:
            self._show([])
            return
        outlines = [
            (kind, (corners * self._shapes.scale - layer.translate[-2:]) / layer.scale[-2:])
            for kind, corners in zip(self._shapes.shape_type, self._shapes.data, strict=True)
        ]
        result = self._result(layer)
        self._measuring.start(lambda _: [_measure(result, *each) for each in outlines], self._show)

    def redraw(self) -> None:
        for tool, mode in self._modes.items():
            tool.setChecked(self._shapes is not None and self._shapes.mode == mode)
        if self._measuring.message.tone == "error":
            self.measurements = []
            self.readout.say(self._measuring.message.text(), "error")

    def _show(self, measurements: list[Measurement]) -> str:
        self.measurements = measurements
        numbered = list(enumerate(measurements, start=1))
        profiles = {str(n): m for n, m in numbered if isinstance(m, LineProfile)}
        self.plot.show_curves({n: (m.distance_um, m.phase_rad) for n, m in profiles.items()})
        text, layer = "\n".join(f"{n}.  {_words(m)}" for n, m in numbered), self._phase_layer()
        if text and layer is not None and "qualitative" in layer.name:
            self.readout.say(f"Qualitative only: take a stack for numbers.\n{text}", "warning")
        else:
            self.readout.say(text or ADVICE)
        return ""

    def _export_table(self) -> None:
        measurements = self.measurements
        if path := self._ask_where("measurements.csv", "Table (*.csv)"):
            self.job.start(
                lambda _: write_measurements(measurements, path), lambda _: f"Saved {path}"
            )

    def _export_phase(self) -> None:
        layer = self._phase_layer()
        assert layer is not None
        result, source = self._result(layer), {"simulated": layer.metadata.get("simulated", False)}
        if path := self._ask_where("phase.tif", "Phase (*.tif *.npy *.ome.zarr)"):
            # The dialogue has already asked about replacing a file.
            self.job.start(
                lambda _: save_result(path, result, overwrite=True, source=source),
                lambda _: f"Saved {path}",
            )

    def _ask_where(self, name: str, kinds: str) -> Path | None:
        folder = Path(self.workspace.preferences.get("measure/folder") or "")
        chosen, _ = QFileDialog.getSaveFileName(self, "Export", str(folder / name), kinds)
        if not chosen:
            return None
        path = Path(chosen)
        self.workspace.preferences.set("measure/folder", path.parent)
        if path.suffix[1:].isalpha():
            return path
        # The dialogue has not asked about replacing a file of the name with its ending.
        path = path.with_name(path.name + Path(name).suffix)
        return unused_path(path.parent, path.stem, path.suffix) if path.exists() else path


def _measure(result: PhaseResult, kind: str, corners: np.ndarray) -> Measurement:
    if kind in ("line", "path"):
        return line_profile(result, corners[0], corners[-1])
    return measure_region(result, region_inside(corners, result.phase.shape, kind == "ellipse"))


def _words(measured: Measurement) -> str:
    if isinstance(measured, LineProfile):
        span = f"{np.ptp(measured.phase_rad):.3f} rad = {np.ptp(measured.optical_path_nm):.1f} nm"
        return f"Line of {np.ptp(measured.distance_um):.1f} µm\n     span {span}"
    return (
        f"Dry mass {measured.dry_mass_pg:.2f} pg in {measured.area_um2:.1f} µm²\n"
        f"     mean {measured.mean_rad:.3f} rad = {measured.mean_nm:.1f} nm\n"
        f"     peak {measured.peak_rad:.3f} rad = {measured.peak_nm:.1f} nm"
    )
