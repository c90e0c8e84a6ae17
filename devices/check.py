"""Exercises each device of a bench within its limits, and says what works."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from ..optics import Cancelled, PhasescopeError, Progress
from .bench import Bench
from .config.schema import ROLES, BenchConfig
from .connect import open_bench
from .controls.attenuator import Attenuator
from .controls.camera import COLD_WITHIN_C, Camera
from .controls.power_meter import PowerMeter
from .controls.shutter import Shutter
from .controls.slm import Slm
from .controls.stage import Stage
from .errors import DeviceError
from .safety import NEAR_SATURATION

_STAGE_TEST_UM = 2.0
_TEST_EM_GAIN = 10.0
_LIVE_FRAMES = 5

Step = tuple[str, Callable[[], str]]


@dataclass(frozen=True)
class Finding:
    """`detail` is what was measured or, unless the result is "ok", what to do about it."""

    device: str
    test: str
    result: Literal["ok", "note", "failed"]
    seconds: float
    detail: str


@dataclass(frozen=True)
class CheckReport:
    bench: str
    simulated: bool
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return all(finding.result != "failed" for finding in self.findings)


class _Note(Exception):
    """The device works, and the user should know something."""


def check_bench(source: str | Path | BenchConfig, progress: Progress | None = None) -> CheckReport:
    """A device's tests end at its first failure. The other devices are still tested."""
    progress = progress or Progress()
    failures: dict[str, DeviceError] = {}
    with open_bench(source, realtime=True, failures=failures) as bench:
        findings = [Finding(ROLES[r], "connect", "failed", 0, str(e)) for r, e in failures.items()]
        for done, (role, control) in enumerate(bench.controls.items()):
            findings.append(
                Finding(ROLES[role], "connect", "ok", control.connecting_s, control.title)
            )
            for test, step in _STEPS[role](bench, control):
                progress.update(done / len(bench.controls), f"{ROLES[role]}: {test}")
                findings.append(_run(ROLES[role], test, step))
                if findings[-1].result == "failed":
                    break
    return CheckReport(bench.name, bench.simulated, findings)


def _run(device: str, test: str, step: Callable[[], str]) -> Finding:
    start = time.perf_counter()
    try:
        result, detail = "ok", step()
    except Cancelled:
        raise
    except _Note as note:
        result, detail = "note", str(note)
    except PhasescopeError as error:
        result, detail = "failed", " ".join([str(error), *getattr(error, "__notes__", ())])
    return Finding(device, test, result, time.perf_counter() - start, detail)


def _require_guarded_camera(bench: Bench) -> None:
    if bench.config.camera and not bench.camera:
        raise _Note("Not tried: the camera did not connect, so its EM gain may be on.")


def _shutter_steps(bench: Bench, shutter: Shutter) -> Iterator[Step]:
    def blink() -> str:
        _require_guarded_camera(bench)
        with bench.safe_on_exit():
            shutter.set_open(True)
        return "reads back both ways"

    yield "open and close", blink


def _camera_steps(bench: Bench, camera: Camera) -> Iterator[Step]:
    yield "take a frame", partial(_take_frame, camera)
    yield "live view", partial(_time_live_view, camera)
    if camera.has_em_gain and camera.max_em_gain > 1:
        yield "EM gain", partial(_try_em_gain, bench, camera)
    if camera.target_temperature_c is not None:
        yield "cooling", partial(_read_cooling, camera)
    yield "light", partial(_look_for_light, bench, camera)


def _take_frame(camera: Camera) -> str:
    height, width = camera.snap().shape
    return f"{width} × {height} pixels, {camera.exposure_ms:g} ms"


def _time_live_view(camera: Camera) -> str:
    camera.start_live()
    try:
        first, *_, last = (camera.newest_frame() for _ in range(_LIVE_FRAMES))
    finally:
        camera.stop_live()
    return f"{(last.index - first.index) / (last.arrived_s - first.arrived_s):.1f} frames/s"


def _try_em_gain(bench: Bench, camera: Camera) -> str:
    if camera.saturation_counts is None:
        raise _Note("Stays off until [camera] states saturation_counts, from its test sheet.")
    if bench.shutter is None:
        raise _Note("Not tried: there is no shutter to keep the sensor dark.")
    with bench.safe_on_exit():
        gain = camera.set_em_gain(min(_TEST_EM_GAIN, camera.max_em_gain))
    return f"went to {gain:g} in the dark and off again; ceiling {camera.max_em_gain:g}"


def _read_cooling(camera: Camera) -> str:
    now, target = camera.read_temperature_c(), camera.target_temperature_c
    if now is None or target is None:
        raise _Note("It reports no temperature. Name the property in [camera.names].")
    if abs(now - target) > COLD_WITHIN_C:
        raise _Note(f"At {now:.0f} °C, on its way to {target:g} °C.")
    return f"{now:.1f} °C"


def _look_for_light(bench: Bench, camera: Camera) -> str:
    camera.set_em_gain(1)
    dark = camera.snap()
    with bench.safe_on_exit():
        bench.light_on()
        lit = camera.snap()
    peak = int(np.percentile(lit, 99.9))
    if peak >= NEAR_SATURATION * (camera.saturation_counts or 65535):
        raise _Note(f"{peak} counts is near saturation. Shorten exposure_ms or raise density.")
    if lit.min() == lit.max():
        raise _Note(
            f"Every pixel reads {peak}. Is the lamp on, and does the driver pass frames on?"
        )
    # Noise averages away over the frame, so that even a photon a pixel shows.
    if bench.shutter and lit.mean() - dark.mean() <= 5 * dark.std() / np.sqrt(dark.size):
        raise _Note(
            "No brighter with the shutter open. Is the lamp on and sent to the camera, "
            "and is this the shutter in its path?"
        )
    return f"mean {lit.mean():.0f} counts, brightest {peak}, with EM gain off"


def _attenuator_steps(bench: Bench, attenuator: Attenuator) -> Iterator[Step]:
    def turn_to(density: float) -> str:
        if bench.shutter is None:
            _require_guarded_camera(bench)
        return f"reads back {attenuator.set_density(density):g}"

    # With a shutter it goes back to where it was. Without one it must end on the darkest.
    first = attenuator.density if bench.shutter else None
    for density in sorted({*(attenuator.densities or attenuator.density_range)} - {first}):
        yield f"turn to OD {density:g}", partial(turn_to, density)
    if first is not None:
        yield f"return to OD {first:g}", partial(turn_to, first)


def _stage_steps(_bench: Bench, stage: Stage) -> Iterator[Step]:
    def go_to(z_um: float) -> str:
        return f"reads {stage.move_to(z_um):.2f} µm for {z_um:.2f}"

    start_um = stage.z_um
    step_um = max(_STAGE_TEST_UM, 3 * stage.step_um, 3 * stage.config.tolerance_um)
    roomier = stage.min_um if start_um - stage.min_um >= stage.max_um - start_um else stage.max_um
    away_um = start_um + float(np.clip(roomier - start_um, -step_um, step_um))
    yield f"move by {away_um - start_um:+.1f} µm", partial(go_to, away_um)
    yield "return", partial(go_to, float(np.clip(start_um, stage.min_um, stage.max_um)))
    yield "direction", partial(_state_direction, stage.config.direction, "stage")


def _state_direction(direction: int | None, section: str) -> str:
    if direction is None:
        raise _Note(
            f"The sign of the phase is unverified until [{section}] states direction, 1 or -1. "
            "The comment in the bench file says how to tell."
        )
    return f"{direction:+d}, as the bench file states"


def _slm_steps(_bench: Bench, slm: Slm) -> Iterator[Step]:
    def show_ramp() -> str:
        slm.show(np.broadcast_to(np.arange(slm.shape[1]).astype(np.uint8), slm.shape))
        slm.fill(0)
        return f"{slm.shape[1]} × {slm.shape[0]} pixels; `phasescope calibrate` checks it optically"

    yield "show two patterns", show_ramp
    yield "direction", partial(_state_direction, slm.config.direction, "slm")


def _meter_steps(_bench: Bench, meter: PowerMeter) -> Iterator[Step]:
    yield "measure", lambda: f"{meter.read_w():.3g} W with the light shut off"


_STEPS: dict[str, Callable[..., Iterator[Step]]] = {
    "shutter": _shutter_steps,
    "camera": _camera_steps,
    "attenuator": _attenuator_steps,
    "stage": _stage_steps,
    "slm": _slm_steps,
    "power_meter": _meter_steps,
}
