"""A camera's continuous mode, which keeps only the newest frame."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...optics import InputError


@dataclass(frozen=True)
class LiveFrame:
    """`index` counts the frames taken, also those never handed out. The time is the bench's."""

    image: NDArray[np.uint16]
    index: int
    arrived_s: float


class LiveFeed:
    """Takes frames on its own thread until it is stopped or the camera fails."""

    def __init__(self, take: Callable[[int], LiveFrame], on_demand: bool) -> None:
        self._take = take
        # On a virtual clock nothing would pace the camera, so it waits for its reader.
        self._on_demand = on_demand
        self._changed = threading.Condition()
        self._newest: LiveFrame | None = None
        self._error: Exception | None = None
        self.running = True
        self._thread = threading.Thread(target=self._run, name="phasescope live", daemon=True)
        self._thread.start()

    def newest(self, timeout_s: float | None) -> LiveFrame:
        with self._changed:
            ready = self._changed.wait_for(lambda: self._newest or not self.running, timeout_s)
            if self._error is not None:
                raise self._error
            frame, self._newest = self._newest, None
            self._changed.notify_all()
        if not ready:
            raise TimeoutError(f"No new frame came within {timeout_s:g} s.")
        if frame is None:
            raise InputError("Live view has been stopped.")
        return frame

    def stop(self) -> None:
        self._end(None)
        self._thread.join()

    def _run(self) -> None:
        index = 0
        try:
            while self.running:
                frame = self._take(index)
                index += 1
                with self._changed:
                    self._newest = frame
                    self._changed.notify_all()
                    if self._on_demand:
                        self._changed.wait_for(lambda: not (self._newest and self.running))
        except Exception as error:
            self._end(error)

    def _end(self, error: Exception | None) -> None:
        with self._changed:
            self._error = self._error or error
            self.running = False
            self._changed.notify_all()
