"""The window's hold on a bench. Every device call is made in one thread of its own, in order."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from qtpy.QtCore import QObject, QTimer

from ..acquisition.calibration import load_calibration
from ..acquisition.live import LiveFrame, LivePhase, LivePreview
from ..devices import Bench, BenchConfig, DeviceError, NotSafe, open_bench
from ..optics import Calibration, Cancelled, InputError, PhasescopeError, Progress
from .jobs import Job
from .threads import Lane, Newest, Signal, plain_message
from .workspace import Workspace

KNOB_POLL_MS = 500
PHASE_FLOWING_S = 0.08


class Session(QObject):
    """Its methods are for the window's thread, and none of them waits."""

    connected = Signal()
    frame_arrived = Signal(object)  # LiveFrame
    frame_taken = Signal(object, float)  # outside live: the image, and its pixel in µm
    phase_arrived = Signal(object)  # LivePhase
    noticed = Signal(str, str)  # text, tone

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.bench: Bench | None = None
        self.calibration: Calibration | None = None  # as saved for the present ROI and binning
        self.live: LivePreview | None = None
        self.mode: Any = None
        self.connecting = False
        self.left_unsafe: NotSafe | None = None  # by the bench that was last disconnected
        self.waiting = 0  # calls not yet done
        self._workspace = workspace
        self._job: Job | None = None
        self._lane = Lane("bench")
        self._stops = 0
        self._jogs: deque[float] = deque()
        self._opened: Bench | None = None  # as the bench's thread knows it
        self._post = workspace.gui.post
        self._live_complained = False
        self._held_frame: LiveFrame | None = None
        self._phase_at = 0.0
        self._may_poll = False
        workspace.canvas_wanted.connect(self.stop_live)
        timer = QTimer(self)
        timer.timeout.connect(self._follow_knob)
        timer.start(KNOB_POLL_MS)

    def why_no_bench(self) -> str | None:
        if self.connecting:
            return "Wait for the bench to answer."
        return None if self.bench else "Connect a bench first."

    def why_busy(self) -> str | None:
        return self._job.why_busy() if self._job else None

    def needs(self, *devices: str) -> Callable[[], str | None]:
        """For `Panel.gate`: a bench that is free and has these devices."""

        def reason() -> str | None:
            if self.connecting or self.bench is None:
                return self.why_no_bench()
            for device in devices:
                if getattr(self.bench, device) is None:
                    name = {"slm": "SLM", "attenuator": "ND filter"}.get(device, device)
                    return f"This bench has no {name}."
            if "stage" in devices and self.bench.stage and self.bench.stage.halted:
                return "The stage was halted. See that it is free, then press Stop to release it."
            return self.why_busy()

        return reason

    def connect_bench(self, source: str | BenchConfig | None) -> None:
        """Leaves the present bench first. With None, that is all."""
        self.stop_live()
        self.bench, self.connecting = None, True
        self.noticed.emit("", "plain")

        def change() -> None:
            try:
                self._close_bench()
                self._opened = open_bench(source, realtime=True) if source else None
                self._read_calibration()
            finally:
                self._post(self._finish_connecting, self._opened)

        self._submit(change, despite_stop=True)

    def command[T](
        self, call: Callable[[Bench], T], then: Callable[[T], object] | None = None
    ) -> None:
        """A short device call; during live it is made between two frames."""
        bench, live = self.bench, self.live
        if bench is None:
            return

        def work() -> None:
            value = live.submit(call).result() if live and live.running else _idly(bench, call)
            self._read_calibration()
            if then:
                self._post(then, value)

        self._submit(work)

    def jog(self, delta_um: float) -> None:
        if self.live:
            self.live.move_focus(delta_um)
        elif self.bench:
            self._jogs.append(delta_um)
            self._submit(partial(_move_by, self.bench, self._jogs))

    def take_screen(self) -> None:
        self._workspace.screen.come_forward(simulated=bool(self.bench and self.bench.simulated))

    def start_live(self) -> None:
        if self.live or self.bench is None:
            return
        gui = self._workspace.gui
        self.live = live = LivePreview(
            self.bench,
            Newest(gui, lambda frame: self._pass_frame(live, frame)),
            Newest(gui, lambda phase: self._pass_phase(live, phase)),
            lambda error: self._post(self._live_failed, live, error),
        )
        live.set_mode(self.mode)
        self.take_screen()
        self.noticed.emit("", "plain")
        self._submit(live.start)

    def stop_live(self) -> None:
        live, self.live = self.live, None
        if live:
            self._submit(live.stop, despite_stop=True)

    def set_mode(self, mode: Any) -> None:
        self.mode = mode
        if self.live:
            self.live.set_mode(mode)

    def run_job[T](
        self, job: Job, work: Callable[[Bench, Progress], T], on_done: Callable[[T], str]
    ) -> None:
        """Live ends, and the job has the bench to itself."""
        assert self.bench is not None
        self.stop_live()
        self._job = job
        self.noticed.emit("", "plain")
        job.start(partial(work, self.bench), on_done, self._lane.submit)
        self._submit(self._read_calibration, despite_stop=True)

    def stop(self) -> None:
        """Makes the bench safe from a new thread, since the bench's own may hang in a call."""
        self._stops += 1
        self._jogs = deque()
        self.mode = None
        if bench := self.bench or self._opened:
            halting = threading.Thread(target=self._halt, args=(bench,), daemon=True)
            halting.start()
            if self._job:
                self._job.cancel()
            self.noticed.emit("Stopping…", "warning")
            self.stop_live()
            self._submit(lambda: (halting.join(), bench.clear_stop()), despite_stop=True)

    def end_thread(self, wait_s: float = 0) -> None:
        """Once it has done what it was given."""
        self._lane.finish(wait_s)

    def _halt(self, bench: Bench) -> None:
        if problems := bench.emergency_stop():
            text = "\n".join(["Stopped, but check the bench yourself:", *problems])
            self._post(self.noticed.emit, text, "error")
        else:
            self._post(self.noticed.emit, "Stopped. The bench is safe.", "warning")

    def _submit(self, work: Callable[[], object], despite_stop: bool = False) -> None:
        stops = self._stops

        def attempt() -> None:
            try:
                if despite_stop or stops == self._stops:
                    work()
            except Cancelled:
                pass  # Stop says so itself
            except Exception as error:
                self._post(self.noticed.emit, plain_message(error), "error")
            finally:
                self._post(self._count, -1)

        self._count(+1)
        self._lane.submit(attempt)

    def _count(self, change: int) -> None:
        self.waiting += change
        self._workspace.changed.emit()

    def _read_calibration(self) -> None:
        bench = self._opened
        try:
            self.calibration = load_calibration(bench) if bench and bench.camera else None
        except InputError, DeviceError:  # whatever needs it will say what is wrong
            self.calibration = None

    def _follow_knob(self) -> None:
        stage = self.bench.stage if self.bench else None

        def read() -> None:
            with suppress(PhasescopeError):  # a silent stage is asked no more
                self._may_poll = stage is not None and math.isfinite(stage.read_z_um())

        if stage and self._may_poll and not (self.live or self.waiting):
            self._may_poll = False
            self._lane.submit(read)

    def _close_bench(self) -> None:
        bench, self._opened = self._opened, None
        try:
            if bench:
                bench.close()
        except NotSafe as error:
            self.left_unsafe = error
            raise

    def _finish_connecting(self, bench: Bench | None) -> None:
        self.bench, self.connecting, self.mode = bench, False, None
        self._may_poll = True
        if bench:
            self.left_unsafe = None
            self._workspace.screen.clear()
        self.connected.emit()

    def _pass_frame(self, live: LivePreview, frame: LiveFrame) -> None:
        """While phase is flowing a frame waits for it, so that one repaint serves both."""
        if live is self.live:
            flowing = time.monotonic() < self._phase_at + PHASE_FLOWING_S
            self._held_frame = frame if flowing else None
            if not flowing:
                self.frame_arrived.emit(frame)

    def _pass_phase(self, live: LivePreview, phase: LivePhase) -> None:
        if live is self.live and self.mode is not None:
            self.phase_arrived.emit(phase)
            frame, self._held_frame, self._phase_at = self._held_frame, None, time.monotonic()
            if frame:
                self.frame_arrived.emit(frame)
            self._workspace.tick_with_image()
            if self._live_complained:
                self._live_complained = False
                self.noticed.emit("", "plain")

    def _live_failed(self, live: LivePreview, error: BaseException) -> None:
        self._live_complained = live.running
        self.noticed.emit(plain_message(error), "error")
        if live is self.live and not live.running:
            self.stop_live()


def _idly[T](bench: Bench, call: Callable[[Bench], T]) -> T:
    """Only frames tell of too much light, so no gain stays on while none are being taken."""
    try:
        return call(bench)
    finally:
        if bench.camera and bench.camera.em_gain > 1:
            bench.camera.rest_em_gain()


def _move_by(bench: Bench, jogs: deque[float]) -> None:
    """All that are waiting make one move, so the stage stops when the user's hand does."""
    if delta_um := sum(jogs.popleft() for _ in range(len(jogs))):
        stage = bench.require_stage("Focusing")
        stage.approach(stage.read_z_um() + delta_um)
