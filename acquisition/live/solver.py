"""The thread that turns live frames into phase. It only ever works on the newest ones."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...optics import PhaseResult
from ...reconstruction.focus_aid import FocusAid
from .modes import Solver

_CONTRAST_PERCENTILES = (0.5, 99.8)
_CONTRAST_SAMPLES_A_SIDE = 64
_CONTRAST_FOLLOW = 0.1
_FOCUS_AID_EVERY_S = 0.25


@dataclass(frozen=True)
class LivePhase:
    """`focus_offset_um` is how far to move the stage to reach focus, or None for unknown.

    `taken_at` is the `time.perf_counter()` at which the newest of its frames arrived.
    """

    result: PhaseResult
    taken_at: float
    qualitative: bool
    focus_offset_um: float | None
    contrast: tuple[float, float]


class Pipeline:
    """What is prepared for one mode and geometry, with the contrast that it has settled on."""

    def __init__(
        self, solve: Solver, qualitative: bool, aid: FocusAid | None, defocus_per_stage_um: float
    ) -> None:
        self._solve, self._qualitative = solve, qualitative
        self._aid, self._defocus_per_stage_um = aid, defocus_per_stage_um
        self._aided_at = -np.inf
        self._offset_um: float | None = None
        self._contrast: np.ndarray | None = None

    def __call__(self, frames: tuple[Any, ...], taken_at: float) -> LivePhase:
        result = self._solve(frames)
        if self._aid is not None and taken_at - self._aided_at > _FOCUS_AID_EVERY_S:
            self._aided_at, focus_um = taken_at, self._aid(frames)
            self._offset_um = None if focus_um is None else focus_um / self._defocus_per_stage_um
        return LivePhase(result, taken_at, self._qualitative, self._offset_um, self._steady(result))

    def _steady(self, result: PhaseResult) -> tuple[float, float]:
        step = max(1, min(result.phase.shape) // _CONTRAST_SAMPLES_A_SIDE)
        now = np.percentile(result.phase[::step, ::step], _CONTRAST_PERCENTILES)
        before = now if self._contrast is None else self._contrast
        self._contrast = low, high = before + _CONTRAST_FOLLOW * (now - before)
        return float(low), float(max(high, low + 1e-3))


class NewestOnly:
    """Runs pipelines in the background; frames that arrive meanwhile replace those waiting."""

    def __init__(
        self, on_phase: Callable[[LivePhase], None], on_error: Callable[[Exception], None]
    ) -> None:
        self._on_phase, self._on_error = on_phase, on_error
        self._changed = threading.Condition()
        self._waiting: tuple[Pipeline, tuple[Any, ...], float] | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="phasescope-live-phase", daemon=True)
        self._thread.start()

    def offer(self, pipeline: Pipeline, frames: tuple[Any, ...], taken_at: float) -> None:
        with self._changed:
            self._waiting = (pipeline, frames, taken_at)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        failing = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting is not None or self._closed)
                waiting, self._waiting = self._waiting, None
            if waiting is None or self._closed:
                return
            pipeline, frames, taken_at = waiting
            try:
                self._on_phase(pipeline(frames, taken_at))
                failing = None
            except Exception as error:
                # Unfit frames pass when the user opens the shutter or mends the exposure.
                if pipeline is not failing:
                    self._on_error(error)
                failing = pipeline
