"""A bench whose camera plays given frames at a set pace, so that a benchmark times only us."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..config.load import load_bench, merged
from ..config.schema import BenchConfig
from .world import FrameSource


class ReplayBench(BenchConfig):
    frames: Any = Field(exclude=True)


def replay_bench(
    frames: NDArray[np.uint16] | FrameSource,
    *,
    exposure_ms: float | None = None,
    readout_ms: float = 0.0,
    base: str = "sim",
    overrides: Mapping[str, Any] | None = None,
) -> BenchConfig:
    """`base` with another camera. An array (frame, y, x) is played round and round.

    A function is given the `OpticalState` of each exposure, and returns a frame of the size of
    the bench's sensor. Frames pass neither the shutter nor the ND filter.
    """
    camera: dict[str, Any] = {} if exposure_ms is None else {"exposure_ms": exposure_ms}
    source = frames
    if isinstance(frames, np.ndarray):
        camera["sensor_shape"] = frames.shape[1:]
        played = cycle(frames)
        source = lambda _state: next(played)  # noqa: E731
    changes = {"camera": camera, "simulator": {"readout_ms": readout_ms}}
    return ReplayBench(**dict(load_bench(base, merged(changes, overrides or {}))), frames=source)
