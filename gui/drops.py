"""Files that are dropped on a widget."""

from collections.abc import Callable
from pathlib import Path

from qtpy.QtCore import QEvent, QObject
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QWidget


class DropTarget(QObject):
    """Takes what is dropped on `widget`, or on a child of it that takes no drops itself."""

    def __init__(self, widget: QWidget, on_drop: Callable[[Path], object]) -> None:
        super().__init__(widget)
        self._on_drop = on_drop
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, a0: QObject | None, a1: QEvent | None) -> bool:
        if not isinstance(a1, QDropEvent) or not (data := a1.mimeData()):  # or a drag that nears
            return False
        files = [url.toLocalFile() for url in data.urls() if url.isLocalFile()]
        if files:
            a1.acceptProposedAction()
            if a1.type() == QEvent.Type.Drop:
                self._on_drop(Path(files[0]))
        return bool(files)
