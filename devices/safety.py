"""The safety rules. Every interface reaches the hardware through controls that obey them."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .config.sections import CameraSection, StageSection
from .errors import DeviceError, NotSafe, Saturated, UnsafeRequest
from .link import Call, DeviceLink, StopLatch

if TYPE_CHECKING:
    from .controls.attenuator import Attenuator
    from .controls.camera import Camera
    from .controls.control import Control
    from .controls.shutter import Shutter
    from .controls.stage import Stage

NEAR_SATURATION = 0.9
# A cosmic ray fills a few pixels of one frame. Light fills many, or the same ones again and again.
_MANY_PIXELS = 25
_MANY_FRAMES = 3

_NOT_SAFE = "was NOT made safe"

Pending = tuple[DeviceLink, Call]


def check_z(stage: StageSection, positions_um: Iterable[float], now_um: float) -> None:
    """Refuse a plan unless all of it, and the stage itself, lies within the limits."""
    limits = f"the stage's limits of {stage.min_um:g} to {stage.max_um:g} µm"
    slack_um = max(stage.tolerance_um, stage.step_um)
    if not stage.min_um - slack_um <= now_um <= stage.max_um + slack_um:
        raise UnsafeRequest(
            f"The stage stands at {now_um:.2f} µm, outside {limits}. Its zero may have moved: "
            "bring it back by hand, or set min_um and max_um in the bench file around the focus."
        )
    for z_um in positions_um:
        if not stage.min_um <= z_um <= stage.max_um:
            raise UnsafeRequest(
                f"The stage would have to go to {z_um:.2f} µm, outside {limits}, so it was not "
                "moved. Ask for less travel, or widen min_um and max_um in the bench file if "
                "the objective has room."
            )


def check_em_gain(camera: CameraSection, gain: float) -> None:
    if not (math.isfinite(gain) and 1 <= gain <= camera.max_em_gain):
        raise UnsafeRequest(
            f"The EM gain must lie between 1 (off) and the bench file's max_em_gain, "
            f"{camera.max_em_gain:g}, not {gain:g}."
        )
    if gain > 1 and camera.saturation_counts is None:
        raise UnsafeRequest(
            "EM gain stays off until the bench file states the camera's saturation_counts, "
            "which is what protects the sensor. The camera's test sheet gives it."
        )


class Safety:
    """Knows the devices that can be hurt or do harm, and puts them into their safe state."""

    def __init__(self) -> None:
        self.camera: Camera | None = None
        self.stage: Stage | None = None
        self.shutter: Shutter | None = None
        self.attenuator: Attenuator | None = None
        self.latch = StopLatch()
        # Held by whoever lets light in, so that none gets in while the filter travels.
        # Making safe never waits for it.
        self.light_lock = threading.RLock()
        self._times_made_safe = 0
        self._bright_pixels = np.empty(0, np.intp)
        self._bright_frames = 0

    def watch(self, control: Control) -> None:
        if hasattr(self, control.role):
            setattr(self, control.role, control)

    def make_safe(self) -> None:
        if failures := self._protect([]):
            raise NotSafe("\n".join(map(str, failures)), failures[0].device)

    def emergency_stop(self) -> list[str]:
        self.latch.press()
        halt = [self.stage.begin_halt()] if self.stage else []
        return [str(failure) for failure in self._protect(halt)]

    @contextmanager
    def safe_on_exit(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.make_safe_after(error)
            raise
        self.make_safe()

    def make_safe_after(self, error: BaseException) -> None:
        """The first error stays the one that is raised, and learns what is still not safe."""
        said = "\n".join([str(error), *getattr(error, "__notes__", ())])
        for note in map(str, self._protect([])):
            if "".join(note.partition(_NOT_SAFE)[:2]) not in said:
                error.add_note(note)

    @contextmanager
    def sensor_shielded(self) -> Iterator[None]:
        """For while the ND filter travels, when a clear slot may pass through the beam.

        Light and gain come back only if the filter arrived and nobody made the bench safe since.
        """
        with self.light_lock:
            made_safe = self._times_made_safe
            was_open = self.shutter is not None and self.shutter.read_open()
            gain = self.camera.read_em_gain() if self.camera else 1.0
            if self.shutter and was_open:
                self.shutter.set_open(False)
            if self.camera and gain > 1:
                self.camera.rest_em_gain()
            yield
            if self.camera and gain > 1 and made_safe == self._times_made_safe:
                self.camera.set_em_gain(min(gain, self.camera.max_em_gain))
            if self.shutter and was_open and made_safe == self._times_made_safe:
                self.shutter.set_open(True)

    def inspect(self, frame: NDArray[np.uint16], em_gain: float) -> None:
        """Called on every frame, whether or not anyone looks at it."""
        camera = self.camera
        if camera is None or em_gain <= 1 or camera.saturation_counts is None:
            return
        if not self._overexposed(frame, int(NEAR_SATURATION * camera.saturation_counts)):
            return
        self._bright_frames = 0
        camera.wanted_em_gain = 1.0
        error = Saturated(
            f"The camera reached {frame.max()} counts at an EM gain of {em_gain:g}, near its "
            f"saturation level of {camera.saturation_counts}, so the gain was dropped and the "
            "light shut off. Use a darker filter, a shorter exposure or less gain."
        )
        self.make_safe_after(error)
        raise error

    def _overexposed(self, frame: NDArray[np.uint16], level: int) -> bool:
        if frame.max() < level:
            self._bright_frames = 0
            return False
        bright = np.flatnonzero(frame >= level)
        if len(bright) >= _MANY_PIXELS:
            return True
        again = np.isin(bright, self._bright_pixels).any()
        self._bright_frames = self._bright_frames + 1 if again else 1
        self._bright_pixels = bright
        return self._bright_frames >= _MANY_FRAMES

    def _protect(self, pending: list[Pending]) -> list[DeviceError]:
        """All devices are told at once, so that one which hangs holds up no other."""
        self._times_made_safe += 1
        if self.shutter:
            pending.append(self.shutter.begin_closing())
        if self.camera and self.camera.has_em_gain:
            pending.append(self.camera.begin_gain_drop())
        failures = _failures_of(pending)
        unshuttered = self.shutter is None or any(f.device == "shutter" for f in failures)
        if self.attenuator and unshuttered:
            failures += _failures_of([self.attenuator.begin_darkening()])
        return failures


def _failures_of(pending: list[Pending]) -> list[DeviceError]:
    failures = []
    for link, call in pending:
        try:
            link.wait(call)
        except DeviceError as error:
            failures.append(link.failure(f"{_NOT_SAFE}: {call.action} by hand. ({error})", NotSafe))
    return failures
