"""Starting, pausing, stopping and resuming an SLM sweep."""

from collections import deque
from pathlib import Path

import numpy as np

from ...acquisition.sweep import (
    LatestPair,
    SweepPlan,
    SweepSummary,
    SweepWatch,
    run_sweep,
    sending_word,
)
from ...devices import Bench
from ...optics import Calibration, PhaseResult, Progress
from ...storage import is_run
from ...storage.sweep import SweepRun
from ..controls import Message, PathField, button, line, number, row
from ..places import default_folder, open_on_desktop, unused_path, view_in_own_window
from ..plots import Plot
from ..session import Session
from ..threads import Signal
from ..workspace import Workspace
from .panel import BenchPanel

REPORT = "report.html"
MESSAGES_SHOWN = 25


class SweepPanel(BenchPanel):
    started = Signal(object)  # the run's path

    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace, session)
        first_run = unused_path(Path(default_folder()), "sweep")
        self.run = PathField("the run to start or resume", "folder", text=str(first_run))
        self.patterns = PathField("generated, or a folder of images", "folder")
        self.count = number(0, 0, 2_000_000, "patterns", unset="all (10,000 if generated)")
        self.levels = [number(level, 0, 1e5, decimals=2, unset="no more") for level in (1, 0, 0)]
        self.photons = row(*self.levels)
        self.photons.setToolTip("Detected photons a pixel; one pass for each level")
        self.notes = line("saved with the run")
        self.notify = line("optional: a command that sends you word")
        self.start = button("Start", lambda: self._start(resume=False))
        self.pause = button("Pause", self._toggle_pause)
        self.resume = button("Resume", lambda: self._start(resume=True), "Carry on with this run")
        self.new = button("New", self._name_next_run, "Name the next run")
        self.new.setFixedWidth(44)
        self.open = button("View pairs", lambda: view_in_own_window(self.run.required()))
        self.report = button("Report", lambda: open_on_desktop(self.run.required() / REPORT))
        self.flux = Plot("minutes", "photons a pixel")
        self.latest, self.log = Message(), Message()
        self._said: deque[str] = deque(maxlen=MESSAGES_SHOWN)
        self.job = workspace.new_job("The sweep", "Stop sweep")
        self.watch = SweepWatch()
        self._plotted: LatestPair | None = None
        self._began_at: float | None = None
        self._unshown: deque[tuple[LatestPair, Calibration]] = deque(maxlen=1)
        workspace.changed.connect(self._show_pair)

        self.form.addRow("Run", row(self.run, self.new))
        self.form.addRow("Patterns", self.patterns)
        self.form.addRow("Count", self.count)
        self.form.addRow("Photons", self.photons)
        self.form.addRow("Notes", self.notes)
        self.form.addRow("At the end", self.notify)
        self.add_actions(row(self.start, self.pause, self.resume), self.start)
        for part in (self.job, self.flux, self.latest, row(self.open, self.report), self.log):
            self.form.addRow(part)
        ready = session.needs("camera", "slm")
        self.gate(self.start, ready, self._why_taken)
        self.gate(self.resume, ready, self._why_no_run)
        self.gate(self.pause, lambda: None if self.job.running else "No sweep is running.")
        self.gate(self.open, self._why_no_run)
        self.gate(self.report, self._why_no_run, self._why_no_report)
        for field in (
            self.run,
            self.new,
            self.patterns,
            self.count,
            self.photons,
            self.notes,
            self.notify,
        ):
            self.gate(field, self.job.why_busy)
        workspace.preferences.remember(
            "sweep", run=self.run, patterns=self.patterns, count=self.count, notify=self.notify
        )
        workspace.preferences.remember(
            "sweep", **{f"level_{n}": f for n, f in enumerate(self.levels)}
        )

    def redraw(self) -> None:
        watch = self.watch
        self.pause.setText("Continue" if watch.paused and self.job.running else "Pause")
        pair, flux = watch.latest, watch.flux
        if pair and flux and pair is not self._plotted:
            times, photons = np.transpose(flux)
            self._plotted, self._began_at = pair, self._began_at or times[0]
            self.flux.show_curves({"flux": ((times - self._began_at) / 60, photons)})
            self.latest.say(f"Pair {pair.index + 1:,} had {pair.flux:.3f} photons a pixel.")
        self.log.say("\n".join(self._said.copy()))

    def _why_no_run(self) -> str | None:
        return None if self.run.path and is_run(self.run.path) else "There is no such run yet."

    def _why_taken(self) -> str | None:
        if self.run.path is None:
            return "Name the run."
        if not self.run.path.exists():
            return None
        if self._why_no_run():
            return "Press New to name a run in this folder."
        return "This run exists. Resume it, or press New."

    def _why_no_report(self) -> str | None:
        return (
            None
            if (self.run.required() / REPORT).exists()
            else "It is written when the sweep ends."
        )

    def _name_next_run(self) -> None:
        path = self.run.path or Path(default_folder(), "sweep")
        self.run.set_path(
            unused_path(path if path.is_dir() and not is_run(path) else path.parent, "sweep")
        )

    def _toggle_pause(self) -> None:
        self.watch.resume() if self.watch.paused else self.watch.pause()

    def _start(self, resume: bool) -> None:
        path, folder, count = self.run.required(), self.patterns.path, int(self.count.value())
        photons = tuple(level.value() for level in self.levels if level.value())
        notes, command = self.notes.text(), self.notify.text().strip()
        calibration: Calibration | None = None

        def on_pair(pair: LatestPair) -> None:
            nonlocal calibration
            calibration = calibration or Calibration.from_json(SweepRun(path).calibration)
            self._unshown.append((pair, calibration))

        def work(bench: Bench, progress: Progress) -> SweepSummary:
            plan = SweepPlan()  # the run's own record is what a resumed sweep goes by
            if not resume:
                plan = SweepPlan(folder, count or None, photons or None, notes=notes)
            with sending_word(command, path, watch.say) as news:
                summary = run_sweep(
                    path, bench, plan, resume=resume, progress=progress, watch=watch
                )
                news.append(str(summary))
            return summary

        self.watch = watch = SweepWatch(on_pair, self._said.append)
        self._said.clear()
        self._began_at = None
        self.session.take_screen()
        self.workspace.screen.clear_phase()
        self.session.run_job(self.job, work, str)
        self.started.emit(path)

    def _show_pair(self) -> None:
        """A few times a second, so that painting takes little from the night's work."""
        if not self._unshown:
            return
        pair, calibration = self._unshown.pop()
        geometry, slm = calibration.geometry, calibration.slm
        assert geometry is not None and slm is not None
        phase = np.asarray(slm.phase_rad, np.float32)[pair.pattern]
        displayed = PhaseResult(phase, phase * 0, geometry.pixel_um, geometry.wavelength_um, "SLM")
        contrast = min(slm.phase_rad), max(slm.phase_rad)
        self.session.frame_taken.emit(pair.frame, geometry.camera_pixel_um)
        self.workspace.screen.show_phase(displayed, "on the SLM", contrast)
