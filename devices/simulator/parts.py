"""The simulated stage, SLM, ND filters, shutter and power meter, as pymmcore-plus devices."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from pymmcore_plus.experimental.unicore import Device, ShutterDevice, StateDevice

from ..drivers.base import Display, Drive, PowerSensor
from .world import Simulator

FILTER_TRAVEL_S = 0.2


class SimulatedStage(Drive):
    def __init__(self, world: Simulator) -> None:
        super().__init__()
        assert world.config.stage is not None
        self._world, self._step_um = world, world.config.stage.step_um

    def set_position_um(self, val: float) -> None:
        world = self._world
        world.answer("stage", may_time_out=True)
        target_um = round(val / self._step_um) * self._step_um
        world.carriage.start(target_um, world.time_s, world.faults.stage_stalled)

    def get_position_um(self) -> float:
        self._world.answer("stage")
        return round(self._world.carriage.motor_um(self._world.time_s), 6)

    def busy(self) -> bool:
        self._world.answer("stage")
        return self._world.carriage.moving(self._world.time_s)

    def stop(self) -> None:
        self._world.answer("stage")
        self._world.carriage.stop(self._world.time_s)


class SimulatedSlm(Display):
    """Like a monitor, it cannot tell that the panel lags, sticks or sleeps."""

    def __init__(self, world: Simulator) -> None:
        super().__init__()
        self._world = world

    def shape(self) -> tuple[int, int]:
        assert self._world.config.slm and self._world.config.slm.shape
        return self._world.config.slm.shape

    def show(self, pattern: NDArray[np.uint8]) -> None:
        world, faults = self._world, self._world.faults
        world.answer("slm")
        if not world.happens("slm sticks", faults.slm_stick_rate):
            lags = world.happens("slm lags", faults.slm_lag_rate)
            lag_s = faults.slm_lag_s * world.dice("slm lag").random() if lags else 0.0
            world.crystal.send(pattern, world.time_s, lag_s)


class SimulatedWheel(StateDevice):
    def __init__(self, world: Simulator) -> None:
        assert world.config.attenuator and world.config.attenuator.densities
        self._world, self._densities = world, world.config.attenuator.densities
        super().__init__({slot: f"Slot {slot + 1}" for slot in range(len(self._densities))})
        if world.nominal_density not in self._densities:
            world.nominal_density = self._densities[0]

    def get_state(self) -> int:
        self._world.answer("attenuator")
        return self._densities.index(self._world.nominal_density)

    def set_state(self, position: int) -> None:
        self._world.answer("attenuator", may_time_out=True)
        self._world.clock.sleep(FILTER_TRAVEL_S)
        self._world.nominal_density = self._densities[position]


class SimulatedDisc(Drive):
    def __init__(self, world: Simulator) -> None:
        super().__init__()
        assert world.config.attenuator and world.config.attenuator.disc
        self._world = world
        self._angles, self._densities = np.array(world.config.attenuator.disc).T
        world.nominal_density = max(world.nominal_density, self._densities[0])

    def get_position_um(self) -> float:
        self._world.answer("attenuator")
        return float(np.interp(self._world.nominal_density, self._densities, self._angles)) % 360

    def set_position_um(self, val: float) -> None:
        self._world.answer("attenuator", may_time_out=True)
        self._world.clock.sleep(FILTER_TRAVEL_S)
        density = np.interp(val, self._angles, self._densities, period=360)
        self._world.nominal_density = float(density)

    def stop(self) -> None:
        """A turn has ended by the time that `set_position_um` returns."""


class SimulatedShutter(ShutterDevice):
    def __init__(self, world: Simulator) -> None:
        super().__init__()
        self._world = world

    def get_open(self) -> bool:
        self._world.answer("shutter")
        return self._world.shutter_open

    def set_open(self, open: bool) -> None:
        self._world.answer("shutter", may_time_out=open)
        self._world.shutter_open = open


class SimulatedPowerMeter(PowerSensor):
    NOISE_FLOOR_W = 2e-11

    def __init__(self, world: Simulator) -> None:
        super().__init__()
        self._world = world

    def read_w(self) -> float:
        world = self._world
        world.answer("power_meter", may_time_out=True)
        world.clock.sleep(0.05)
        power_w = world.transmission * world.path.power_w(world.time_s)
        relative, absolute = world.dice("power meter").standard_normal(2)
        return float(power_w * (1 + 0.002 * relative) + self.NOISE_FLOOR_W * absolute)


PARTS: dict[str, Callable[[Simulator], Device]] = {
    "stage": SimulatedStage,
    "slm": SimulatedSlm,
    "attenuator": SimulatedWheel,
    "shutter": SimulatedShutter,
    "power_meter": SimulatedPowerMeter,
}
