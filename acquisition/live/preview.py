"""Live view: the newest frame and its phase, following every change without a restart."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...devices import Bench, UnsafeRequest
from ...optics import Cancelled, PhasescopeError, Progress
from ...reconstruction.focus_aid import FocusAid
from ..dark_level import measure_dark_level
from ..engine import Engine
from .modes import Mode
from .solver import LivePhase, NewestOnly, Pipeline
from .stage import SteeredFocus

_FRAME_WAIT_S = 0.1
_FOCUS_AID_PLANES = 4
_IN_FOCUS = (0.0,)
_NO_ROOM = (
    "Live phase has paused: its planes would pass the stage's limits. It goes on when the focus "
    "is farther from them."
)


@dataclass(frozen=True)
class LiveFrame:
    """`z_um` and `focus_um` are stage positions, and `taken_at` is a `time.perf_counter()`."""

    image: NDArray[np.uint16]
    z_um: float | None
    focus_um: float | None
    pixel_um: float
    taken_at: float


class LivePreview:
    """The callbacks come on background threads and should only keep the newest value.

    After `on_error`, `running` tells whether live view goes on.
    """

    def __init__(
        self,
        bench: Bench,
        on_frame: Callable[[LiveFrame], None],
        on_phase: Callable[[LivePhase], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._bench, self._camera = bench, bench.require_camera("Live view")
        self._on_frame, self._on_phase, self._on_error = on_frame, on_phase, on_error
        self._mode: Mode | None = None
        self._jogs: queue.SimpleQueue[float] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[tuple[Callable[[Bench], Any], Future[Any]]]
        self._requests = queue.SimpleQueue()
        self._progress = Progress()
        self._thread = threading.Thread(target=self._run, name="phasescope-live", daemon=True)
        self.running = False

    def start(self) -> None:
        self.running = True
        self._thread.start()

    def stop(self) -> None:
        """Returns once the bench is safe and the stage is back in focus."""
        self._progress.cancel()
        if self._thread.is_alive():
            self._thread.join()

    def set_mode(self, mode: Mode | None) -> None:
        """None shows raw frames only."""
        self._mode = mode

    def move_focus(self, delta_um: float) -> None:
        self._jogs.put(delta_um)

    def submit[T](self, change: Callable[[Bench], T]) -> Future[T]:
        """Runs `change(bench)` between two frames."""
        done: Future[T] = Future()
        self._requests.put((change, done))
        if not self.running:
            self._serve_requests()
        return done

    def _run(self) -> None:
        solving, failure = NewestOnly(self._on_phase, self._on_error), None
        try:
            with Engine(self._bench, self._progress) as engine:
                self._loop(engine, solving)
        except Cancelled:
            pass
        except Exception as error:
            failure = error
        finally:
            solving.close()
            self.running = False
        if failure is not None:
            self._on_error(failure)
        self._serve_requests()

    def _loop(self, engine: Engine, solving: NewestOnly) -> None:
        bench = self._bench
        self._focus = focus = SteeredFocus(engine) if bench.stage else None
        dark = measure_dark_level(engine).mean
        self._dark = None if dark is None else float(dark.mean())
        prepared_for, pipeline, asked, planes = None, None, _IN_FOCUS, _IN_FOCUS
        frames: dict[int, NDArray[np.uint16]] = {}
        try:
            while True:
                changed = self._serve_requests() | self._steer(planes)
                if (wanted := (self._mode, self._camera.shape, bench.optics)) != prepared_for:
                    prepared_for, changed = wanted, True
                    pipeline, asked = self._prepare(wanted[0])
                    planes = asked
                    self._camera.stop_live()  # a frame that is waiting has the old mode's defocus
                if (possible := asked if self._has_room_for(asked) else _IN_FOCUS) != planes:
                    planes, changed = possible, True
                    if planes != asked:
                        self._on_error(UnsafeRequest(_NO_ROOM))
                if changed:
                    frames.clear()  # frames from before and after a change make a false phase
                for index, z_um in enumerate(planes):
                    if focus and len(planes) > 1 and focus.follow_knob():
                        frames.clear()
                        if not focus.has_room_for(planes):
                            break
                    if (image := self._take(z_um, still=len(planes) == 1)) is None:
                        break
                    frames[index], taken_at = image, time.perf_counter()
                    if pipeline and planes == asked and len(frames) == len(planes):
                        solving.offer(pipeline, tuple(frames[i] for i in sorted(frames)), taken_at)
                    if abs(z_um) == min(map(abs, planes)):
                        self._show(image, taken_at)
        finally:
            with suppress(PhasescopeError):  # the engine's exit reports on the devices
                self._camera.stop_live()
                if focus:
                    focus.follow_knob()

    def _prepare(self, mode: Mode | None) -> tuple[Pipeline | None, tuple[float, ...]]:
        """A mode that cannot run here is reported, and the raw frames go on."""
        bench = self._bench
        if mode is None:
            return None, _IN_FOCUS
        try:
            planes = mode.planes_um(bench)
            solve = mode.solver(bench, planes, self._dark)
        except PhasescopeError as error:
            self._on_error(error)
            return None, _IN_FOCUS
        if len(planes) < _FOCUS_AID_PLANES:
            return Pipeline(solve, mode.qualitative, None, 1.0), planes
        aid = FocusAid(self._camera.shape, planes, bench.optics)
        return Pipeline(solve, mode.qualitative, aid, bench.defocus_per_stage_um), planes

    def _has_room_for(self, planes: tuple[float, ...]) -> bool:
        return self._focus is None or self._focus.has_room_for(planes)

    def _take(self, z_um: float, still: bool) -> NDArray[np.uint16] | None:
        """None if no frame came soon, so that a long exposure holds up no request."""
        self._progress.check()
        if self._focus:
            self._focus.defocus(z_um)
        if not still:
            self._camera.stop_live()
            return self._camera.snap()  # the engine would open a shutter that the user closed
        self._camera.start_live()
        try:
            image = self._camera.newest_frame(_FRAME_WAIT_S).image
        except TimeoutError:
            return None
        return image if image.shape == self._camera.shape else None

    def _steer(self, planes: tuple[float, ...]) -> bool:
        delta_um = sum(self._jogs.get() for _ in range(self._jogs.qsize()))
        if self._focus is None:
            return False
        turned = self._focus.follow_knob()
        if delta_um:
            try:
                self._focus.jog(delta_um, planes)
            except UnsafeRequest as refusal:
                self._on_error(refusal)
        return turned or bool(delta_um)

    def _serve_requests(self) -> bool:
        """Whether any of them changed what a frame shows."""
        before = self._light_settings()
        with suppress(queue.Empty):
            while True:
                change, done = self._requests.get_nowait()
                if not done.set_running_or_notify_cancel():
                    continue
                try:
                    done.set_result(change(self._bench))
                except Exception as error:
                    done.set_exception(error)
        return self._light_settings() != before

    def _light_settings(self) -> tuple[object, ...]:
        camera, filters, shutter = self._camera, self._bench.attenuator, self._bench.shutter
        light = (filters and filters.density, shutter and shutter.is_open)
        return (camera.roi, camera.exposure_ms, camera.em_gain, *light)

    def _show(self, image: NDArray[np.uint16], taken_at: float) -> None:
        stage, focus = self._bench.stage, self._focus
        z_um, focus_um = (stage.z_um, focus.focus_um) if stage and focus else (None, None)
        self._on_frame(LiveFrame(image, z_um, focus_um, self._bench.optics.pixel_um, taken_at))
