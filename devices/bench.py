"""The bench, as all code above `devices` sees it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from types import TracebackType
from typing import Any, Self, cast

from ..optics import InputError, Optics, Progress
from . import exits
from .clock import Clock
from .config.schema import ROLES, BenchConfig
from .config.sections import Objective
from .controls.attenuator import Attenuator
from .controls.camera import Camera
from .controls.control import Control
from .controls.power_meter import PowerMeter
from .controls.shutter import Shutter
from .controls.slm import Slm
from .controls.stage import Stage
from .errors import MissingDevice
from .safety import Safety
from .simulator.world import Simulator


class Bench:
    """Made by `open_bench`. Any device may be None, and any thread may call any of them.

    `simulator` holds the truth about simulated devices, for the demo and for tests only.
    """

    def __init__(
        self,
        config: BenchConfig,
        controls: dict[str, Control],
        safety: Safety,
        clock: Clock,
        simulator: Simulator | None,
        disconnect: Callable[[], None],
    ) -> None:
        self.config = config
        self.name = config.name
        self.source: str | None = None  # the built-in name or the file that it was opened from
        self.simulated = config.simulated
        self.simulator = simulator
        self.clock = clock
        self.objective = config.first_objective
        self.controls = controls
        self.camera = cast(Camera | None, controls.get("camera"))
        self.stage = cast(Stage | None, controls.get("stage"))
        self.slm = cast(Slm | None, controls.get("slm"))
        self.attenuator = cast(Attenuator | None, controls.get("attenuator"))
        self.shutter = cast(Shutter | None, controls.get("shutter"))
        self.power_meter = cast(PowerMeter | None, controls.get("power_meter"))
        self._safety = safety
        self._disconnect: Callable[[], None] | None = disconnect

    def require_camera(self, job: str) -> Camera:
        return self._require(self.camera, "camera", job)

    def require_stage(self, job: str) -> Stage:
        return self._require(self.stage, "stage", job)

    def require_slm(self, job: str) -> Slm:
        return self._require(self.slm, "slm", job)

    def require_attenuator(self, job: str) -> Attenuator:
        return self._require(self.attenuator, "attenuator", job)

    @property
    def objectives(self) -> dict[str, Objective]:
        return self.config.objectives

    def set_objective(self, name: str) -> None:
        """Say which objective has been turned into place."""
        self.config.optics_for(name)
        self.objective = name
        if self.simulator:
            self.simulator.objective = name

    @property
    def optics(self) -> Optics:
        return self.config.optics_for(self.objective, self.require_camera("Imaging").binning)

    @property
    def defocus_per_stage_um(self) -> float:
        """Defocus at the sample for each µm that the stage's reading rises."""
        return self.config.defocus_per_stage_um(self.objective)

    def now(self) -> float:
        return self.clock.now()

    def sleep(self, seconds: float, progress: Progress | None = None) -> None:
        self.clock.sleep(seconds, progress)

    def settings(self) -> dict[str, Any]:
        """What every device reads back now, and the bench file, as JSON values."""
        read_back = {role: control.read_settings() for role, control in self.controls.items()}
        return {
            "name": self.name,
            "source": self.source,
            "simulated": self.simulated,
            "objective": self.objective,
            "optics": asdict(self.optics) if self.camera else None,
            **read_back,
            "config": self.config.model_dump(mode="json", exclude={"simulator": {"faults"}}),
        }

    def light_on(self) -> None:
        """Bring back the filter and the EM gain last asked for, then open the shutter."""
        with self._safety.light_lock:
            if self.attenuator:
                self.attenuator.return_to_wanted()
            if self.camera and self.camera.wanted_em_gain > 1:
                self.camera.set_em_gain(self.camera.wanted_em_gain)
            if self.shutter:
                self.shutter.set_open(True)

    def light_off(self) -> None:
        """Close the shutter or, lacking one, turn to the darkest filter. The gain stays."""
        if self.shutter:
            self.shutter.set_open(False)
        elif self.attenuator:
            self.attenuator.darken()

    def make_safe(self) -> None:
        """Shut the light off and drop the EM gain. `NotSafe` names what did not answer."""
        self._safety.make_safe()

    def safe_on_exit(self) -> AbstractContextManager[None]:
        return self._safety.safe_on_exit()

    def emergency_stop(self) -> list[str]:
        """Halt the stage where it is and make the bench safe. Returns what could not be done."""
        return self._safety.emergency_stop()

    @property
    def stopped(self) -> bool:
        return self._safety.latch.engaged

    def clear_stop(self) -> None:
        """Allow light and motion again, after an emergency stop or a stall."""
        self._safety.latch.engaged = False
        if self.stage:
            self.stage.halted = False

    def reconnect(self, role: str | None = None) -> None:
        """Connect a lost device afresh, or all of them, with its settings and in its safe state."""
        if role and role not in self.controls:
            raise InputError(f"The bench has no {role!r}. It has: {', '.join(self.controls)}.")
        for control in [self.controls[role]] if role else self.controls.values():
            control.reconnect()

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        disconnect, self._disconnect = self._disconnect, None
        if disconnect is None:
            return
        # So that no other thread lets light in again between now and the disconnection.
        self._safety.latch.press("The bench has been closed.")
        try:
            if error is None:
                self._safety.make_safe()
            else:
                self._safety.make_safe_after(error)
        finally:
            exits.release(self)
            disconnect()

    def _require[C: Control](self, control: C | None, role: str, job: str) -> C:
        if control is None:
            raise MissingDevice(
                f"{job} needs the {ROLES[role]}, and the bench {self.name!r} has none. "
                f"Add the section [{role}] to its bench file."
            )
        return control
