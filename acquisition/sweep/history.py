"""A sweep's night, as its journal tells it."""

from collections import Counter, deque
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from ...storage import Run

MAX_LISTED = 200
PAIR_FIELDS = [
    ("time", "f8"),
    ("photons", "f4"),
    ("dy_px", "f4"),
    ("dx_px", "f4"),
    ("contrast", "f4"),
    ("verified", "?"),
]


class History:
    """`pairs` is (pattern, level), and `present` marks those that were taken."""

    def __init__(self, run: Run) -> None:
        self.present = run.present[..., 0]
        self.pairs = np.zeros(self.present.shape, PAIR_FIELDS)
        self.retake_causes: Counter[str] = Counter()
        self.latest_retakes: deque[dict[str, Any]] = deque(maxlen=MAX_LISTED)
        self.temperatures: list[tuple[float, float]] = []
        self.starts_and_stops: list[dict[str, Any]] = []
        self.lit_darks = 0
        for line in run.records():
            # A line that lacks its fields tells nothing, and must not cost the night its report.
            with suppress(LookupError, TypeError, ValueError, OverflowError, OSError):
                datetime.fromtimestamp(line["time"])
                self._take_in(line)

    @property
    def retakes(self) -> int:
        return self.retake_causes.total()

    @property
    def unverifiable(self) -> int:
        return int((self.present & ~self.pairs["verified"]).sum())

    def _take_in(self, line: dict[str, Any]) -> None:
        match line["kind"]:
            case "frame":
                t, level, _ = line["index"]
                seen = (line["photons"], *line["shift_px"], line["contrast"], line["verified"])
                self.pairs[t, level] = (line["time"], *seen)
            case "retake":
                told = {name: line[name] for name in ("time", "pattern", "attempt", "problem")}
                told["level"] = range(self.present.shape[1])[line["level"]]
                self.retake_causes[line["cause"]] += 1
                self.latest_retakes.append(told)
            case "darks":
                self.lit_darks += bool(line.get("lit"))
            case "check-up" if line["temperature_c"] is not None:
                self.temperatures.append((line["time"], float(line["temperature_c"])))
            case "started" | "paused" | "stopped" | "finished":
                self.starts_and_stops.append(line)
