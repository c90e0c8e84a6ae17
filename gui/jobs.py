"""A long job as the user sees it: a bar, a way to stop it, and how it ended."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QGridLayout, QProgressBar, QWidget

from ..optics import Cancelled, Progress
from .controls import Message, button
from .threads import GuiThread, Signal, plain_message
from .wording import duration

Submit = Callable[[Callable[[], None]], None]

BAR_STEPS = 1000
PROGRESS_MS = 150  # each change repaints the whole window
ESTIMATE_AFTER_S = 10


def in_new_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


class Job(QWidget):
    """Runs one piece of work at a time. `name` starts a sentence: "The sweep"."""

    changed = Signal()

    def __init__(self, gui: GuiThread, name: str, stop_label: str = "Cancel") -> None:
        super().__init__()
        self.name = name
        self.running = False
        self.message = Message()
        self.stop_button = button(stop_label, self.cancel)
        self._bar = QProgressBar()
        self._bar.setRange(0, BAR_STEPS)
        self._paced_from: tuple[float, float] | None = None  # a time, and the share done by then
        self._gui = gui
        self._progress = Progress()
        self._reported: deque[tuple[float, str]] = deque()
        self._ticks = QTimer(self)
        self._ticks.timeout.connect(self._show_progress)
        self._idle = threading.Event()
        self._idle.set()
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._bar, 0, 0)
        layout.addWidget(self.stop_button, 0, 1)
        layout.addWidget(self.message, 1, 0, 1, 2)
        layout.setColumnStretch(0, 1)
        self._set_running(False)

    def start[T](
        self,
        work: Callable[[Progress], T],
        on_done: Callable[[T], str],
        submit: Submit = in_new_thread,
    ) -> None:
        """`work` runs in another thread; `on_done` runs in the window's and returns what to say."""
        self._reported = reported = deque(maxlen=1)
        self._progress = progress = Progress(lambda *news: reported.append(news))
        self._idle.clear()

        def attempt() -> None:
            try:
                progress.check()
                self._gui.post(self._succeed, on_done, work(progress))
            except Exception as error:
                self._gui.post(self._fail, plain_message(error), isinstance(error, Cancelled))
            finally:
                self._idle.set()

        self._bar.setValue(0)
        self._bar.setFormat("%p%")
        self._paced_from = None
        self.message.say("Starting…")
        self._set_running(True)
        submit(attempt)

    def cancel(self) -> None:
        if self.running:
            self._progress.cancel()
            self.message.say("Stopping…")

    @property
    def cancelled(self) -> bool:
        return self._progress.cancelled

    def wait(self, timeout_s: float) -> None:
        self._idle.wait(timeout_s)

    def why_busy(self) -> str | None:
        return f"{self.name} is running." if self.running else None

    def _show_progress(self) -> None:
        if self._reported and not self._progress.cancelled:
            fraction, text = self._reported.pop()
            self._bar.setFormat(f"%p%{self._time_left(fraction)}")
            self._bar.setValue(round(fraction * BAR_STEPS))
            self.message.say(text or f"{self.name} is running.")

    def _time_left(self, fraction: float) -> str:
        if self._paced_from is None or round(fraction * BAR_STEPS) < max(self._bar.value(), 1):
            self._paced_from = time.monotonic(), fraction
        elapsed_s, done = time.monotonic() - self._paced_from[0], fraction - self._paced_from[1]
        if elapsed_s < ESTIMATE_AFTER_S or done <= 0:
            return ""
        return f", about {duration(elapsed_s / done * (1 - fraction))} left"

    def _succeed(self, on_done: Callable[[Any], str], value: object) -> None:
        try:
            self.message.say(on_done(value))
        finally:
            self._set_running(False)

    def _fail(self, text: str, cancelled: bool) -> None:
        self.message.say(text, "plain" if cancelled else "error")
        self._set_running(False)

    def _set_running(self, running: bool) -> None:
        self.running = running
        self._ticks.start(PROGRESS_MS) if running else self._ticks.stop()
        self._bar.setVisible(running)
        self.stop_button.setVisible(running)
        self.changed.emit()
