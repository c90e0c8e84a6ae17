"""What the panels of one window share."""

from napari import Viewer
from qtpy.QtCore import QObject, QTimer
from qtpy.QtWidgets import QMainWindow, QWidget

from ..acquisition.processes import JobProcess
from .jobs import Job
from .preferences import Preferences
from .screen import Screen
from .threads import GuiThread, Signal

TICK_MS = 300
_SOLVING_CODE = ("phasescope.reconstruction.interactive", "phasescope.reconstruction.refined")


class Workspace(QObject):
    """Panels redraw their state on `changed`, which also ticks for what devices change unasked."""

    changed = Signal()
    canvas_wanted = Signal()  # by something other than live view, which then ends

    def __init__(self, viewer: Viewer, main: QMainWindow) -> None:
        super().__init__(main)
        self.main = main
        self.bench_window: QWidget | None = None
        self.viewer = viewer
        self.gui = GuiThread()
        self.screen = Screen(viewer)
        self.preferences = Preferences()
        self.jobs: list[Job] = []
        self.closing = self.closed = False
        self._spare: JobProcess | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.changed)
        self._timer.start(TICK_MS)

    def new_job(self, name: str, stop_label: str = "Cancel") -> Job:
        job = Job(self.gui, name, stop_label)
        job.changed.connect(self.changed)
        self.jobs.append(job)
        return job

    def prepare_process(self) -> None:
        """Loading torch takes longer than most solves, so it is done while the user is busy."""
        if not (self._spare or self.closing or any(job.running for job in self.jobs)):
            self._spare = JobProcess(*_SOLVING_CODE)

    def take_process(self) -> JobProcess:
        spare, self._spare = self._spare, None
        return spare if spare and spare.alive else JobProcess()

    def tick_with_image(self) -> None:
        """A tick that is nearly due goes with a new image, as each repaint costs a whole window."""
        if 0 <= self._timer.remainingTime() < TICK_MS / 2:
            self._timer.start()
            self.changed.emit()

    def close(self) -> None:
        self.closed = True
        self._timer.stop()
        self._spare = None
        self.preferences.save()


def workspace_of(viewer: Viewer) -> Workspace:
    main = viewer.window._qt_window  # napari has no public name for its own window
    return main.findChild(Workspace) or Workspace(viewer, main)
