"""The base of every panel: a form whose controls say why they cannot be used."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QFormLayout, QPushButton, QVBoxLayout, QWidget

from ..controls import Message
from ..workspace import Workspace

if TYPE_CHECKING:  # `view` loads no device code
    from ...devices import Bench
    from ..session import Session

Reason = Callable[[], str | None]


class Panel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.form = QFormLayout()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(self.form)
        column.addStretch(1)
        self.form.setContentsMargins(8, 6, 8, 6)
        self.form.setVerticalSpacing(4)
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self._gates: list[tuple[QWidget, str, tuple[Reason, ...]]] = []
        self._explained: tuple[QWidget, Message] | None = None
        workspace.changed.connect(self._redraw)

    def gate(self, widget: QWidget, *reasons: Reason) -> None:
        """`widget` is disabled while there is a reason, and the first one is its tooltip."""
        self._gates.append((widget, widget.toolTip(), reasons))

    def add_actions(self, buttons: QWidget, main: QPushButton) -> None:
        """A row of buttons, with the reason in view below it while `main` is disabled."""
        main.setProperty("main", True)
        hint = Message()
        hint.setStyleSheet("font-style: italic")
        self._explained = main, hint
        self.form.addRow(buttons)
        self.form.addRow(hint)

    def show_row(self, field: QWidget, visible: bool) -> None:
        if self.form.isRowVisible(field) != visible:
            self.form.setRowVisible(field, visible)

    def redraw(self) -> None:
        """Show the present state. Called several times a second while the panel is in view."""

    def showEvent(self, a0: QShowEvent | None) -> None:
        self._redraw()

    def _redraw(self) -> None:
        if not self.isVisible():
            return
        self.redraw()
        for widget, tip, reasons in self._gates:
            reason = next(filter(None, (why() for why in reasons)), None)
            widget.setEnabled(reason is None)
            widget.setToolTip(reason or tip)
        if self._explained:
            main, hint = self._explained
            working = any(job.running and self.isAncestorOf(job) for job in self.workspace.jobs)
            hint.say(main.toolTip())
            self.show_row(hint, not (main.isEnabled() or working))


class BenchPanel(Panel):
    def __init__(self, workspace: Workspace, session: Session) -> None:
        super().__init__(workspace)
        self.session = session
        session.connected.connect(self._bench_changed)

    def fit_bench(self, bench: Bench) -> None:
        """Take on the limits and choices of a bench that has just connected."""

    def _bench_changed(self) -> None:
        if self.session.bench:
            self.fit_bench(self.session.bench)
