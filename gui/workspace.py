"""What the panels of one window share."""

from napari import Viewer
from qtpy.QtCore import QObject, QTimer, Signal

from .jobs import Job
from .preferences import Preferences
from .screen import Screen
from .threads import GuiThread

TICK_MS = 200


class Workspace(QObject):
    """Panels redraw their state on `changed`, which also ticks for what devices change unasked."""

    changed = Signal()

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self.viewer = viewer
        self.gui = GuiThread()
        self.screen = Screen(viewer)
        self.preferences = Preferences()
        self.jobs: list[Job] = []
        self.closing = False
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.changed)
        self._timer.start(TICK_MS)

    def new_job(self, name: str, stop_label: str = "Cancel") -> Job:
        job = Job(self.gui, name, stop_label)
        job.changed.connect(self.changed)
        self.jobs.append(job)
        return job

    def close(self) -> None:
        self._timer.stop()
        self.preferences.save()
