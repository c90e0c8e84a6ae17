"""Live and Snap, and how the frame in view is exposed."""

import time

import numpy as np
from numpy.typing import NDArray

from ...acquisition.engine import Engine, shot
from ...acquisition.live import LiveFrame
from ...devices import Bench
from ...reconstruction.measure import display_range, frame_levels
from ..controls import Message, button, row
from ..plots import FILLED, Plot
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

HISTOGRAM_PERIOD_S = 0.25
NO_FRAME = "No frame yet.\nPress Live or Snap."


class ExposurePanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.live = button("Live", self._toggle_live, "Start or end the live image (F5)")
        self.live.setCheckable(True)
        self.live.setShortcut("F5")
        self.snap = button("Snap", self._snap, "Take one frame (F6)")
        self.snap.setShortcut("F6")
        self.contrast = button("Auto contrast", self._reset_contrast, "Fit the contrast again")
        self.histogram = Plot(height=76)
        self.histogram.area.hideAxis("left")
        self._full_scale = self.histogram.area.addLine(x=0, pen="#d02f2f")
        self._full_scale.hide()
        self.levels = Message(NO_FRAME)
        self._unmeasured: NDArray | None = None
        self._measured_at = 0.0

        self.live.setProperty("main", True)
        self.form.addRow(row(self.live, self.snap, self.contrast))
        self.form.addRow(self.histogram)
        self.form.addRow(self.levels)
        self.gate(self.live, session.needs("camera"))
        self.gate(self.snap, session.needs("camera"), self._why_live)
        session.frame_arrived.connect(self._show_live)
        session.frame_taken.connect(self.show_frame)

    def fit_bench(self, bench: Bench) -> None:
        self._unmeasured = None
        self.histogram.show_curves({})
        self.levels.say(NO_FRAME)
        if bench.simulated and bench.camera:  # a real sample sees no light unasked
            self._snap()

    def show_frame(self, image: NDArray, pixel_um: float) -> None:
        self.workspace.screen.show_frame(image, pixel_um)
        self._unmeasured = image

    def redraw(self) -> None:
        self.live.setChecked(self.session.live is not None)
        bench, frame = self.session.bench, self._unmeasured
        due = time.monotonic() > self._measured_at + HISTOGRAM_PERIOD_S
        if bench and frame is not None and due:
            self._unmeasured, self._measured_at = None, time.monotonic()
            self.workspace.screen.frame.follow_contrast(*display_range(frame))
            self._measure(bench, frame)

    def _measure(self, bench: Bench, frame: NDArray) -> None:
        camera = bench.require_camera("A histogram")
        levels = frame_levels(frame, camera.saturation_counts)
        bars = {"counts": (levels.edges, np.log1p(levels.histogram))}
        self.histogram.show_curves(bars, stepMode="center", **FILLED)
        self._full_scale.setVisible(camera.saturation_counts is not None)
        self._full_scale.setValue(camera.saturation_counts or 0)
        calibration, gain = self.session.calibration, camera.wanted_em_gain
        if calibration and calibration.has_camera(gain):
            photons = (
                f"{calibration.camera(gain).photons(np.array(levels.mean)):,.4g} photons a pixel"
            )
        else:
            photons = "Photons a pixel: calibrate first"
        counts = f"Mean {levels.mean:,.0f}, peak {levels.peak:,.0f} counts"
        if levels.saturated:
            counts = f"SATURATED: {100 * levels.saturated:.2g}% of the pixels"
        self.levels.say(f"{counts}\n{photons}", "error" if levels.saturated else "plain")

    def _show_live(self, frame: LiveFrame) -> None:
        self.show_frame(frame.image, _as_shown(frame.pixel_um, self.session.bench))

    def _why_live(self) -> str | None:
        return "End live first." if self.session.live else None

    def _toggle_live(self) -> None:
        self.session.stop_live() if self.session.live else self.session.start_live()

    def _snap(self) -> None:
        def take(bench: Bench) -> tuple[NDArray, float]:
            with Engine(bench) as engine:
                return engine.take(shot()).image, _as_shown(bench.optics.pixel_um, bench)

        self.session.take_screen()
        self.workspace.screen.clear_phase()
        self.session.command(take, lambda taken: self.show_frame(*taken))

    def _reset_contrast(self) -> None:
        self.workspace.screen.frame.reset_contrast()
        self.workspace.screen.phase.reset_contrast()


def _as_shown(pixel_um: float, bench: Bench | None) -> float:
    """A lensless SLM bench is shown at the camera's scale, at which its calibration measures."""
    lensless = bench and bench.slm and not bench.objectives
    return pixel_um * bench.config.magnification(None) if bench and lensless else pixel_um
