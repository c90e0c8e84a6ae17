"""The strict engine, which runs every plan: a stream of useq events in, frames out.

Unlike pymmcore-plus's own engine it waits for the SLM, reads each setting back, raises on any
failure, and leaves the bench safe however it ends.
"""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import useq
from numpy.typing import NDArray

from ..devices import Bench
from ..optics import PhasescopeError, Progress


def shot(
    *,
    z_um: float | None = None,
    exposure_ms: float | None = None,
    em_gain: float | None = None,
    optical_density: float | None = None,
    pattern: NDArray[np.uint8] | None = None,
    settle_ms: float = 0.0,
    dark: bool = False,
    start_s: float | None = None,
    **index: int,
) -> useq.MDAEvent:
    """The event for one frame. A setting that is None stays as it is.

    `pattern` is centred on the SLM, on grey 0, and shown for `settle_ms` before the exposure.
    The frame is taken no earlier than `start_s` after the engine's start.
    """
    return useq.MDAEvent(
        index=index,  # pyright: ignore[reportArgumentType]
        z_pos=z_um,
        exposure=exposure_ms,
        min_start_time=start_s,
        slm_image=None if pattern is None else useq.SLMImage(data=pattern),
        metadata={
            "em_gain": em_gain,
            "optical_density": optical_density,
            "settle_ms": settle_ms,
            "dark": dark,
        },
    )


@dataclass(frozen=True)
class Frame:
    """An image, the event that asked for it, the settings as read back, and its Unix time."""

    image: NDArray[np.uint16]
    event: useq.MDAEvent
    settings: dict[str, Any]
    time: float


class Engine:
    """Takes frames inside a `with` block, at whose end the bench is made safe.

    If the engine moved the stage, it then goes back to `home_z_um`, where it was found; a job that
    means to leave it elsewhere changes that. A halted stage stays where it is.
    """

    def __init__(self, bench: Bench, progress: Progress | None = None) -> None:
        self.bench = bench
        self.progress = progress or Progress()
        self.home_z_um: float | None = None
        self._camera = bench.require_camera("Taking a frame")
        self._lit = False
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        self._exit.push(self._return_stage)
        self._exit.enter_context(self.bench.safe_on_exit())
        self._started_s = self.bench.now()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._exit.__exit__(*failure)

    def check(self, events: Iterable[useq.MDAEvent]) -> None:
        """Refuse a plan that would leave the stage's limits, before anything moves."""
        positions = [event.z_pos for event in events if event.z_pos is not None]
        if positions:
            self.bench.require_stage("This plan").check_range(positions)

    def run(self, events: Iterable[useq.MDAEvent]) -> Generator[Frame]:
        """Each event is drawn only after the frame before it was used, so a plan may react."""
        if isinstance(events, Sequence | useq.MDASequence):
            self.check(events)
        for event in events:
            yield self.take(event)

    def take(self, event: useq.MDAEvent, meanwhile: Callable[[], object] | None = None) -> Frame:
        """`meanwhile` is called while the SLM settles, when it costs no time."""
        self.progress.check()
        self._wait_for_start(event.min_start_time)
        settled_s = self._show_pattern(event)
        self._move(event.z_pos)
        self._set_light(event)
        settings = self._settings()
        if meanwhile is not None:
            meanwhile()
        self.bench.sleep(max(settled_s - self.bench.now(), 0.0), self.progress)
        return Frame(self._camera.snap(), event, settings, time.time())

    def rest(self) -> None:
        """Make the bench safe for a pause. The next frame brings the light and the gain back."""
        self._lit = False
        self.bench.make_safe()

    def _wait_for_start(self, start_s: float | None) -> None:
        if start_s is not None and self.bench.now() < self._started_s + start_s:
            self.rest()
            wait_s = self._started_s + start_s - self.bench.now()
            self.bench.sleep(max(wait_s, 0.0), self.progress)

    def _show_pattern(self, event: useq.MDAEvent) -> float:
        """Returns the time at which the SLM will have settled."""
        if event.slm_image is not None:
            self.bench.require_slm("Showing a pattern").show_centred(event.slm_image.data)
        return self.bench.now() + event.metadata.get("settle_ms", 0.0) / 1000

    def _move(self, z_um: float | None) -> None:
        if z_um is not None:
            stage = self.bench.require_stage("This plan")
            if self.home_z_um is None:
                self.home_z_um = stage.read_z_um()
            stage.approach(z_um)

    def _set_light(self, event: useq.MDAEvent) -> None:
        """The gain falls before the light can rise, and rises only after the light has fallen."""
        bench, camera, dark = self.bench, self._camera, event.metadata.get("dark", False)
        gain = event.metadata.get("em_gain") or camera.wanted_em_gain
        if gain < max(camera.em_gain, camera.wanted_em_gain):
            camera.set_em_gain(gain)
        if (density := event.metadata.get("optical_density")) is not None:
            bench.require_attenuator("Setting an optical density").set_density(density)
        if event.exposure is not None and event.exposure != camera.exposure_ms:
            camera.set_exposure_ms(event.exposure)
        was_lit = self._lit and (bench.shutter is None or bench.shutter.is_open)
        self._lit = False
        if dark:
            bench.light_off()
        elif not was_lit:
            bench.light_on()
        if gain > camera.em_gain:
            camera.set_em_gain(gain)
        self._lit = not dark

    def _settings(self) -> dict[str, Any]:
        stage, attenuator = self.bench.stage, self.bench.attenuator
        settings: dict[str, Any] = {
            "exposure_ms": self._camera.exposure_ms,
            "em_gain": self._camera.em_gain,
        }
        if stage is not None:
            settings["z_um"] = stage.z_um
        if attenuator is not None:
            settings["optical_density"] = attenuator.density
        return settings

    def _return_stage(self, kind: object, error: BaseException | None, trace: object) -> None:
        stage = self.bench.stage
        if stage is None or self.home_z_um is None or stage.halted or self.bench.stopped:
            return
        try:
            stage.approach(self.home_z_um)
        except PhasescopeError as failure:
            if error is None or isinstance(error, GeneratorExit):
                raise
            error.add_note(f"The stage did not return to {self.home_z_um:g} µm: {failure}")


def acquire(
    bench: Bench, events: Iterable[useq.MDAEvent], progress: Progress | None = None
) -> Generator[Frame]:
    """The frames of a plan. The bench is made safe when the generator ends or is closed."""
    with Engine(bench, progress) as engine:
        yield from engine.run(events)
