"""The simulated camera, as a pymmcore-plus device."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pymmcore_plus.experimental.unicore import CameraDevice

from .light import OpticalState
from .world import Simulator


class SimulatedCamera(CameraDevice):
    """Its gain goes up to 1000, as a real one's does: the ceiling is not the camera's job."""

    def __init__(self, world: Simulator) -> None:
        super().__init__()
        assert world.config.camera is not None
        self._world, self._chip = world, world.camera
        self._sensor_shape = world.config.camera.sensor_shape
        self._exposure_ms, self._em_gain = 10.0, 1.0
        self._shut_down = threading.Event()
        self.set_property_allowed_values("Binning", (1, 2, 4))
        self.set_property_limits("EMGain", (1, 1000))

    def shutdown(self) -> None:
        self._shut_down.set()

    def get_exposure(self) -> float:
        self._world.answer("camera")
        return self._exposure_ms

    def set_exposure(self, exposure: float) -> None:
        self._exposure_ms = exposure

    def get_em_gain(self) -> float:
        self._world.answer("camera")
        return self._em_gain

    def set_em_gain(self, gain: float) -> None:
        self._em_gain = float(gain)

    def get_ccd_temperature(self) -> float:
        self._world.answer("camera")
        return round(self._chip.temperature_c(self._world.time_s), 1)

    def get_ccd_temperature_set_point(self) -> float:
        return self._chip.set_point_c

    def set_ccd_temperature_set_point(self, set_point_c: float) -> None:
        self._chip.cool_to(set_point_c, self._world.time_s)

    def get_binning(self) -> int:
        return self._chip.binning

    def set_binning(self, binning: int) -> None:
        self._chip.binning = binning
        self.clear_roi()

    def get_roi(self) -> tuple[int, int, int, int]:
        return self._chip.roi

    def set_roi(self, x: int, y: int, width: int, height: int) -> None:
        self._chip.roi = (x, y, width, height)

    def clear_roi(self) -> None:
        height, width = (side // self._chip.binning for side in self._sensor_shape)
        self._chip.roi = (0, 0, width, height)

    def shape(self) -> tuple[int, int]:
        return self._chip.roi[3], self._chip.roi[2]

    def dtype(self) -> DTypeLike:
        return np.uint16

    def start_sequence(
        self, n: int | None, get_buffer: Callable[[Sequence[int], DTypeLike], NDArray]
    ) -> Iterator[Mapping]:
        taken = 0
        while n is None or taken < n:
            self._expose(get_buffer(self.shape(), np.uint16))
            taken += 1
            yield {}

    def _expose(self, buffer: NDArray[np.uint16]) -> None:
        world = self._world
        world.answer("camera")
        while world.faults.camera_hung:
            if self._shut_down.wait(0.02):
                raise ConnectionError("it was disconnected")
        # Drawing the frame counts towards the time that a camera would take.
        ready_s = world.time_s + (self._exposure_ms + world.config.simulator.readout_ms) / 1000
        state = world.state(self._exposure_ms / 1000)
        buffer[:] = self._render(state) if world.frames is None else self._replay(state)
        world.clock.sleep(ready_s - world.time_s)
        if world.happens("dropped frame", world.faults.dropped_frame_rate):
            raise RuntimeError("the frame was dropped")

    def _render(self, state: OpticalState) -> NDArray[np.uint16]:
        lit_s = self._world.transmission * self._exposure_ms / 1000
        if lit_s == 0:
            electrons = np.zeros(self.shape(), np.float32)
        else:
            electrons = self._chip.read_out(self._world.path.flux(state)) * np.float32(lit_s)
        return self._chip.counts(electrons, self._em_gain, state.time_s)

    def _replay(self, state: OpticalState) -> NDArray:
        assert self._world.frames is not None
        frame = self._world.frames(state)
        if self._chip.binning == 1:
            return self._chip.read_out(frame)  # pyright: ignore[reportArgumentType]
        return self._chip.read_out(frame.astype(np.float32)) / self._chip.binning**2
