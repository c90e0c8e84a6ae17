"""How a long job reports on itself and learns that it should stop."""

import threading
from collections.abc import Callable

from .errors import Cancelled


class Progress:
    """Passed into a job by whoever watches it. `cancel` may be called from any thread."""

    def __init__(self, on_update: Callable[[float, str], None] | None = None) -> None:
        self._on_update = on_update
        self._cancelled = threading.Event()

    def update(self, fraction: float, message: str = "") -> None:
        """Report the share of the job that is done; raises `Cancelled` once it should stop."""
        self.check()
        if self._on_update is not None:
            self._on_update(fraction, message)

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled("Stopped at your request.")

    def sleep(self, seconds: float) -> None:
        """Wait, but no longer than it takes the user to cancel."""
        self._cancelled.wait(max(seconds, 0.0))
        self.check()

    def part(self, start: float, end: float) -> Progress:
        """For a step of the job that fills the bar from `start` to `end`."""
        step = Progress(lambda done, message: self.update(start + done * (end - start), message))
        step._cancelled = self._cancelled
        return step
