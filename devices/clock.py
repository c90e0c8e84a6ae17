"""The bench's time: real, or virtual so that a simulated night passes in seconds."""

import threading
import time

from ..optics import Progress


class Clock:
    """Real time, on the scale of `time.perf_counter`."""

    virtual = False

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, progress: Progress | None = None) -> None:
        end = self.now() + seconds
        # A cancellable wait overshoots by up to 16 ms on Windows, so it stops short of the end.
        while progress is not None and (left := end - self.now()) > 0.04:
            progress.sleep(min(left - 0.02, 0.2))
        if (left := end - self.now()) > 0:
            time.sleep(left)
        if progress is not None:
            progress.check()


class VirtualClock(Clock):
    """Time that passes only when someone sleeps."""

    virtual = True

    def __init__(self) -> None:
        self._now = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float, progress: Progress | None = None) -> None:
        if progress is not None:
            progress.check()
        with self._lock:
            self._now += max(seconds, 0.0)
