"""The two kinds of run: z-stacks with their phase, and sweeps with their patterns."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...storage import Run
from ...storage.sweep import PATTERNS, SweepRun
from .base import Contents, Picture, Place, phase_picture

NOT_TAKEN = "not taken yet"


def heading(run: Run) -> list[str]:
    return [
        run.header.sample,
        "" if run.complete else f"{run.frame_count:,} of {run.expected:,} frames",
    ]


class StackContents(Contents):
    """The plane slider runs in order of z, whatever the order in which the planes were taken."""

    def __init__(self, run: Run) -> None:
        header = run.header
        super().__init__(
            run.path, {"time": header.timepoints, "plane": len(header.z_um)}, header.simulated
        )
        self._run = run
        self._slots: list[int] = np.argsort(header.z_um, kind="stable").tolist()
        self._in_focus = int(np.abs(np.sort(header.z_um)).argmin())
        self._phase = lru_cache(1)(run.phase)
        self._phase_times = set(run.phase_timepoints)

    def pictures(self) -> list[Picture]:
        header = self._run.header
        pictures = [
            Picture("Frames", header.frame_shape, header.dtype, header.pixel_um, self._frame)
        ]
        if self._phase_times and header.optics:
            pixel_um, wavelength_um = header.optics.pixel_um, header.optics.wavelength_um
            pictures.append(phase_picture(header.frame_shape, pixel_um, wavelength_um, self._read))
        return pictures

    def describe(self, *place: int) -> list[str]:
        run, (t, plane) = self._run, place
        slot = self._slots[plane]
        facts = [f"z = {run.z_um(t)[slot]:+.2f} µm" if run.has(t, 0, slot) else NOT_TAKEN]
        if run.header.timepoints > 1 and run.has(t) and run.has(0):
            facts.append(f"t = {run.record(t)['time'] - run.record(0)['time']:.1f} s")
        if t in self._phase_times:
            facts.append(f"phase by {self._phase(t).method}")
        return [*heading(run), ", ".join(facts)]

    def first_place(self) -> Place:
        if self._run.being_written and (newest := self.newest_place()):
            return newest
        taken = self._run.has(0, 0, self._slots[self._in_focus])
        return 0, self._in_focus if taken else self._slots.index(0)

    def newest_place(self) -> Place | None:
        return (max(self._phase_times), self._in_focus) if self._phase_times else None

    def refresh(self) -> bool:
        if not self._run.refresh():
            return False
        self._phase.cache_clear()
        self._phase_times = set(self._run.phase_timepoints)
        return True

    def _frame(self, t: int, plane: int) -> NDArray | None:
        slot = self._slots[plane]
        return self._run.frame(t, 0, slot) if self._run.has(t, 0, slot) else None

    def _read(self, t: int, plane: int) -> NDArray | None:
        return self._phase(t).phase if t in self._phase_times else None


class SweepContents(Contents):
    def __init__(self, run: Run) -> None:
        self._sweep = sweep = SweepRun(run.path)
        super().__init__(
            run.path, {"level": len(sweep.photons), "pair": sweep.count}, sweep.simulated
        )
        self._run = sweep.run
        self._names = sweep.names

    def pictures(self) -> list[Picture]:
        from ...optics import Calibration  # loads torch, which a z-stack does without

        sweep, header = self._sweep, self._run.header
        geometry = Calibration.from_json(sweep.calibration).geometry if sweep.calibration else None
        pixel_um = geometry.camera_pixel_um if geometry else None
        frames = Picture("Frames", sweep.frame_shape, header.dtype, pixel_um, self._frame)
        pitch_um = geometry.pixel_um if geometry else None
        look = {"contrast_limits": (0, 255)}
        return [
            frames,
            Picture("Patterns", sweep.pattern_shape, np.uint8, pitch_um, self._read, look),
        ]

    def describe(self, *place: int) -> list[str]:
        level, t = place
        facts = [self._names[t], NOT_TAKEN]
        if self._run.has(t, level):
            pair = self._sweep.pair(t, level)
            facts[1:] = [
                f"{pair.photons:.3g} photons a pixel",
                "unverifiable" * (not pair.verified),
            ]
        return [*heading(self._run), ", ".join(filter(None, facts))]

    def first_place(self) -> Place:
        return (self._run.being_written and self.newest_place()) or (0, 0)

    def newest_place(self) -> Place | None:
        taken = np.argwhere(self._run.present[:, :, 0].T)
        return tuple(taken[-1].tolist()) if len(taken) else None

    def refresh(self) -> bool:
        return self._sweep.refresh() > 0

    def _frame(self, level: int, t: int) -> NDArray | None:
        return self._sweep.frame(t, level) if self._run.has(t, level) else None

    def _read(self, level: int, t: int) -> NDArray | None:
        return self._run.image(PATTERNS, t) if self._run.present[t].any() else None
