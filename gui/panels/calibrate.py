"""Measuring the bench, and what is known about it."""

from html import escape
from typing import Any

from qtpy.QtCore import Qt

from ...acquisition.calibration import calibrate, calibration_path, summarise
from ...devices import Bench
from ...optics import Calibration
from ..controls import Message, button, choice, row
from ..places import open_on_desktop
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

PARTS: dict[str, Any] = {
    "Everything": None,
    "Camera": ["camera"],
    "ND filter": ["flux"],
    "SLM settling": ["settling"],
    "SLM curves and geometry": ["slm"],
}
SIDES: dict[str, Any] = {
    "as the bench file says": None,
    "beyond the SLM's image": "beyond",
    "before the SLM's image": "before",
}
NOT_CALIBRATED = "This bench has no calibration for the present ROI and binning."


class CalibratePanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.parts, self.side = choice(PARTS), choice(SIDES)
        self.side.setToolTip("This fixes the sign of the phase, which no measurement can")
        self.start = button("Calibrate", self._start, "Each part is saved as it is measured")
        self.plots = button("Show plots", self._open_plots)
        self.table, self.notes = Message(), Message(NOT_CALIBRATED)
        self.table.setTextFormat(Qt.TextFormat.RichText)
        self.job = workspace.new_job("Calibration")
        self._listed: Calibration | None = None

        self.form.addRow("Measure", self.parts)
        self.form.addRow("Camera is", self.side)
        self.add_actions(row(self.start, self.plots), self.start)
        self.form.addRow(self.job)
        self.form.addRow(self.notes)
        self.form.addRow(self.table)
        self.gate(self.start, session.needs("camera"))
        self.gate(self.side, session.needs("slm"))
        self.gate(self.plots, lambda: None if session.calibration else NOT_CALIBRATED)

    def fit_bench(self, bench: Bench) -> None:
        self.side.setCurrentIndex(0)

    def redraw(self) -> None:
        calibration = self.session.calibration
        if calibration is not self._listed:
            self._listed = calibration
            self.table.setText(_as_table(summarise(calibration) if calibration else []))
            self.notes.say("\n".join(calibration.notes) if calibration else NOT_CALIBRATED)

    def _start(self) -> None:
        parts, side = PARTS[self.parts.currentText()], SIDES[self.side.currentText()]
        self.session.run_job(
            self.job,
            lambda bench, progress: calibrate(
                bench, parts=parts, camera_side=side, progress=progress
            ),
            lambda _: "Measured and saved.",
        )

    def _open_plots(self) -> None:
        self.session.command(calibration_path, lambda path: open_on_desktop(path.parent))


def _as_table(rows: list[tuple[str, str]]) -> str:
    cells = (
        f"<tr><td><b>{escape(what)}</b></td><td>{escape(value)}</td></tr>" for what, value in rows
    )
    return f"<table cellspacing=4>{''.join(cells)}</table>"
