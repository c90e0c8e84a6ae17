"""Taking and saving a z-stack: GP-TIE shows at once, and the refined phase when it is ready."""

from collections import deque
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from numpy.typing import NDArray
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QCheckBox, QLabel, QShortcut

from ...acquisition.stack import (
    StackOutcome,
    StackPlan,
    acquire_stack,
    stack_duration_s,
    why_not_empty,
)
from ...devices import Bench
from ...optics import PhaseResult, PhasescopeError, Progress
from ...reconstruction.interactive import refine_run
from ..controls import PathField, button, line, number, row
from ..places import default_folder, unused_path, view_in_own_window
from ..session import Session
from ..threads import Newest
from ..wording import duration, verdict
from ..workspace import Workspace
from .panel import BenchPanel
from .schedule import SchedulePanel

BACKGROUND_TIP = "Move to an empty field first. Later stacks with the same settings are freed of it"
NOT_EMPTY = "If you see your sample in it, move off it and try again. If not, tick Background."


class StackPanel(BenchPanel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        self.schedule = SchedulePanel(workspace, session)
        self.timepoints = number(1, 1, 100_000, "times", unset="once")
        self.interval = number(10, 0, 86_400, "s", 1)
        self.autofocus = QCheckBox("Autofocus")
        self.refine = QCheckBox("Refine")
        self.refine.setChecked(True)
        self.use_background = QCheckBox("Background")
        self.sample, self.notes = line("name"), line("notes")
        self.folder = PathField("the folder for runs", "folder", text=default_folder())
        self.acquire = button("Acquire", lambda: self._acquire(False), "Take and save a stack (F9)")
        # A button's own shortcut is lost whenever its text changes.
        QShortcut(QKeySequence("F9"), self).activated.connect(self.acquire.click)
        self.background = button("Take background", lambda: self._acquire(True), BACKGROUND_TIP)
        self.open = button("View", lambda: self.last_run and view_in_own_window(self.last_run))
        self.job = workspace.new_job("The z-stack")
        self.refining = workspace.new_job("Refinement")
        self.last_run: Path | None = None
        self._background: tuple[Path, object] | None = None  # and the settings that it holds for
        self._unrefined: deque[StackOutcome] = deque()

        self.form.addRow(self.schedule)
        self.form.addRow("Repeat", row(self.timepoints, QLabel("every"), self.interval))
        self.form.addRow("Sample", row(self.sample, self.notes))
        self.form.addRow("Folder", self.folder)
        self.form.addRow(row(self.autofocus, self.refine, self.use_background))
        self.add_actions(row(self.acquire, self.background, self.open), self.acquire)
        self.form.addRow(self.job)
        self.form.addRow(self.refining)
        for start in (self.acquire, self.background):
            self.gate(start, session.needs("camera", "stage"), self.schedule.why_invalid)
        self.gate(self.interval, lambda: "Taken once." if self.timepoints.value() == 1 else None)
        self.gate(self.open, lambda: None if self.last_run else "Take a stack first.")
        self.gate(self.use_background, self._why_no_background)
        self.timepoints.valueChanged.connect(workspace.changed)  # before Tab skips the interval
        self.refining.changed.connect(self._refine_next)
        workspace.preferences.remember(
            "stack",
            interval_s=self.interval,
            autofocus=self.autofocus,
            refine=self.refine,
            sample=self.sample,
            folder=self.folder,
        )

    def redraw(self) -> None:
        bench = self.session.bench
        try:
            takes = duration(stack_duration_s(bench, self._plan())) if bench and bench.stage else ""
        except PhasescopeError:
            takes = ""
        self.acquire.setText(f"Acquire ({takes})" if takes else "Acquire")
        if self._why_no_background():
            self.use_background.setChecked(False)
        if takes and self.refine.isChecked():
            self.workspace.prepare_process()

    def _plan(self, background: bool = False) -> StackPlan:
        z_um, sample, notes = self.schedule.z_um, self.sample.text(), self.notes.text()
        if background:
            return StackPlan(z_um, sample="background", notes=notes)
        times = int(self.timepoints.value())
        interval_s = self.interval.value() if times > 1 else 0.0
        wanted = self.use_background.isChecked() and not self._why_no_background()
        empty = self._background[0] if self._background and wanted else None
        return StackPlan(z_um, times, interval_s, self.autofocus.isChecked(), sample, notes, empty)

    def _settings_now(self) -> object:
        bench = self.session.bench
        return (
            bench and bench.camera and (bench, bench.optics, bench.camera.roi, self.schedule.z_um)
        )

    def _why_no_background(self) -> str | None:
        if self._background is None:
            return "Take a background first."
        if self._background[1] != self._settings_now():
            return "The planes, ROI, objective or bench have changed: take a new background."
        return None

    def _acquire(self, is_background: bool) -> None:
        self.schedule.plan_again()
        screen, gui = self.workspace.screen, self.workspace.gui
        try:
            plan, folder = self._plan(is_background), self.folder.required()
        except PhasescopeError as error:
            self.job.message.say(str(error), "error")
            return
        in_focus = min(range(len(plan.z_um)), key=lambda plane: abs(plan.z_um[plane]))
        show_frame = Newest(gui, self.session.frame_taken.emit)
        show_phase = Newest(gui, lambda _, result: screen.show_phase(result, result.method))

        def work(bench: Bench, progress: Progress) -> StackOutcome:
            def on_frame(t: int, plane: int, frame: NDArray) -> None:
                if (t, plane) == (0, 0):
                    gui.post(setattr, self, "last_run", path)  # View follows it as it grows
                if plane == in_focus:
                    show_frame(frame, bench.optics.pixel_um)

            path, simulator = unused_path(folder, plan.sample or "stack"), bench.simulator
            with simulator.empty_field() if simulator and is_background else nullcontext():
                return acquire_stack(
                    bench, plan, path, progress=progress, on_frame=on_frame, on_phase=show_phase
                )

        self.session.take_screen()
        screen.clear_phase()
        self.refining.message.say("")
        keep = partial(self._keep_background, self._settings_now())
        self.session.run_job(self.job, work, keep if is_background else self._finish)

    def _keep_background(self, settings: object, outcome: StackOutcome) -> str:
        self._background = outcome.path, settings
        doubt = why_not_empty(outcome.phase)
        self.use_background.setChecked(doubt is None)
        if doubt:
            return f"Saved {outcome.path.name}, but it is not in use. {doubt} {NOT_EMPTY}"
        return f"Saved {outcome.path.name}, for the stacks that follow."

    def _finish(self, outcome: StackOutcome) -> str:
        self.workspace.screen.show_phase(outcome.phase, outcome.phase.method)
        if self.refine.isChecked():
            self._unrefined.append(outcome)
            self._refine_next()
        return "\n".join([f"Saved {outcome.path.name}.", *outcome.problems, *outcome.phase.notes])

    def _refine_next(self) -> None:
        if self.refining.running or not self._unrefined or self.workspace.closing:
            return
        stack, process = self._unrefined.popleft(), self.workspace.take_process()

        def finish(result: PhaseResult) -> str:
            if self.workspace.screen.result is stack.phase:
                self.workspace.screen.show_phase(result, result.method)
            return f"Added to {stack.path.name}. {verdict(result)}"

        self.refining.start(lambda p: process.run(refine_run, stack.path, progress=p), finish)
