"""What happens to a frame while the next is exposed: it is checked, then saved or sent back."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from ...storage import RunWriter
from ...storage.sweep import DARKS, PATTERNS, REFERENCES
from ..engine import Frame
from ..engine_worker import Worker
from .check import BLANK, PairChecker, Verdict
from .patterns import Pattern, has_pattern
from .watch import LatestPair, SweepWatch


@dataclass
class Slot:
    """A frame that is wanted: of pattern `t`, or with None a reference of the blank SLM."""

    t: int | None
    pattern: Pattern
    attempts: int = 0
    may_be_faint: bool = False

    @property
    def name(self) -> str:
        return BLANK if self.t is None else f"pattern {self.t}"


class Pipeline:
    """Checking and writing have a thread each. Leaving the `with` block finishes both queues."""

    def __init__(
        self, writer: RunWriter, level: int, checker: PairChecker, watch: SweepWatch
    ) -> None:
        self._writer, self._level, self._checker, self._watch = writer, level, checker, watch
        self.rejected: deque[tuple[Slot, Verdict]] = deque()
        self.recent_photons: deque[float] = deque(maxlen=20)
        self._checks: Worker[tuple[Slot, Frame]] = Worker(lambda item: self._check(*item), 2)
        self._disk: Worker[Callable[[], object]] = Worker(lambda write: write(), 16)
        self._held: deque[tuple[Slot, Frame]] = deque()
        self._workers = ExitStack()

    def __enter__(self) -> Self:
        self._workers.enter_context(self._disk)
        self._workers.enter_context(self._checks)
        self._workers.callback(self.release)
        return self

    def __exit__(self, *failure: Any) -> None:
        self._workers.__exit__(*failure)

    def submit(self, slot: Slot, frame: Frame) -> None:
        """Held until `release`, so that checking does not compete with showing the next pattern."""
        self._held.append((slot, frame))

    def release(self) -> None:
        while self._held:
            self._checks.put(self._held.popleft())

    def wait_for_verdicts(self) -> None:
        self.release()
        self._checks.wait()

    def save_dark(self, frame: Frame, lit: bool) -> None:
        self._save_beside(DARKS, frame, lit=lit)

    def log(self, event: str, **fields: Any) -> None:
        self._disk.put(partial(self._writer.event, event, sync=False, level=self._level, **fields))

    def log_retake(self, slot: Slot, problem: str, cause: str) -> None:
        self._watch.retakes += 1
        self.log("retake", pattern=slot.t, attempt=slot.attempts, cause=cause, problem=problem)

    def _check(self, slot: Slot, frame: Frame) -> None:
        verdict = self._checker.judge(slot.name, slot.pattern, frame.image)
        if verdict.problem is not None and not (slot.may_be_faint and verdict.only_faint):
            self.log_retake(slot, verdict.problem, "check")
            self.rejected.append((slot, verdict))
            return
        self.recent_photons.append(verdict.photons)
        if slot.t is None:
            self._save_beside(REFERENCES, frame, photons=round(verdict.photons, 6))
        else:
            self._disk.put(partial(self._write_pair, slot.t, slot, frame, verdict))

    def _save_beside(self, group: str, frame: Frame, **fields: Any) -> None:
        fields |= {"level": self._level, "settings": frame.settings}
        self._disk.put(partial(self._writer.write_image, group, frame.image, **fields))

    def _write_pair(self, t: int, slot: Slot, frame: Frame, verdict: Verdict) -> None:
        if not has_pattern(self._writer.run, t):
            self._writer.write_image(PATTERNS, slot.pattern, t)
        self._writer.write_frame(
            frame.image,
            t,
            self._level,
            attempt=slot.attempts,
            settings=frame.settings,
            photons=round(verdict.photons, 6),
            shift_px=[round(shift, 3) for shift in verdict.shift_px],
            verified=verdict.verified,
            wrong_share=round(verdict.wrong_share, 3),
            contrast=round(verdict.contrast, 3),
        )
        photons = self._writer.header.plan["photons"][self._level]
        self._watch.saved(LatestPair(t, photons, frame.image, slot.pattern, verdict.photons))
