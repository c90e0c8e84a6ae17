"""Reconstructing a file, a folder or a layer that is open in napari."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtWidgets import QCheckBox

from ...optics import Progress
from ...reconstruction import METHODS
from ...reconstruction.batch import Settings
from ...reconstruction.interactive import Preview, reconstruct_one
from ...storage import read_z_list
from ..controls import PathField, button, choice, line, number, row, value_or_none
from ..places import view_in_own_window
from ..style import is_phase
from ..wording import verdict
from ..workspace import Workspace
from .panel import Panel

FILE = "The file or folder below"
STATED = "from the file"


class ReconstructPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.source = choice([FILE])
        self.path = PathField("drop a stack", "file", "folder")
        self.stack = number(1, 1, 1_000_000)
        self.stack.setToolTip("Which time point or position, if there are several")
        self.z_list = line(f"{STATED}, or -8, -2, 0, 2, 8")
        self.z_step = number(0, 0, 1e6, "µm", 3, unset=STATED)
        self.focus = number(-1e6, -1e6, 1e6, "µm", 3, unset="z = 0, or where it is found")
        self.channel = number(0, 0, 100, unset="the only one")
        self.dark = PathField("optional: a dark frame", "file")
        self.flat = PathField("optional: a flat frame", "file")
        self.wavelength = number(0, 0, 20_000, "nm", 1, unset=STATED)
        self.pixel = number(0, 0, 200, "µm", 4, unset=STATED)
        self.na = number(0, 0, 1.7, decimals=3, unset=STATED)
        self.condenser = number(-0.001, -0.001, 1.7, decimals=3, unset=f"{STATED}, or unknown")
        self.immersion = number(0.999, 0.999, 2, decimals=3, unset=f"{STATED}, or 1")
        self.method = choice(METHODS)
        self.flip = QCheckBox("Flip z")
        self.flip.setToolTip("If cells come out negative")
        self.background = PathField("optional: an empty field", "folder")
        self.start = button("Reconstruct", self._start)
        self.open = button("View", lambda: view_in_own_window(self.path.required()), "Browse it")
        self.job = workspace.new_job("Reconstruction")

        rows = {
            "From": self.source,
            "Path": self.path,
            "Stack number": self.stack,
            "Channel": self.channel,
            "z (µm)": self.z_list,
            "or z step": self.z_step,
            "Focus at": self.focus,
            "Wavelength": self.wavelength,
            "Pixel at sample": self.pixel,
            "Objective NA": self.na,
            "Condenser NA": self.condenser,
            "Immersion index": self.immersion,
            "Dark": self.dark,
            "Flat": self.flat,
            "Background": self.background,
            "Method": row(self.method, self.flip),
        }
        for label, field in rows.items():
            self.form.addRow(label, field)
        self.add_actions(row(self.start, self.open), self.start)
        self.form.addRow(self.job)
        self.gate(self.start, self.job.why_busy, self._why_nothing)
        self.gate(
            self.open,
            lambda: None if self.path.path and self.path.path.exists() else "Choose a path.",
        )
        # The optics are not remembered: they would silently override the next file's own.
        workspace.preferences.remember("reconstruct", method=self.method, path=self.path)
        layers = workspace.viewer.layers
        layers.events.inserted.connect(self._list_layers)
        layers.events.removed.connect(self._list_layers)
        self._list_layers()

    def use_path(self, path: Path) -> None:
        self.path.set_path(path)
        self.source.setCurrentIndex(0)

    def redraw(self) -> None:
        self.show_row(self.path, self.source.currentData() is None)
        self.workspace.prepare_process()

    def _list_layers(self) -> None:
        self.source.clear()
        self.source.addItem(FILE)
        for layer in self.workspace.viewer.layers:
            if isinstance(layer, Image) and layer.ndim > 2 and not is_phase(layer):
                self.source.addItem(f"Layer {layer.name}", layer)
        self.source.setCurrentIndex(self.source.count() - 1)

    def _why_nothing(self) -> str | None:
        chosen = self.source.currentData() or self.path.path
        return None if chosen is not None else "Drop a stack on the window, or choose one."

    def _start(self) -> None:
        layer: Image | None = self.source.currentData()
        path = self.path.path if layer is None else layer.metadata.get("path", layer.source.path)
        number, z_text = int(self.stack.value()), self.z_list.text().strip()
        wavelength_nm = value_or_none(self.wavelength)
        stated: dict[str, Any] = {
            "method": self.method.currentText(),
            "z_step_um": value_or_none(self.z_step),
            "wavelength_um": wavelength_nm and wavelength_nm / 1000,
            "pixel_um": value_or_none(self.pixel),
            "na": value_or_none(self.na),
            "na_illumination": value_or_none(self.condenser),
            "immersion_index": value_or_none(self.immersion),
            "focus_um": value_or_none(self.focus),
            "channel": int(self.channel.value()) or None,
            "dark": self.dark.path,
            "flat": self.flat.path,
            "flip_z": self.flip.isChecked(),
            "background": self.background.path,
        }

        process = self.workspace.take_process()

        def work(progress: Progress) -> Preview:
            settings = Settings(z_um=read_z_list(z_text) if z_text else None, **stated)
            given = Path(path) if path else _pixels(layer)
            return process.run(reconstruct_one, given, number, settings, progress=progress)

        self.job.start(work, self._show)

    def _show(self, preview: Preview) -> str:
        self.workspace.canvas_wanted.emit()
        screen, result = self.workspace.screen, preview.result
        screen.come_forward(preview.simulated)
        screen.show_frame(preview.frame, result.pixel_um)
        screen.frame.reset_contrast()
        screen.show_phase(result, result.method)
        return f"{verdict(result)}\nMeasure and export it under Measure."


def _pixels(layer: Any) -> np.ndarray:
    return np.asarray(layer.data[0] if layer.multiscale else layer.data)
