"""What is known about a run before its first frame."""

import math
import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from ...optics import InputError, Optics
from ..durable import plain_json
from ..errors import reading, refuse_newer_format
from ..software import software_version
from ..zarr_image import METADATA, Axis, own_attributes, plane_axes, time_axis

FORMAT_VERSION = 1
JOURNAL = "journal.jsonl"
MAX_FRAMES = 20_000_000


def is_run(path: str | Path) -> bool:
    return (Path(path) / JOURNAL).is_file() or own_attributes(Path(path)).get("content") == "run"


@dataclass(frozen=True)
class RunHeader:
    """In a sweep, `timepoints` counts the patterns and `channels` names the photon levels.

    `z_um` is each plane's planned defocus. `plan`, `bench` and `calibration` hold JSON values.
    """

    kind: Literal["stack", "sweep"]
    frame_shape: tuple[int, ...]
    dtype: str = "uint16"
    timepoints: int = 1
    channels: tuple[str, ...] = ("frames",)
    z_um: tuple[float, ...] = (0.0,)
    optics: Optics | None = None
    interval_s: float | None = None
    plan: dict[str, Any] = field(default_factory=dict)
    bench: dict[str, Any] = field(default_factory=dict)
    calibration: dict[str, Any] | None = None
    simulated: bool = False
    sample: str = ""
    notes: str = ""
    software: str = field(default_factory=software_version)
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        # So that a header equals itself read back, whatever sequences and scalars it was given.
        as_stored = {
            "frame_shape": tuple(map(int, self.frame_shape)),
            "dtype": np.dtype(self.dtype).name,
            "timepoints": int(self.timepoints),
            "channels": tuple(map(str, self.channels)),
            "z_um": tuple(map(float, self.z_um)),
        } | {name: plain_json(getattr(self, name)) for name in ("plan", "bench", "calibration")}
        for name, value in as_stored.items():
            object.__setattr__(self, name, value)
        if not 1 <= math.prod(self.shape) <= MAX_FRAMES:
            raise InputError(
                f"A run holds from 1 to {MAX_FRAMES:,} frames, not {math.prod(self.shape):,}."
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """The slots for frames: (t, c, z)."""
        return self.timepoints, len(self.channels), len(self.z_um)

    @property
    def size_bytes(self) -> int:
        """Of the frames alone."""
        return math.prod(self.shape + self.frame_shape) * np.dtype(self.dtype).itemsize

    @property
    def pixel_um(self) -> float | None:
        return self.optics.pixel_um if self.optics else None

    def axes(self) -> list[Axis]:
        return [time_axis(self.interval_s), Axis("c"), self._z_axis(), *plane_axes(self.pixel_um)]

    def _z_axis(self) -> Axis:
        """OME-Zarr can only state even steps, so any other z axis counts planes, with no unit."""
        steps = np.diff(self.z_um)
        if len(steps) and steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0):
            return Axis("z", "micrometer", float(steps.mean()), self.z_um[0])
        return Axis("z")

    def attributes(self) -> dict[str, Any]:
        return {"content": "run", "format_version": FORMAT_VERSION} | plain_json(asdict(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            raise InputError(f"There is no run at {path}. Check the name.")
        if not is_run(path):
            raise InputError(
                f"{path} is not a phasescope run. Name the folder that `phasescope stack` or "
                "`phasescope sweep` made."
            )
        stored = own_attributes(path)
        with reading(path / METADATA):
            refuse_newer_format(path, stored.pop("format_version"), FORMAT_VERSION)
            del stored["content"]
            optics = stored.pop("optics")
            return cls(**stored, optics=Optics(**optics) if optics else None)
