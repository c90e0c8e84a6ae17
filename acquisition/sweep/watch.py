"""Looking in on a sweep from another thread, and pausing it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import time

import numpy as np
from numpy.typing import NDArray

FLUX_HISTORY = 2000


@dataclass(frozen=True)
class LatestPair:
    """`photons` is the level asked for, and `flux` what this frame had."""

    index: int
    photons: float
    frame: NDArray[np.uint16]
    pattern: NDArray[np.uint8]
    flux: float


class SweepWatch:
    """Poll its attributes, or give it callbacks, which come on the sweep's own threads.

    To stop the sweep, cancel its `Progress`.
    """

    def __init__(
        self,
        on_pair: Callable[[LatestPair], object] | None = None,
        on_message: Callable[[str], object] | None = None,
    ) -> None:
        self.paused = False
        self.latest: LatestPair | None = None
        self.retakes = 0
        self.message = ""
        self._flux: deque[tuple[float, float]] = deque(maxlen=FLUX_HISTORY)
        self._on_pair, self._on_message = on_pair, on_message

    def pause(self) -> None:
        """The sweep waits before its next pair, with the shutter closed."""
        self.paused = True

    def resume(self) -> None:
        self.paused = False

    @property
    def flux(self) -> list[tuple[float, float]]:
        """The Unix time and photons a pixel of the latest pairs."""
        return list(self._flux)

    def say(self, message: str) -> None:
        self.message = message
        if self._on_message is not None:
            self._on_message(message)

    def saved(self, pair: LatestPair) -> None:
        self.latest = pair
        self._flux.append((time(), pair.flux))
        if self._on_pair is not None:
            self._on_pair(pair)
