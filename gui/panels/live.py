"""Live phase beside the camera's image, in three modes."""

import statistics
import time
from collections import deque

from qtpy.QtWidgets import QCheckBox

from ...acquisition.live import (
    FixedDefocus,
    LivePhase,
    Mode,
    ModelMode,
    RollingStack,
    prepare_model,
)
from ...devices import Bench
from ...optics import Progress
from ...reconstruction.learned import PhaseModel, shipped_model_for
from ..controls import Message, PathField, button, choice, number, value_or_none
from ..session import Session
from ..workspace import Workspace
from .panel import BenchPanel

ROLLING, SINGLE, MODEL = "Rolling stack", "Single frame", "Trained model"
ABOUT = {
    ROLLING: "The stage steps around your focus, and GP-TIE gives the phase. The focus aid works "
    "in this mode.",
    SINGLE: "The stage stays still at one defocus. Qualitative: the sample is taken to absorb "
    "nothing, and broad features come out too low.",
    MODEL: "A trained model turns each frame into phase. Choose a test pattern for the SLM.",
}
RATE_WINDOW_S = 5.0


class LivePanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.mode = choice(ABOUT)
        self.about = Message()
        self.defocus = number(0, 0, 1000, "µm", 1, unset="automatic")
        self.defocus.setKeyboardTracking(False)
        self.model = PathField("a model's file or name", "file")
        self.set_light = QCheckBox("Set the light and align the model")
        self.set_light.setChecked(True)
        self.start = button("Start live phase", self._toggle)
        self.rate = Message()
        self.notes = Message()
        self.job = workspace.new_job("Preparing the model")
        self._fixed_contrast: tuple[float, float] | None = None
        self.shown: deque[tuple[float, float]] = deque(maxlen=1000)  # when, and how late, in s

        self.form.addRow("Mode", self.mode)
        self.form.addRow(self.about)
        self.form.addRow("Defocus", self.defocus)
        self.form.addRow("Model", self.model)
        self.form.addRow(self.set_light)
        self.add_actions(self.start, self.start)
        for part in (self.rate, self.notes, self.job):
            self.form.addRow(part)
        self.gate(self.start, session.needs("camera"), self._why_not)
        self.gate(self.mode, session.why_busy)
        workspace.preferences.remember(
            "live", mode=self.mode, defocus_um=self.defocus, set_light=self.set_light
        )
        self.mode.activated.connect(lambda _: self._follow_fields())
        self.defocus.valueChanged.connect(lambda _: self._follow_fields())
        self.model.line.editingFinished.connect(self._remember_model)
        session.phase_arrived.connect(self._show)

    @property
    def _is_on(self) -> bool:
        return self.session.live is not None and self.session.mode is not None

    def fit_bench(self, bench: Bench) -> None:
        saved = self.workspace.preferences.get(f"model/{bench.name}")
        self.model.set_path(saved or shipped_model_for(bench.name) or "")
        if bench.stage is None:
            self.mode.setCurrentText(MODEL if bench.slm else SINGLE)
        elif bench.slm is None and self.mode.currentText() == MODEL:
            self.mode.setCurrentText(ROLLING)

    def use_model(self, path: object) -> None:
        self.model.set_path(str(path))
        self._remember_model()

    def redraw(self) -> None:
        mode = self.mode.currentText()
        self.about.say(ABOUT[mode])
        self.show_row(self.defocus, mode == SINGLE)
        self.show_row(self.model, mode == MODEL)
        self.show_row(self.set_light, mode == MODEL)
        self.start.setText("End live phase" if self._is_on else "Start live phase")
        since = time.perf_counter() - RATE_WINDOW_S
        recent = [shown for shown in self.shown if shown[0] > since] if self._is_on else []
        if len(recent) > 1:
            rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0])
            delay_ms = 1000 * statistics.median(delay for _, delay in recent)
            self.rate.say(f"{rate:.1f} updates a second, {delay_ms:.0f} ms behind the camera")
        else:
            self.rate.say("Waiting for phase…" if self._is_on else "")
        result = self.workspace.screen.result
        self.notes.say("\n".join(result.notes) if result and self._is_on else "")

    def _why_not(self) -> str | None:
        if self._is_on:
            return None
        if self.mode.currentText() == MODEL:
            return None if self.model.path else "Choose a model first."
        return self.session.needs("stage")() if self.mode.currentText() == ROLLING else None

    def _toggle(self) -> None:
        if self._is_on:
            self.session.set_mode(None)
            self.workspace.screen.clear_phase()
        else:
            self._begin()

    def _follow_fields(self) -> None:
        was_on = self._is_on
        self.session.set_mode(None)
        if was_on:
            self.workspace.screen.clear_phase()
            if self._why_not() is None:
                self._begin()

    def _begin(self) -> None:
        mode = self.mode.currentText()
        self.job.message.say("")
        if mode != MODEL:
            self._run(
                RollingStack() if mode == ROLLING else FixedDefocus(value_or_none(self.defocus))
            )
            return
        name, set_light = str(self.model.required()), self.set_light.isChecked()
        self._remember_model()

        def prepare(bench: Bench, progress: Progress) -> PhaseModel:
            return prepare_model(bench, name, set_light, progress)

        self.session.run_job(self.job, prepare, self._run_model)

    def _run_model(self, model: PhaseModel) -> str:
        if not self.job.cancelled:
            self._run(ModelMode(model), model.light.phase_limits)
        return ""

    def _run(self, mode: Mode, contrast: tuple[float, float] | None = None) -> None:
        self._fixed_contrast = contrast
        self.shown.clear()
        self.workspace.screen.clear_phase()
        self.session.set_mode(mode)
        self.session.start_live()

    def _remember_model(self) -> None:
        if self.session.bench and self.model.path:
            self.workspace.preferences.set(f"model/{self.session.bench.name}", self.model.path)

    def _show(self, phase: LivePhase) -> None:
        label = "qualitative" if phase.qualitative else "live"
        self.workspace.screen.show_phase(
            phase.result, label, self._fixed_contrast or phase.contrast
        )
        now = time.perf_counter()
        self.shown.append((now, now - phase.taken_at))
