"""Works a window as a user does, by clicks and keys, waiting on conditions and never on time."""

import math
import time
from contextlib import suppress

from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

PATIENCE_S = 200
LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def wait_until(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited in vain. {explain()}"
        QApplication.processEvents()
        time.sleep(0.01)
    return value


def usable(widget):
    wait_until(lambda: widget.isEnabled() and widget.isVisible(), widget.toolTip)
    return widget


def click(button):
    QTest.mouseClick(usable(button), LEFT, PLAIN, QPoint(8, button.height() // 2))


def type_into(field, text):
    field = usable(getattr(field, "line", field))
    field.selectAll()
    QTest.keyClicks(field, str(text)) if str(text) else QTest.keyClick(field, Qt.Key.Key_Delete)
    QTest.keyClick(field, Qt.Key.Key_Return)


def choose(box, text):
    usable(box).showPopup()
    assert box.findText(text) >= 0
    box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
    QTest.keyClick(box.view(), Qt.Key.Key_Return)
    box.hidePopup()


def press(window, key):
    """Another test's window on the same screen may have taken the focus."""
    QApplication.setActiveWindow(window)
    QTest.keyClick(window, getattr(Qt.Key, f"Key_{key}"))


def turn_wheel(widget, notches, modifier=PLAIN):
    centre = QPointF(widget.rect().center())
    turn, none = QPoint(0, 120 * notches), Qt.MouseButton.NoButton
    phase = Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(
        widget, QWheelEvent(centre, centre, QPoint(), turn, none, modifier, phase, False)
    )


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas.native


def drag(viewer, start_um, end_um):
    """From one (y, x) of the scene to another."""
    canvas, camera = canvas_of(viewer), viewer.scene.camera

    def pixel(point):
        dy, dx = ((p - c) * camera.zoom for p, c in zip(point, camera.center[-2:], strict=True))
        return QPoint(round(canvas.width() / 2 + dx), round(canvas.height() / 2 + dy))

    QTest.mousePress(canvas, LEFT, PLAIN, pixel(start_um))
    QTest.mouseMove(canvas, pixel(end_um))
    # napari thins out mouse moves, so this one may be handled later.
    wait_until(lambda: math.dist(viewer.cursor.position[-2:], end_um) < 3 / camera.zoom)
    QTest.mouseRelease(canvas, LEFT, PLAIN, pixel(end_um))


def drop(widget, path):
    """On the nearest widget that takes drops, as Qt would."""
    while not widget.acceptDrops():
        widget = widget.parentWidget()
    data, copy = QMimeData(), Qt.DropAction.CopyAction
    data.setUrls([QUrl.fromLocalFile(str(path))])
    QApplication.sendEvent(widget, QDragEnterEvent(QPoint(), copy, data, LEFT, PLAIN))
    QApplication.sendEvent(widget, QDropEvent(QPointF(), copy, data, LEFT, PLAIN))


def open_tab(window, name):
    bar = window.tabs.tabBar()
    index = [bar.tabText(index) for index in range(bar.count())].index(name)
    QTest.mouseClick(bar, LEFT, PLAIN, bar.tabRect(index).center())


def finished(job):
    """What the job says at its end; it must not be an error."""
    wait_until(lambda: not job.running, job.message.text)
    assert job.message.tone != "error", job.message.text()
    return job.message.text()


def connect(window, source):
    window.toolbar.connect_to(str(source))
    wait_until(lambda: not window.session.waiting)
    assert window.session.bench, window.notice.text()
    return window.session.bench


def dispose(viewer):
    with suppress(RuntimeError):  # its window has closed already
        viewer.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
