"""A model applied to the frames of a sweep."""

from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

from ...optics import PhaseResult, PhasescopeError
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

    `photons` picks the run's level; by default the one nearest the model's. While frames
    are asked for in order, the next ones are solved with them.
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
        chosen = f"Only the run's frames at a photon level of {photons:g} were used."
        self.notes = (
            *self.model.notes,
            *[chosen] * (len(self.sweep.photons) > 1),
            *unfinished_note(self.sweep, self.level),
        )
        self._ahead: dict[int, PhaseResult] = {}
        self._next_place: int | None = None

    def __call__(self, index: int) -> PhaseResult:
        place = bisect_left(self.indices, index)
        in_order, self._next_place = place == self._next_place, place + 1
        batch = self.indices[place : place + self.model.batch_size]
        if in_order and len(batch) > 1 and index not in self._ahead:
            # A bad frame fails in its own turn, and takes no other with it.
            with suppress(PhasescopeError):
                self._ahead = dict(zip(batch, self._solve(batch), strict=True))
        return self._ahead.pop(index, None) or self._solve([index])[0]

    def _solve(self, indices: list[int]) -> list[PhaseResult]:
        frames = [self.sweep.frame(index, self.level) for index in indices]
        return self.model.solve(frames, [self.sweep.pair(t, self.level).shift_px for t in indices])
