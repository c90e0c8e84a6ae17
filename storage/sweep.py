"""Reading the pairs of a sweep run. It needs no bench, and works while the run still grows."""

import math
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..optics import InputError
from .errors import reading
from .runs.reader import Run

PATTERNS, DARKS, REFERENCES = "patterns", "darks", "references"
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class PairRecord:
    """What was measured as a pair was taken.

    `photons` is the flux a camera pixel in the unmodulated beam. `shift_px` is the image's drift
    (y, x) from its calibrated place, in camera pixels. A pair is not `verified` if its pattern was
    too like a blank or the pattern before for the frame to tell them apart.
    """

    photons: float
    shift_px: tuple[float, float]
    verified: bool
    attempt: int
    time: float
    settings: dict[str, Any]

    @classmethod
    def from_journal(cls, line: dict[str, Any]) -> Self:
        dy, dx = line["shift_px"]
        return cls(
            line["photons"],
            (dy, dx),
            line["verified"],
            line["attempt"],
            line["time"],
            line["settings"],
        )


def resume_command(path: Path) -> str:
    """To be pasted into a shell, whatever the run's name holds."""
    words = ["phasescope", "sweep", str(path), "--resume"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def lacking_groups(run: Run, level: int) -> list[str]:
    """Darks or references, if this photon level has none."""
    return [group for group in (DARKS, REFERENCES) if not _at_level(run, group, level)]


def _at_level(run: Run, group: str, level: int) -> list[int]:
    return [i for i in run.indices(group) if run.image_record(group, i).get("level") == level]


class SweepRun:
    """Pair `t` at photon level `level` is `frame(t, level)` with `pattern(t)`."""

    def __init__(self, path: str | Path) -> None:
        self.run = Run(path)
        header = self.run.header
        if header.kind != "sweep":
            raise InputError(f"{path} is a {header.kind}, not a sweep. Record one with `sweep`.")
        self.path = self.run.path
        self.count: int = header.timepoints
        self.photons: tuple[float, ...] = tuple(header.plan["photons"])
        self.frame_shape = header.frame_shape
        self.pattern_shape: tuple[int, int] = tuple(header.plan["pattern_shape"])
        self.calibration: dict[str, Any] = header.calibration or {}
        self.simulated: bool = header.simulated

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    @property
    def complete(self) -> bool:
        return self.run.complete

    @property
    def names(self) -> list[str]:
        """Each pattern's file, within its folder."""
        return self.run.header.plan["files"] or [f"pattern {t}" for t in range(self.count)]

    def refresh(self) -> int:
        """Take in what the sweep has written since; returns the number of new journal lines."""
        return self.run.refresh()

    def level(self, photons: float | None = None) -> int:
        """The number of a photon level; by default that of the run's first."""
        for level, recorded in enumerate(self.photons):
            if photons is None or math.isclose(photons, recorded, rel_tol=1e-6):
                return level
        levels = ", ".join(f"{recorded:g}" for recorded in self.photons)
        raise InputError(f"{self.path} has no level of {photons:g} photons. It has: {levels}.")

    def indices(self, level: int = 0, split: str = "all") -> list[int]:
        """The patterns of a split that have a frame at this level."""
        if split not in (*SPLITS, "all"):
            raise InputError(f"There is no split {split!r}. Use {', '.join(SPLITS)} or all.")
        present = np.flatnonzero(self.run.present[:, level, 0])
        held_out = self.run.header.plan["split"]
        if split == "train":
            present = np.setdiff1d(present, held_out["validation"] + held_out["test"])
        elif split != "all":
            present = present[np.isin(present, held_out[split])]
        return present.tolist()

    def frame(self, t: int, level: int = 0) -> NDArray[np.uint16]:
        return self.run.frame(t, level)

    def pattern(self, t: int) -> NDArray[np.uint8]:
        return self.run.image(PATTERNS, t)

    def pair(self, t: int, level: int = 0) -> PairRecord:
        with reading(self.run.contents.journal_path):
            return PairRecord.from_journal(self.run.record(t, level))

    def dark(self, level: int = 0) -> NDArray[np.float32]:
        """The mean of the frames taken with the shutter closed, in counts."""
        return self._mean(DARKS, level)

    def reference(self, level: int = 0) -> NDArray[np.float32]:
        """The mean of the frames taken with a blank SLM, in counts."""
        return self._mean(REFERENCES, level)

    def _mean(self, group: str, level: int) -> NDArray[np.float32]:
        run = self.run
        found = _at_level(run, group, level)
        if not found:
            raise InputError(f"{self.path} has no {group} at {self.photons[level]:g} photons.")
        total = np.zeros(self.frame_shape, np.float64)
        for index in found:
            total += run.image(group, index)
        return (total / len(found)).astype(np.float32)
