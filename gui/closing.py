"""The window closes only once its jobs have stopped and the bench is safe."""

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMessageBox

from .session import Session
from .workspace import Workspace

SHUT_DOWN_S = 60.0
KEPT = "All that was recorded is kept, and a sweep or training can be resumed."


class CloseGuard(QObject):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace)
        self._main = main = workspace.main
        self._workspace = workspace
        self._session = session
        self.question = QMessageBox(main)
        self.question.setWindowTitle("phasescope")
        self.question.setInformativeText(KEPT)
        self.leave = self.question.addButton("Stop and close", QMessageBox.ButtonRole.AcceptRole)
        self.stay = self.question.addButton("Keep running", QMessageBox.ButtonRole.RejectRole)
        self.question.setDefaultButton(self.stay)
        self.question.accepted.connect(self._wind_down)
        main.installEventFilter(self)

    def eventFilter(self, a0: QObject | None, a1: QEvent | None) -> bool:
        if a1 is None or a1.type() != QEvent.Type.Close:
            return False
        if self._is_at_rest():
            self._session.end_thread()
            self._workspace.close()
            return False
        a1.ignore()
        running = " ".join(filter(None, (job.why_busy() for job in self._workspace.jobs)))
        if running and not self._workspace.closing:
            self.question.setText(f"{running} Close all the same?")
            self.question.open()
        else:
            self._wind_down()
        return True

    def shut_down(self) -> None:
        """The same, but waiting, for when the event loop has already ended."""
        if self._workspace.closed:
            return
        self._cancel_jobs()
        self._session.connect_bench(None)
        self._session.end_thread(SHUT_DOWN_S)
        for job in self._workspace.jobs:
            job.wait(SHUT_DOWN_S)
        self._workspace.close()

    def _is_at_rest(self) -> bool:
        session = self._session
        return not (
            session.bench or session.waiting or any(j.running for j in self._workspace.jobs)
        )

    def _cancel_jobs(self) -> None:
        self._workspace.closing = True
        for job in self._workspace.jobs:
            job.cancel()

    def _wind_down(self) -> None:
        if not self._workspace.closing:
            self._cancel_jobs()
            self._session.connect_bench(None)
            self._session.noticed.emit("Closing once the bench is safe…", "warning")
            self._workspace.changed.connect(self._close_at_rest)

    def _close_at_rest(self) -> None:
        if self._is_at_rest():
            self._workspace.changed.disconnect(self._close_at_rest)
            if self._session.left_unsafe:  # the user must read what to do; a second try closes
                self._workspace.closing = False
            else:
                self._main.close()
