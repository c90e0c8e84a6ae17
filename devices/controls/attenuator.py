"""The ND filter, on a wheel or a variable disc. Users ask for an optical density."""

import math
from abc import abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from pymmcore_plus import DeviceType

from ...optics import InputError
from ..config.sections import AttenuatorSection
from ..errors import DeviceTimeout
from ..link import Effect
from ..safety import Pending
from .control import Control, Wiring

_SAME_DENSITY = 0.005
_LOST_REPLIES = 2


class Attenuator(Control[AttenuatorSection]):
    """Densities are the bench file's nominal ones. None is a place that it does not list."""

    TRAVEL_S = 0.0

    def __init__(self, role: str, config: AttenuatorSection, wiring: Wiring) -> None:
        super().__init__(role, config, wiring)
        self.densities = config.densities
        self.density_range = config.density_range
        self.density: float | None = None
        self._parked = False  # whether we have taken it away from the density last asked for
        self._wanted = None if config.density is None else self.nearest(config.density)

    def nearest(self, density: float) -> float:
        """What `set_density` would set: the lightest setting that is at least that dark."""
        lightest, darkest = self.density_range
        if not (math.isfinite(density) and 0 <= density <= darkest + _SAME_DENSITY):
            raise InputError(
                f"The ND filter gives optical densities from {lightest:g} to {darkest:g}, "
                f"not {density:g}."
            )
        if self.densities is None:
            return min(max(float(density), lightest), darkest)
        return min(listed for listed in self.densities if listed >= density - _SAME_DENSITY)

    def set_density(self, density: float) -> float:
        self._wanted = self.nearest(density)
        return self._go_to(self._wanted)

    def darken(self) -> None:
        self._go_to(self.density_range[1])

    def return_to_wanted(self) -> None:
        """Undo `darken`. A filter that the user has turned by hand is left where it is."""
        if self._wanted is not None and self._parked:
            self._go_to(self._wanted)

    def begin_darkening(self) -> Pending:
        link = self.link
        darkest = self.density_range[1]
        return link, link.submit(
            "turn to the darkest filter",
            lambda: self._turn(darkest),
            Effect.PROTECTS,
            self.TRAVEL_S,
        )

    def read_density(self) -> float | None:
        return self.link.call("report its position", self._read)

    def read_settings(self) -> dict[str, Any]:
        return {"density": self.read_density()}

    def connect(self) -> None:
        super().connect()
        if self._wanted is None:
            self._wanted = self.density
        self._parked = True
        if self._safety.shutter is None:
            return
        # The move is absolute, so a lost reply need not cost the whole connection.
        for _ in range(_LOST_REPLIES):
            with suppress(DeviceTimeout):
                return self.return_to_wanted()
        self.return_to_wanted()

    def _go_to(self, density: float) -> float:
        if not self._is_at(self.read_density(), density):
            with self._safety.sensor_shielded():
                action = f"turn to optical density {density:g}"
                self.link.call(action, lambda: self._turn(density), Effect.ACTS, self.TRAVEL_S)
        self._parked = density != self._wanted
        return density

    def _prepare(self) -> None:
        self._read()

    def _read(self) -> float | None:
        self.density = self._density_now()
        return self.density

    def _turn(self, density: float) -> None:
        self._parked = True
        if self._is_at(self._read(), density):
            return
        self._start_turning(density)
        self._wait_until_idle(self.TRAVEL_S)
        if not self._is_at(self._read(), density):
            raise RuntimeError("it stopped somewhere else. Check that it turns freely")
        self.density = density

    def _is_at(self, found: float | None, density: float) -> bool:
        return found is not None and abs(found - density) <= _SAME_DENSITY

    @abstractmethod
    def _density_now(self) -> float | None: ...

    @abstractmethod
    def _start_turning(self, density: float) -> None: ...


class Wheel(Attenuator):
    DEVICE_TYPE = DeviceType.State
    TRAVEL_S = 25.0  # half a turn of a twelve-slot wheel at its slow speed, twice over

    def _prepare(self) -> None:
        slots = self._core.getNumberOfStates(self._label)
        if len(self.densities or ()) > slots:
            raise RuntimeError(f"it has {slots} slots, and the bench file lists more densities")
        super()._prepare()

    def _density_now(self) -> float | None:
        return dict(enumerate(self.densities or ())).get(self._core.getState(self._label))

    def _start_turning(self, density: float) -> None:
        self._core.setState(self._label, (self.densities or ()).index(density))


class Disc(Attenuator):
    """A rotation mount, which Micro-Manager treats as a stage whose position is in degrees."""

    DEVICE_TYPE = DeviceType.Stage
    TRAVEL_S = 6.0
    _SAME_ANGLE_DEG = 0.25

    def _density_now(self) -> float | None:
        angles, densities = np.array(sorted(self.config.disc or ())).T
        start = angles[0] - self._SAME_ANGLE_DEG
        angle = start + (self._core.getPosition(self._label) - start) % 360
        if not angle <= angles[-1] + self._SAME_ANGLE_DEG:
            return None
        return float(np.interp(angle, angles, densities))

    def _start_turning(self, density: float) -> None:
        angles, densities = np.array(self.config.disc).T
        self._core.setPosition(self._label, float(np.interp(density, densities, angles)) % 360)


def make_attenuator(role: str, config: AttenuatorSection, wiring: Wiring) -> Attenuator:
    return (Disc if config.densities is None else Wheel)(role, config, wiring)
