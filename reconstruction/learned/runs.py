"""A model applied to the frames of a sweep."""

from pathlib import Path

from ...optics import PhaseResult
from ...storage.sweep import SweepRun
from .model import PhaseModel
from .setting import Setting


def unfinished_note(sweep: SweepRun, level: int) -> tuple[str, ...]:
    taken = len(sweep.indices(level))
    if taken == sweep.count:
        return ()
    return (f"The run is unfinished: it has {taken} of its {sweep.count} pairs at this level.",)


class RunReconstruction:
    """Call it with one of `indices`. It uses the run's own calibration and its log of drift.

    `photons` picks the run's level; by default the one nearest the model's.
    """

    def __init__(self, model: PhaseModel, run: str | Path, photons: float | None = None) -> None:
        self.sweep = SweepRun(run)
        if photons is None:
            photons = min(
                self.sweep.photons, key=lambda p: max(p / model.photons, model.photons / p)
            )
        self.level = self.sweep.level(photons)
        self.model = model.for_setting(Setting.of_sweep(self.sweep, self.level))
        self.indices, self.expected = self.sweep.indices(self.level), self.sweep.count
        self.notes = (*self.model.notes, *unfinished_note(self.sweep, self.level))

    def __call__(self, index: int) -> PhaseResult:
        drift = self.sweep.pair(index, self.level).shift_px
        return self.model(self.sweep.frame(index, self.level), drift)
