"""Moving z by buttons, keys and wheel; the focus aid; autofocus."""

import time
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QLabel

from ...acquisition.focusing import FocusOutcome, autofocus
from ...acquisition.live import LiveFrame, LivePhase, RollingStack
from ..controls import Message, button, number, row
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

WHEEL_NOTCH = 120
OUTCOME_S = 8.0
JOG_TIP = "Also Page Up and Page Down, the wheel here, or Shift and the wheel on the image"
NO_AID = "Focus aid: start live phase with a rolling stack."


class FocusPanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.position = QLabel()
        self.position.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.position.setStyleSheet("font-size: 15pt")
        self.step = number(1, 0.01, 50, "µm", 2)
        self.down = button("▼", lambda: self.jog(-1), JOG_TIP)
        self.up = button("▲", lambda: self.jog(+1), JOG_TIP)
        self.auto = button("Autofocus", self._autofocus, "Search within the z limits (F7)")
        self.auto.setShortcut("F7")
        self.aid = Message(NO_AID)
        self.job = workspace.new_job("Autofocus")
        self._why_still = session.needs("stage")
        self._steered_um: float | None = None
        self._offset_um: float | None = None
        self._has_aid = False
        self._told_at = 0.0

        for part in (self.position, row(self.down, self.step, self.up), self.auto, self.aid):
            self.form.addRow(part)
        self.form.addRow(self.job)
        for control in (self.down, self.up):
            control.setAutoRepeat(True)
            control.setFixedWidth(48)
            self.gate(control, self._why_still)
        self.gate(self.step, self._why_still)
        self.gate(self.auto, session.needs("camera", "stage"))
        workspace.preferences.remember("focus", step_um=self.step)
        session.frame_arrived.connect(self._note_frame)
        session.phase_arrived.connect(self._note_phase)
        workspace.viewer.mouse_wheel_callbacks.append(self._wheel_on_image)

    def jog(self, steps: float) -> None:
        if self._why_still() is None:
            self.job.message.say("")
            self.session.jog(steps * self.step.value())

    def wheelEvent(self, a0: QWheelEvent | None) -> None:
        if a0:
            self.jog(a0.angleDelta().y() / WHEEL_NOTCH)

    def redraw(self) -> None:
        session = self.session
        stage = session.bench.stage if session.bench else None
        if not session.live:
            self._steered_um = None
        z_um = stage.z_um if stage and self._steered_um is None else self._steered_um
        self.position.setText("no stage" if z_um is None else f"z = {z_um:+z.2f} µm")
        self._has_aid &= bool(session.live) and isinstance(session.mode, RollingStack)
        self.aid.say(self._advice() if self._has_aid else NO_AID if stage else "")
        if self._told_at and time.monotonic() > self._told_at + OUTCOME_S:
            self._told_at = 0.0
            self.job.message.say("")
        # One or the other, so that the controls never shift under the pointer.
        self.show_row(self.auto, not self.job.running)
        self.show_row(self.job, bool(self.job.message.text()))
        self.show_row(self.aid, not self.job.message.text())

    def _advice(self) -> str:
        offset_um, bench = self._offset_um, self.session.bench
        if offset_um is None or bench is None:
            return "Focus: unknown"
        if abs(offset_um) < bench.optics.depth_of_field_um / 2:
            return "Focus: here ✓"
        return f"Focus: {abs(offset_um):.1f} µm {'up ▲' if offset_um > 0 else 'down ▼'}"

    def _note_frame(self, frame: LiveFrame) -> None:
        self._steered_um = frame.focus_um

    def _note_phase(self, phase: LivePhase) -> None:
        self._has_aid, self._offset_um = True, phase.focus_offset_um
        if not (self._told_at or self.job.running):
            self.job.message.say("")

    def _wheel_on_image(self, viewer: object, event: Any) -> None:
        if "Shift" in event.modifiers:
            self.jog(float(sum(event.delta)))  # some systems turn Shift and wheel sideways

    def _autofocus(self) -> None:
        was_live, self._told_at = self.session.live is not None, 0.0

        def finish(outcome: FocusOutcome) -> str:
            self._told_at = time.monotonic()
            if was_live and not self.job.cancelled:
                self.session.start_live()
            if outcome.found:
                return f"Autofocus moved by {outcome.moved_um:+.2f} µm."
            return "No focus found; z is unchanged."

        self.session.run_job(self.job, lambda b, progress: autofocus(b, progress=progress), finish)
