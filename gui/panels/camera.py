"""The camera's and the light's settings. Each field shows what the device last read back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QApplication, QCheckBox, QComboBox, QDoubleSpinBox, QLabel, QWidget

from ...acquisition.slm_test_patterns import TEST_PATTERNS, slm_test_pattern
from ...devices import Bench
from ...optics import InputError
from ..controls import button, choice, number, row
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

CENTRED_SIDES = (1024, 512, 256, 128)


class CameraPanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.exposure = number(10, 0.001, 600_000, "ms", 3)
        self.gain = number(1, 1, 1, unset="off")
        self.density = number(0, 0, 0, "OD", 2)
        self.filters, self.binning, self.roi = choice(), choice(), choice()
        self.objective, self.pattern = choice(), choice()
        self.pattern.setPlaceholderText("Show a test pattern…")
        self.shutter = QCheckBox("Shutter open")
        self.crop = button("Crop to view", self._crop, "Read out only what you have zoomed in on")
        self.form.addRow("Exposure", row(self.exposure, QLabel("EM gain"), self.gain))
        self.form.addRow("Objective", row(self.objective, QLabel("Binning"), self.binning))
        self.form.addRow("ROI", row(self.roi, self.crop))
        self.form.addRow("ND filter", row(self.filters, self.density, self.shutter))
        self.form.addRow("SLM", self.pattern)
        self.density.hide()

        self._wire(self.exposure, "camera", lambda b, v: _camera(b).set_exposure_ms(v))
        self._wire(self.gain, "camera", lambda b, v: _camera(b).set_em_gain(v), self._why_no_gain)
        self._wire(self.binning, "camera", lambda b, v: _camera(b).set_binning(v))
        self._wire(self.roi, "camera", _centre_roi)
        self._wire(self.objective, "camera", Bench.set_objective, self._why_no_objectives)
        for field in (self.density, self.filters):
            self._wire(field, "attenuator", lambda b, v: b.require_attenuator("ND").set_density(v))
        self._wire(self.pattern, "slm", _show_pattern)
        self._wire(self.shutter, "shutter", lambda b, v: b.light_on() if v else b.make_safe())
        self.gate(self.crop, session.needs("camera"))
        self.exposure.valueChanged.connect(self._remember_exposure)
        _offer(self.pattern, {name: name for name in TEST_PATTERNS})

    def fit_bench(self, bench: Bench) -> None:
        _offer(self.objective, {name: name for name in bench.objectives})
        if camera := bench.camera:
            with QSignalBlocker(self.gain):
                self.gain.setMaximum(camera.max_em_gain if camera.has_em_gain else 1)
            _offer(self.binning, {f"{n} × {n}": n for n in camera.binnings})
            sides = [side for side in CENTRED_SIDES if side < min(camera.sensor_shape)]
            _offer(self.roi, {"Full sensor": 0} | {f"Central {n} × {n}": n for n in sides})
            saved = self.workspace.preferences.get(f"exposure_ms/{bench.name}")
            if saved and camera.wanted_em_gain == 1:  # with gain, it was set for another filter
                self.session.command(lambda _: camera.set_exposure_ms(float(saved)))
        densities = bench.attenuator.densities if bench.attenuator else ()
        _offer(self.filters, {f"OD {density:g}": density for density in sorted(densities or ())})
        self.filters.setVisible(densities is not None)
        self.density.setVisible(densities is None)
        if bench.attenuator:
            with QSignalBlocker(self.density):
                self.density.setRange(*bench.attenuator.density_range)
        self.pattern.setCurrentIndex(-1)

    def redraw(self) -> None:
        bench = self.session.bench
        if busy := self.session.why_busy():
            self.pattern.setCurrentIndex(-1)  # the job shows its own
        if bench is None or (self.session.waiting and not busy):
            return
        _read_back(self.objective, bench.objective)
        if camera := bench.camera:
            _read_back(self.exposure, camera.exposure_ms)
            _read_back(self.gain, camera.wanted_em_gain)
            _read_back(self.binning, camera.binning)
            height, width = camera.shape
            whole = camera.shape == tuple(side // camera.binning for side in camera.sensor_shape)
            self.roi.setPlaceholderText(f"{width} × {height}")
            _read_back(self.roi, 0 if whole else width if width == height else -1)
        if bench.attenuator:
            _read_back(self.density, bench.attenuator.density)
            _read_back(self.filters, bench.attenuator.density)
        self.shutter.setChecked(bool(bench.shutter and bench.shutter.is_open))

    def _wire(
        self, field: QWidget, device: str, setter: Callable[[Bench, Any], object], *reasons: Any
    ) -> None:
        def send(value: object) -> None:
            self.session.command(lambda bench: setter(bench, value))

        if isinstance(field, QDoubleSpinBox):
            field.setKeyboardTracking(False)  # typing 300 must not set 3, then 30
            field.valueChanged.connect(send)
        elif isinstance(field, QComboBox):
            field.activated.connect(lambda _: send(field.currentData()))
        elif isinstance(field, QCheckBox):
            field.clicked.connect(send)
        self.gate(field, self.session.needs(device), *reasons)

    def _why_no_gain(self) -> str | None:
        return "This camera has no EM gain." if self.gain.maximum() == 1 else None

    def _why_no_objectives(self) -> str | None:
        return None if self.objective.count() else "The bench file names no objectives."

    def _remember_exposure(self, exposure_ms: float) -> None:
        if self.session.bench:
            self.workspace.preferences.set(f"exposure_ms/{self.session.bench.name}", exposure_ms)

    def _crop(self) -> None:
        layer = self.workspace.screen.frame.layer
        (top, left), (bottom, right) = np.asarray(layer.corner_pixels).tolist()
        shown_shape = layer.data.shape

        def crop(bench: Bench) -> None:
            camera = _camera(bench)
            if camera.shape != shown_shape or min(bottom - top, right - left) < 16:
                raise InputError("Snap or go live, zoom in on the camera's image, then crop.")
            x, y, _, _ = camera.roi
            camera.set_roi((x + left, y + top, right - left + 1, bottom - top + 1))

        self.session.command(crop)


def _camera(bench: Bench) -> Any:
    return bench.require_camera("This setting")


def _centre_roi(bench: Bench, side: int) -> None:
    camera = _camera(bench)
    height, width = (length // camera.binning for length in camera.sensor_shape)
    fits = 0 < side < min(height, width)
    camera.set_roi(((width - side) // 2, (height - side) // 2, side, side) if fits else None)


def _show_pattern(bench: Bench, name: str) -> None:
    slm = bench.require_slm("A test pattern")
    slm.show_centred(slm_test_pattern(name, slm.config.pattern_shape or slm.shape))


def _offer(field: QComboBox, options: Mapping[str, object]) -> None:
    field.clear()
    for text, value in options.items():
        field.addItem(text, value)


def _read_back(field: QComboBox | QDoubleSpinBox, value: Any) -> None:
    """Never over what the user is in the middle of choosing or typing."""
    with QSignalBlocker(field):
        if isinstance(field, QComboBox):
            if QApplication.activePopupWidget() is None:
                values = [field.itemData(index) for index in range(field.count())]
                field.setCurrentIndex(values.index(value) if value in values else -1)
        elif value is not None and field.value() != round(value, field.decimals()):
            field.setValue(value)
