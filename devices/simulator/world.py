"""The truth about a simulated bench."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..clock import Clock
from ..config.schema import BenchConfig
from ..config.sections import SIMULATED
from .light import LightPath, OpticalState
from .mechanics import Carriage, LiquidCrystal

if TYPE_CHECKING:
    from pymmcore_plus.experimental.unicore import Device

    from .emccd import Emccd

FrameSource = Callable[[OpticalState], NDArray[np.uint16]]


class Simulator:
    """Outlives the devices, as a bench outlives a lost connection to it."""

    def __init__(
        self, config: BenchConfig, clock: Clock, frames: FrameSource | None = None
    ) -> None:
        self.config = config
        self.clock = clock
        self.frames = frames
        self.faults = config.simulator.faults.model_copy(deep=True)
        self.objective = config.first_objective
        self.last_state: OpticalState | None = None
        self.shutter_open = True
        self.nominal_density = 0.0
        self.carriage = Carriage(config.simulator.stage_move_ms / 1000, self.rng("stage"))
        self.crystal = LiquidCrystal(config.slm, self.rng("crystal"))
        self._density_scale, self._density_ripple = self.rng("filters").uniform(-1, 1, 2)
        self._started_s = clock.now()
        self._dice: dict[str, np.random.Generator] = {}

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that using one changes no other."""
        return np.random.default_rng([self.config.simulator.seed, *purpose.encode()])

    @cached_property
    def path(self) -> Any:
        """The `LightPath`. Each kind has truths of its own."""
        # Imported here: a bench without a simulated camera needs no torch.
        path: LightPath
        if self.config.simulator.light_path == "slm":
            from .slm_path import SlmPath

            path = SlmPath(self.config, self.rng("light"))
        else:
            from .microscope_path import MicroscopePath

            path = MicroscopePath(self.config, self.rng("light"))
        return path

    @cached_property
    def camera(self) -> Emccd:
        from .emccd import Emccd

        assert self.config.camera is not None
        return Emccd(self.config.camera, self.rng("camera"))

    def warm_up(self) -> None:
        """Imports and building the scene are slow, and would count against a device's deadline."""
        if self.config.camera and self.config.camera.driver == SIMULATED:
            self.camera.temperature_c(self.time_s)
            if self.frames is None:
                self.path.flux(self.state(1e-3))
                self.last_state = None

    @property
    def time_s(self) -> float:
        """Since the bench was switched on."""
        return self.clock.now() - self._started_s

    @property
    def slm_delay_s(self) -> float:
        return self.crystal.delay_s

    @property
    def slm_time_constant_s(self) -> float:
        return self.crystal.time_constant_s

    def true_density(self, nominal: float) -> float:
        """Filters are some per cent off their labels, each by its own amount."""
        ripple = 0.05 * math.sin(5 * nominal + math.pi * self._density_ripple) * min(nominal, 1)
        return float(nominal * (1 + 0.05 * self._density_scale) + ripple)

    def true_phase(self) -> NDArray[np.float32]:
        """The sample's phase on the camera's present pixels."""
        summed = self.camera.read_out(self.path.true_phase(self.objective))
        return summed / np.float32(self.camera.binning**2)

    @contextmanager
    def empty_field(self) -> Iterator[None]:
        """Stands in for the hand that slides the sample aside, and back."""
        if self.config.simulator.light_path != "microscope" or self.config.camera is None:
            yield
            return
        sample = self.path.sample
        self.path.set_sample("empty")
        try:
            yield
        finally:
            self.path.set_sample(sample)

    @property
    def transmission(self) -> float:
        """The share of the light that gets past the shutter and the ND filter."""
        if self.faults.laser_off or not self.shutter_open:
            return 0.0
        return 10 ** -self.true_density(self.nominal_density)

    def state(self, exposure_s: float) -> OpticalState:
        """For an exposure that starts now."""
        start = self.time_s
        middle = start + exposure_s / 2
        shown = self.crystal.shown(start, start + exposure_s, self.faults.slm_asleep)
        self.last_state = OpticalState(
            middle, self.carriage.sample_um(middle), self.objective, shown
        )
        return self.last_state

    def dice(self, purpose: str) -> np.random.Generator:
        """Like `rng`, but going on from where it was last left."""
        if purpose not in self._dice:
            self._dice[purpose] = self.rng(purpose)
        return self._dice[purpose]

    def happens(self, purpose: str, rate: float) -> bool:
        return rate > 0 and self.dice(purpose).random() < rate

    def answer(self, role: str, *, may_time_out: bool = False) -> None:
        """Raises as a real device's driver would, if a fault says so."""
        if role in self.faults.unplugged:
            raise ConnectionError("it is unplugged")
        if may_time_out and self.happens(f"{role} timeout", self.faults.timeout_rate):
            raise TimeoutError("no reply came")

    def make_device(self, role: str) -> Device:
        from .camera import SimulatedCamera
        from .parts import PARTS, SimulatedDisc

        self.answer(role)
        if role == "camera":
            return SimulatedCamera(self)
        if role == "attenuator" and self.config.attenuator and self.config.attenuator.disc:
            return SimulatedDisc(self)
        return PARTS[role](self)
