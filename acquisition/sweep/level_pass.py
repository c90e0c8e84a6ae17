"""One pass over the patterns at one photon level, with its retakes, darks and references."""

from collections import deque
from collections.abc import Callable
from contextlib import closing

import numpy as np

from ...devices import Bench
from ...optics import Calibration, Progress
from ...storage import RunWriter
from ..calibration import choose_light, set_photon_level
from ..engine import Engine, Frame, shot
from .check import LOWEST_CONTRAST, PairChecker, Verdict, alignment_target
from .estimate import CHECK_UP_EVERY, FIRST_CHECK_UP_FRAMES, LATER_CHECK_UP_FRAMES
from .patterns import Pattern, ReadAhead
from .pipeline import Pipeline, Slot
from .recovery import LastingFault, persist, retries
from .watch import SweepWatch

CHECK_UP_AFTER_S = 600
FLUX_DEADBAND = 0.02
MAX_TRIM = 2.0
PLAIN_RETAKES = 2
SETBACKS = 12
PAUSE_POLL_S = 0.05


class LevelPass:
    def __init__(
        self, bench: Bench, writer: RunWriter, level: int, progress: Progress, watch: SweepWatch
    ) -> None:
        self._bench, self._run, self._level = bench, writer.run, level
        self._progress, self._watch = progress, watch
        self._camera = bench.require_camera("A sweep")
        self._photons: float = writer.header.plan["photons"][level]
        self._calibration = calibration = Calibration.from_json(writer.header.calibration)
        assert calibration.settling is not None
        self._settle_ms = calibration.settling.wait_ms
        self._longest_settle_ms = 4 * self._settle_ms + 100
        self._setbacks: deque[int] = deque(maxlen=SETBACKS)
        self._light = choose_light(bench, calibration, self._photons)
        self._exposure_ms = self._light.exposure_ms
        self._checker = PairChecker(calibration, self._photons, self._light.em_gain)
        self._pipeline = Pipeline(writer, level, self._checker, watch)
        self._engine = Engine(bench, progress)
        lacking = np.flatnonzero(~writer.run.present[:, level, 0])
        self._todo = ReadAhead(writer.run, map(int, lacking))
        shape = tuple(writer.header.plan["pattern_shape"])
        self._blank = np.zeros(shape, np.uint8)
        self._target = alignment_target(shape)
        self._checked_up_s = bench.now()

    def record(self) -> None:
        """Take every pair of this level that the run lacks."""
        # The engine ends first, so that the bench is safe while the queues drain.
        with closing(self._todo), self._pipeline, self._engine:
            self._start()
            for taken, (t, pattern) in enumerate(self._todo):
                self._progress.update(self._done, self._tally)
                overdue = self._bench.now() - self._checked_up_s > CHECK_UP_AFTER_S
                if self._wait_while_paused() or overdue or (taken + 1) % CHECK_UP_EVERY == 0:
                    self._check_up()
                    self._watch.say(self._tally)
                self._take(Slot(t, pattern))
                if self._pipeline.rejected:
                    self._retake_rejected()
            self._check_up()

    def _start(self) -> None:
        self._wait_until_cold()  # here, so that a dead cooler is not tried again for hours
        self._progress.update(self._done, f"Setting the light to {self._photons:g} photon(s)")
        self._light = self._persist(
            lambda: set_photon_level(self._bench, self._calibration, self._photons, self._progress)
        )
        self._exposure_ms = self._light.exposure_ms
        self._restore_filter()
        self._take_darks(FIRST_CHECK_UP_FRAMES - LATER_CHECK_UP_FRAMES)
        problem = None
        for _ in retries(self._engine):
            if (problem := self._align().problem) is None:
                return self._check_up(references=FIRST_CHECK_UP_FRAMES)
        raise LastingFault(f"The sweep cannot start. {problem}")

    def _take(self, slot: Slot, settle_factor: float = 1) -> None:
        def attempt() -> Frame:
            slot.attempts += 1
            return self._frame(slot.pattern, settle_factor)

        frame = persist(
            self._engine,
            attempt,
            lambda error: self._pipeline.log_retake(slot, str(error), "device"),
        )
        self._pipeline.submit(slot, frame)

    def _frame(self, pattern: Pattern | None, settle_factor: float = 0) -> Frame:
        """With no pattern, a dark frame."""
        event = shot(
            exposure_ms=self._exposure_ms,
            em_gain=self._light.em_gain if self._camera.has_em_gain else None,
            pattern=pattern,
            settle_ms=self._settle_ms * settle_factor,
            dark=pattern is None,
        )
        return self._engine.take(event, meanwhile=self._start_background_work)

    def _start_background_work(self) -> None:
        self._pipeline.release()
        self._todo.top_up()

    def _retake_rejected(self) -> None:
        self._pipeline.wait_for_verdicts()
        rejected = list(self._pipeline.rejected)
        self._pipeline.rejected.clear()
        for slot, verdict in rejected:
            self._insist(slot, verdict)
            if slot.t is not None:
                self._slow_down_if_need_be(slot.t)

    def _slow_down_if_need_be(self, t: int) -> None:
        """If most pairs fail, the SLM has become slower, and waiting costs less than retaking."""
        self._setbacks.append(t)
        most_fail = len(self._setbacks) == SETBACKS and t - self._setbacks[0] < 1.5 * SETBACKS
        if most_fail and self._settle_ms < self._longest_settle_ms:
            self._settle_ms = 1.5 * self._settle_ms + 5
            self._setbacks.clear()
            self._pipeline.log("slowed", settle_ms=self._settle_ms)

    def _insist(self, slot: Slot, verdict: Verdict) -> None:
        """Retake with ever more patience. If that fails, a test pattern shows what is wrong."""
        for retry in retries(self._engine):
            if retry > PLAIN_RETAKES:
                self._watch.say(f"Retaking {slot.name}. {verdict.problem}")
                if (test := self._align()).problem is not None:
                    verdict = test
                    self._revive(test)
                    continue
                # On a sound bench, a pattern that is always faint is beyond the model, not wrong.
                slot.may_be_faint = verdict.only_faint and retry > 2 * PLAIN_RETAKES
            self._take(slot, settle_factor=1 + retry)
            self._pipeline.wait_for_verdicts()
            if not self._pipeline.rejected:
                return
            _, verdict = self._pipeline.rejected.pop()
        raise LastingFault(f"No good frame of {slot.name} could be taken. {verdict.problem}")

    def _align(self) -> Verdict:
        images = [self._persist(lambda: self._frame(self._target, 3)).image for _ in range(3)]
        verdict = self._checker.align(self._target, images)
        self._pipeline.log(
            "alignment",
            shift_px=verdict.shift_px,
            contrast=verdict.contrast,
            problem=verdict.problem,
        )
        return verdict

    def _revive(self, test: Verdict) -> None:
        """Mend what can be mended from here: a filter that was turned, the exposure, the SLM."""
        self._wait_until_cold()
        if self._restore_filter():
            return
        if test.contrast >= LOWEST_CONTRAST:
            self._trim(test.photons)
        else:
            self._persist(lambda: self._bench.reconnect("slm"))

    def _check_up(self, references: int = LATER_CHECK_UP_FRAMES) -> None:
        """Darks and references, the temperature, and the exposure that holds the photon level."""
        self._retake_rejected()
        temperature_c = self._wait_until_cold()
        self._restore_filter()
        self._take_darks(LATER_CHECK_UP_FRAMES)
        for _ in range(references):
            self._take(Slot(None, self._blank))
        self._retake_rejected()
        photons = float(np.median(self._pipeline.recent_photons))
        self._pipeline.log(
            "check-up",
            photons=photons,
            shift_px=self._checker.shift_px,
            temperature_c=temperature_c,
            exposure_ms=self._exposure_ms,
        )
        self._trim(photons)
        self._checked_up_s = self._bench.now()

    def _take_darks(self, count: int) -> None:
        """With no shutter they are taken through the darkest filter, and say less."""
        darks = [self._persist(lambda: self._frame(None)) for _ in range(count)]
        images = [dark.image for dark in darks]
        lit = self._bench.shutter is not None and not self._checker.follow_offset(images)
        for dark in darks:
            self._pipeline.save_dark(dark, lit)

    def _wait_until_cold(self) -> float | None:
        self._persist(self._camera.read_temperature_c)  # brings a lost camera back
        return self._camera.wait_until_cold(self._progress.part(self._done, self._done))

    def _restore_filter(self) -> bool:
        """Whether it had been moved: a wheel has buttons."""
        attenuator, density = self._bench.attenuator, self._light.optical_density
        if attenuator is None or density is None:
            return False
        found = self._persist(attenuator.read_density)
        if moved := found is None or abs(found - density) > 0.02:
            self._persist(lambda: attenuator.set_density(density))
        return moved

    def _trim(self, photons: float) -> None:
        """The exposure follows the laser's drift, but not its failure."""
        if abs(photons / self._photons - 1) > FLUX_DEADBAND and photons > 0:
            exposure_ms = round(self._exposure_ms * self._photons / photons, 3)
            if 1 / MAX_TRIM < exposure_ms / self._light.exposure_ms < MAX_TRIM:
                self._exposure_ms = exposure_ms
                self._pipeline.recent_photons.clear()

    def _wait_while_paused(self) -> bool:
        """Whether there was a pause."""
        if not self._watch.paused:
            return False
        self._persist(self._engine.rest)
        self._pipeline.release()
        self._pipeline.log("paused")
        while self._watch.paused:
            self._progress.sleep(PAUSE_POLL_S)
        return True

    def _persist[Result](self, action: Callable[[], Result]) -> Result:
        return persist(
            self._engine,
            action,
            lambda error: self._pipeline.log("device-error", problem=str(error)),
        )

    @property
    def _done(self) -> float:
        return self._run.frame_count / self._run.expected

    @property
    def _tally(self) -> str:
        run, retakes = self._run, self._watch.retakes
        return f"{run.frame_count:,} of {run.expected:,} pairs, {retakes:,} retakes"
