"""The camera. Settings may be changed, and frames snapped, while live view runs."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymmcore_plus import DeviceType

from ...optics import InputError, Progress
from ..config.sections import MAX_EXPOSURE_MS, CameraSection
from ..errors import DeviceError
from ..link import Effect
from ..safety import Pending, check_em_gain
from .camera_makes import PYTHON_CAMERA, read_make, resolve_names
from .control import Control, Wiring
from .em_register import EmRegister
from .live import LiveFeed, LiveFrame
from .sensor import Roi, Sensor

Frame = NDArray[np.uint16]

COLD_WITHIN_C = 1.0
SETTLED_C = 0.15
SETTLING_POLL_S = 2.0
COOLING_S = 1800.0


class Camera(Control[CameraSection]):
    """`roi` is (x, y, width, height) in binned pixels. An EM gain of 1 is off."""

    DEVICE_TYPE = DeviceType.Camera
    CONNECTING_S = 25.0

    def __init__(self, role: str, config: CameraSection, wiring: Wiring) -> None:
        super().__init__(role, config, wiring)
        self.exposure_ms = config.exposure_ms
        self.em_gain = 1.0
        self.wanted_em_gain = config.em_gain
        self.max_em_gain = config.max_em_gain
        self.target_temperature_c = config.temperature_c
        self.port = config.output_port
        self._sensor = Sensor(wiring.core, self._label, config.binning, config.roi)
        self._live: LiveFeed | None = None
        self._as_connected: dict[str, str] = {}

    @property
    def binning(self) -> int:
        return self._sensor.binning

    @property
    def binnings(self) -> tuple[int, ...]:
        return tuple(self._sensor.binnings)

    @property
    def roi(self) -> Roi:
        return self._sensor.roi

    @property
    def shape(self) -> tuple[int, int]:
        return self.roi[3], self.roi[2]

    @property
    def sensor_shape(self) -> tuple[int, int]:
        return self._sensor.shape

    @property
    def saturation_counts(self) -> int | None:
        """The bench file's level, unless the converter's present bit depth ends below it."""
        stated = self.config.saturation_counts
        return None if stated is None else min(stated, self._sensor.full_counts)

    def clipped_share(self, frame: Frame) -> float:
        pixels, level = frame[::4, ::4], self.saturation_counts
        return float(np.mean(pixels >= level if level else pixels == self._sensor.full_counts))

    @property
    def ports(self) -> tuple[str, ...]:
        return self._register.ports

    @property
    def has_em_gain(self) -> bool:
        return self._names.em_gain is not None

    def snap(self) -> Frame:
        return self._take(self._sensor.snap)

    @property
    def is_live(self) -> bool:
        return self._live is not None and self._live.running

    def start_live(self) -> None:
        if not self.is_live:
            self._live = LiveFeed(self._take_live, on_demand=self._clock.virtual)

    def newest_frame(self, timeout_s: float | None = None) -> LiveFrame:
        """The newest frame that has not been handed out, or the error that ended live view."""
        if self._live is None:
            raise InputError("Live view has not been started.")
        return self._live.newest(timeout_s)

    def stop_live(self) -> None:
        live, self._live = self._live, None
        if live is not None:
            live.stop()
            self.link.call("end live view", self._sensor.end_stream, Effect.PROTECTS)

    def set_exposure_ms(self, exposure_ms: float) -> float:
        if not 0 < exposure_ms <= MAX_EXPOSURE_MS:
            raise InputError(
                f"An exposure must be above 0 and at most an hour, not {exposure_ms} ms."
            )
        return self._change(
            f"set its exposure to {exposure_ms:g} ms", lambda: self._expose(exposure_ms)
        )

    def set_em_gain(self, gain: float) -> float:
        check_em_gain(self.config, gain)
        if gain > 1 and not self.has_em_gain:
            raise InputError(f"The {self.title} has no EM gain, so the gain must be 1.")
        if gain == 1:
            self.wanted_em_gain = 1.0
            return self.rest_em_gain()
        with self._safety.light_lock:
            action = f"set its EM gain to {gain:g}"
            taken = self._change(action, lambda: self._multiply(gain), Effect.ACTS)
            self.wanted_em_gain = min(taken, self.max_em_gain)
        return taken

    def rest_em_gain(self) -> float:
        """Off until the light next comes on."""
        return self.link.wait(self.begin_gain_drop()[1])

    def begin_gain_drop(self) -> Pending:
        link = self.link
        return link, link.submit("turn the EM gain off", lambda: self._multiply(1), Effect.PROTECTS)

    def read_em_gain(self) -> float:
        return self.link.call("report its EM gain", self._read_gain)

    def set_binning(self, binning: int) -> int:
        """The region of the sensor that is read stays the same."""
        if binning not in self.binnings:
            raise InputError(
                f"The camera bins by {', '.join(map(str, self.binnings))}, not {binning}."
            )
        return self._change(f"bin by {binning}", lambda: self._sensor.set_binning(binning))

    def set_roi(self, roi: Roi | None) -> Roi:
        """None is the whole sensor. A camera may round a region; what it took is returned."""
        self._sensor.check_roi(roi)
        return self._change("set its region", lambda: self._sensor.set_roi(roi))

    def set_port(self, port: str) -> str:
        """The EM gain is dropped."""
        if port not in self.ports:
            raise InputError(
                f"The camera has no port {port!r}. It has: {', '.join(self.ports) or 'none'}."
            )
        self.wanted_em_gain = 1.0
        self._change(f"switch to its port {port!r}", lambda: self._use_port(port))
        return port

    def read_temperature_c(self) -> float | None:
        return self.link.call("report its temperature", self._read_temperature)

    def wait_until_cold(self, progress: Progress | None = None) -> float | None:
        """Wait until the sensor is at the bench file's temperature, on which the gain depends."""
        target, start = self.target_temperature_c, self._clock.now()
        first = now = self.read_temperature_c()
        if target is None or first is None:
            return first
        while now is not None and abs(now - target) > COLD_WITHIN_C:
            if self._clock.now() - start > COOLING_S:
                raise self.link.failure(
                    f"is at {now:.1f} °C after {COOLING_S / 60:g} minutes, not at {target:g} °C. "
                    "Check its cooler and fan, or raise temperature_c in the bench file."
                )
            if progress is not None:
                done = 1 - min(abs(now - target) / abs(first - target), 1)
                progress.update(done, f"Cooling the camera: {now:.0f} °C")
            self._clock.sleep(0.5, progress)
            now = self.read_temperature_c()
        return now if now == first else self._let_settle(target, progress)

    def _let_settle(self, target: float, progress: Progress | None) -> float | None:
        """The last degree is still 1% of the gain, so wait while the sensor keeps closing in."""
        off = COLD_WITHIN_C + SETTLED_C
        while (now := self.read_temperature_c()) is not None:
            if not SETTLED_C < abs(now - target) <= off - SETTLED_C:
                break
            off = abs(now - target)
            self._clock.sleep(SETTLING_POLL_S, progress)
        return now

    def read_settings(self) -> dict[str, Any]:
        return self.link.call("report its settings", self._read_settings)

    def disconnect(self) -> None:
        with suppress(DeviceError):
            self.stop_live()
        super().disconnect()

    def _take(self, expose: Callable[[], Frame]) -> Frame:
        # A stream may finish one exposure before it begins ours.
        frame, gain = self.link.call(
            "deliver a frame", lambda: (expose(), self.em_gain), Effect.ACTS, self.exposure_ms / 500
        )
        self._safety.inspect(frame, gain)
        return frame

    def _take_live(self, index: int) -> LiveFrame:
        # pymmcore-plus streams a Python camera through a gigabyte of buffer, and hides its errors.
        image = self._take(self._sensor.snap if self._is_python else self._next_in_stream)
        return LiveFrame(image, index, self._clock.now())

    def _next_in_stream(self) -> Frame:
        allowed_s = self.exposure_ms / 500 + 0.8 * self.config.timeout_s
        if not self._poll(self._sensor.stream_has_frame, allowed_s):
            raise TimeoutError(f"none came within {allowed_s:.3g} s")
        return self._sensor.newest_in_stream()

    def _change[T](self, action: str, work: Callable[[], T], effect: Effect = Effect.READS) -> T:
        def between_frames() -> T:
            self._sensor.end_stream()
            return work()

        return self.link.call(action, between_frames, effect)

    def _prepare(self) -> None:
        core, label = self._core, self._label
        adapter = PYTHON_CAMERA if self._is_python else core.getDeviceLibrary(label)
        make, properties = read_make(adapter)
        present = [str(name) for name in core.getDevicePropertyNames(label)]
        self._names = resolve_names(make, self.config.names, present)
        self._register = EmRegister(core, label, self._names)
        for name in properties.keys() & present:
            self._set_property(name, properties[name])
        self._multiply(1)
        if self.wanted_em_gain > 1 and not self.has_em_gain:
            raise RuntimeError(
                "the bench file sets em_gain, but [camera.names] names no such property"
            )
        if self.port is not None and self.ports:
            self._use_port(self.port)
        elif self.config.output_port is not None:
            raise RuntimeError(
                "the bench file sets output_port, but [camera.names] names no such property"
            )
        self.port = self._register.read_port()
        if self.target_temperature_c is not None:
            if self._names.set_point is None:
                raise RuntimeError(
                    "the bench file sets temperature_c, but [camera.names] names no set_point"
                )
            self._set_property(self._names.set_point, self.target_temperature_c)
        self._sensor.prepare()
        self._expose(self.exposure_ms)
        if not (self._is_python or self._as_connected):
            self._as_connected = core.writable_properties(label, start_up=False)

    def _restart(self) -> None:
        """An adapter starts from its defaults, and the night's frames must all be alike."""
        super()._restart()
        for name, value in self._as_connected.items():
            if self._get_property(name) != value:
                self._set_property(name, value)

    def _expose(self, exposure_ms: float) -> float:
        self._core.setExposure(self._label, float(exposure_ms))
        self.exposure_ms = float(self._core.getExposure(self._label))
        # Cameras round to their line time.
        if not math.isclose(self.exposure_ms, exposure_ms, rel_tol=0.05, abs_tol=0.1):
            raise RuntimeError(
                f"it reads {self.exposure_ms:g} ms. Ask for an exposure that it can do"
            )
        return self.exposure_ms

    def _multiply(self, gain: float) -> float:
        try:
            if gain == 1 and self._read_gain() == 1:
                return 1.0
            self._sensor.end_stream()
            self._register.set_gain(gain)
        finally:
            self._read_gain()
        return self.em_gain

    def _use_port(self, port: str) -> None:
        if port not in self.ports:
            raise RuntimeError(f"its output ports are {', '.join(self.ports)}, not {port!r}")
        self._register.set_port(port)
        self.port, self.em_gain = port, 1.0

    def _read_gain(self) -> float:
        self.em_gain = self._register.read_gain()
        return self.em_gain

    def _read_temperature(self) -> float | None:
        name = self._names.temperature
        return float(self._get_property(name)) if name else None

    def _read_settings(self) -> dict[str, Any]:
        self.exposure_ms = float(self._core.getExposure(self._label))
        return {
            "exposure_ms": self.exposure_ms,
            "em_gain": self._read_gain(),
            "binning": self.binning,
            "roi": list(self.roi),
            "shape": list(self.shape),
            "port": self._register.read_port(),
            "temperature_c": self._read_temperature(),
            "properties": {
                name: str(self._get_property(name)) for name in self._names.record or ()
            },
        }
