"""The program behind `monitor_slm`: a borderless window that fills the SLM's screen.

It reads patterns as raw bytes from its standard input, and answers each with a line of JSON once
it is on the screen. Without arguments, it lists the screens.
"""

import json
import signal
import sys
import threading
import time
from typing import Any

from qtpy.QtCore import Qt, Signal  # pyright: ignore[reportPrivateImportUsage]
from qtpy.QtGui import QImage, QPainter, QScreen
from qtpy.QtWidgets import QApplication, QWidget
from wakepy import keep

_OPENING_S = 10.0


class PatternWindow(QWidget):
    arrived = Signal(object)

    def __init__(self, screen: QScreen, shape: tuple[int, int]) -> None:
        kind = Qt.WindowType
        # It takes no focus, so keys and clicks stay with the user's own windows.
        flags = kind.FramelessWindowHint | kind.WindowStaysOnTopHint | kind.WindowDoesNotAcceptFocus
        super().__init__(None, flags)
        self._shape, self._screen_name = shape, screen.name()
        self._pixels = bytes(shape[0] * shape[1])
        self.setWindowTitle("phasescope SLM")
        self.setCursor(Qt.CursorShape.BlankCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setScreen(screen)
        self.setGeometry(screen.geometry())
        self.arrived.connect(self._present)
        self.showFullScreen()

    def fault(self) -> str | None:
        """Why a pattern would not reach the panel pixel for pixel."""
        screen, handle = self.screen(), self.windowHandle()
        if screen is None or screen.name() != self._screen_name:
            return "its screen has been unplugged or has gone to sleep"
        if handle is None or not handle.isExposed():
            return "its window is hidden"
        if self.size() != screen.size() or _true_shape(screen) != self._shape:
            return "its window no longer fills the screen at the panel's resolution"
        return None

    def read_patterns(self) -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as patterns:
            while len(pixels := patterns.read(len(self._pixels))) == len(self._pixels):
                self.arrived.emit(pixels)
        self.arrived.emit(None)

    def paintEvent(self, a0: Any) -> None:
        height, width = self._shape
        image = QImage(self._pixels, width, height, width, QImage.Format.Format_Grayscale8)
        image.setDevicePixelRatio(self.devicePixelRatioF())
        painter = QPainter(self)
        painter.drawImage(0, 0, image)
        painter.end()

    def closeEvent(self, a0: Any) -> None:
        a0.ignore()

    def _present(self, pixels: bytes | None) -> None:
        if pixels is None:
            QApplication.exit()
            return
        self._pixels = pixels
        self.raise_()
        self.repaint()
        QApplication.sync()
        _answer_with(self.fault())


def _true_shape(screen: QScreen) -> tuple[int, int]:
    size = screen.size() * screen.devicePixelRatio()
    return size.height(), size.width()


def _answer(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def _answer_with(fault: str | None) -> None:
    _answer(error=fault) if fault else _answer(shown=True)


def _serve(wanted: int | str, shape: tuple[int, int]) -> None:
    screens = list(enumerate(QApplication.screens()))
    screen = next((s for number, s in screens if wanted in (number, s.name())), None)
    if screen is None:
        listed = "; ".join(f"{number} ({s.name()})" for number, s in screens)
        return _answer(error=f"there is no such screen. The screens are: {listed}")
    if (found := _true_shape(screen)) != shape:
        return _answer(
            error=f"that screen has {list(found)} pixels (height, width), and the bench file's "
            f"shape is {list(shape)}. Choose the SLM's screen, and run it at its native resolution"
        )
    window = PatternWindow(screen, shape)
    give_up = time.monotonic() + _OPENING_S
    while window.fault() and time.monotonic() < give_up:
        QApplication.processEvents()
        time.sleep(0.01)
    with keep.presenting(on_fail="pass"):
        threading.Thread(target=window.read_patterns, daemon=True).start()
        _answer_with(window.fault())
        QApplication.exec()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    application = QApplication(["phasescope"])
    if len(sys.argv) > 1:
        wanted, shape = json.loads(sys.argv[1])
        return _serve(wanted, tuple(shape))
    primary = application.primaryScreen()
    _answer(
        screens=[
            {"name": screen.name(), "shape": _true_shape(screen), "primary": screen == primary}
            for screen in application.screens()
        ]
    )


if __name__ == "__main__":
    main()
