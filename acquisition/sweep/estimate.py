"""The time and the disk space that a sweep will take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from ...devices import Bench
from ...optics import Calibration, Progress
from ...storage import bytes_text, free_bytes
from ..calibration import choose_light
from ..engine import Engine, shot
from .recovery import persist

CHECK_UP_EVERY = 500
FIRST_CHECK_UP_FRAMES, LATER_CHECK_UP_FRAMES = 8, 2
FILE_OVERHEAD_BYTES = 5000  # a part-filled disk block and a journal line
SPARE_BYTES = 2_000_000  # the report and the metadata


@dataclass(frozen=True)
class Estimate:
    """For the `pairs` still to be taken. `seconds` leaves out cooling, calibration and retakes."""

    pairs: int
    seconds: float
    size_bytes: int
    free_bytes: int
    virtual_time: bool = False

    def __str__(self) -> str:
        duration = timedelta(seconds=math.ceil(self.seconds))
        clock = " of simulated time" if self.virtual_time else ""
        return (
            f"{self.pairs:,} pairs will take about {duration} (h:mm:ss){clock} and "
            f"{bytes_text(self.size_bytes)} of the {bytes_text(self.free_bytes)} free on the disk."
        )


def estimate_rest(
    path: Path,
    bench: Bench,
    calibration: Calibration,
    pairs: dict[float, int],
    patterns: int,
    progress: Progress,
) -> Estimate:
    """`pairs` maps photon levels to counts. It takes two dark frames."""
    return Estimate(
        sum(pairs.values()),
        _duration_s(bench, calibration, pairs, progress),
        needed_bytes(bench, list(pairs.values()), patterns),
        free_bytes(path),
        bench.clock.virtual,
    )


def frames_with_check_ups(pairs: int) -> int:
    later = pairs // CHECK_UP_EVERY + 1
    return pairs and pairs + 2 * (FIRST_CHECK_UP_FRAMES + later * LATER_CHECK_UP_FRAMES)


def needed_bytes(bench: Bench, pairs: Sequence[int], patterns: int) -> int:
    """`pairs` has a count for each photon level, and `patterns` counts those yet to be stored."""
    frame_bytes = 2 * math.prod(bench.require_camera("A sweep").shape) + FILE_OVERHEAD_BYTES
    pattern_bytes = math.prod(pattern_shape(bench)) + FILE_OVERHEAD_BYTES
    frames = sum(map(frames_with_check_ups, pairs))
    return frames * frame_bytes + patterns * pattern_bytes + SPARE_BYTES


def pattern_shape(bench: Bench) -> tuple[int, int]:
    return bench.require_slm("A sweep").config.pattern_shape


def _duration_s(
    bench: Bench, calibration: Calibration, pairs: dict[float, int], progress: Progress
) -> float:
    assert calibration.settling is not None
    rest_s = calibration.settling.wait_ms / 1000 + _readout_s(bench, progress)
    return sum(
        frames_with_check_ups(count)
        * (rest_s + choose_light(bench, calibration, photons).exposure_ms / 1000)
        for photons, count in pairs.items()
    )


def _readout_s(bench: Bench, progress: Progress) -> float:
    """Timed on dark frames: what a frame takes beyond its exposure."""

    def timed() -> float:
        started_s = bench.now()
        exposure_ms = engine.take(shot(dark=True)).settings["exposure_ms"]
        return max(bench.now() - started_s - exposure_ms / 1000, 0.0)

    with Engine(bench, progress) as engine:
        return min(persist(engine, timed) for _ in range(2))
