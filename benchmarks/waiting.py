"""Letting a window work, and seeing how long it stalls."""

import time

from qtpy.QtCore import QEventLoop, Qt, QTimer

HEARTBEAT_MS = 5


class Heartbeat:
    """The longest time for which the event loop served no timer."""

    def __init__(self):
        self.longest_s, self._last = 0.0, time.perf_counter()
        self._timer = QTimer(timeout=self._beat, timerType=Qt.TimerType.PreciseTimer)
        self._timer.start(HEARTBEAT_MS)

    def _beat(self):
        now = time.perf_counter()
        self.longest_s, self._last = max(self.longest_s, now - self._last), now

    def __str__(self):
        self._timer.stop()
        return f"{1000 * self.longest_s:.0f}"


def run_until(done, at_most_s=60.0):
    loop, deadline = QEventLoop(), time.monotonic() + at_most_s
    timer = QTimer(timeout=lambda: (done() or time.monotonic() > deadline) and loop.quit())
    timer.start(10)
    loop.exec()
    timer.stop()


def run_for(seconds):
    run_until(lambda: False, seconds)
