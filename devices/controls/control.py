"""What all controls share: connecting, reconnecting and waiting."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pymmcore_plus import DeviceType
from pymmcore_plus.experimental.unicore import Device

from ..clock import Clock
from ..config.schema import ROLES
from ..config.sections import MICRO_MANAGER, DeviceSection
from ..core import Core
from ..errors import DeviceError
from ..link import DeviceLink, Effect
from ..safety import Safety


@dataclass(frozen=True)
class Wiring:
    core: Core
    clock: Clock
    safety: Safety
    make_device: Callable[[str], Device]


class Control[S: DeviceSection](ABC):
    """Methods that start with an underscore and touch `_core` run on the device's thread."""

    DEVICE_TYPE: ClassVar[DeviceType]
    # Time for starting up, beyond the device's usual deadline.
    CONNECTING_S: ClassVar[float] = 5.0

    def __init__(self, role: str, config: S, wiring: Wiring) -> None:
        self.role = role
        self.config = config
        self._core = wiring.core
        self._clock = wiring.clock
        self._safety = wiring.safety
        self._make_device = wiring.make_device
        self._is_python = config.driver != MICRO_MANAGER
        self._label = f"phasescope {role}" if self._is_python else str(config.label)
        self.link = self._new_link()
        self.connecting_s = 0.0

    @property
    def title(self) -> str:
        driver = Path(self.config.driver).name if self.config.own_class else self.config.driver
        return f"{ROLES[self.role]} ({', '.join(filter(None, (driver, self.config.place)))})"

    def connect(self) -> None:
        start_s = self._clock.now()
        self.link.call("connect", self._start, extra_s=self.CONNECTING_S)
        self.connecting_s = self._clock.now() - start_s

    def reconnect(self) -> None:
        fresh = self.link.replace()
        self.disconnect()
        self.link = fresh
        try:
            if not self._is_python:
                self.link.call("restart", self._restart, extra_s=self.CONNECTING_S)
            self.connect()
        except DeviceError:
            self.disconnect()
            raise

    def disconnect(self) -> None:
        self.link.close()
        if not self._is_python:
            self._core.has_hung |= self.link.busy
        else:
            # On a thread of its own, because the device's may be stuck in a call.
            link = self._new_link()
            with suppress(DeviceError):
                link.call("disconnect", lambda: self._core.detach(self._label), Effect.PROTECTS)
            link.close()

    @abstractmethod
    def read_settings(self) -> dict[str, Any]:
        """What the device reads back now, as JSON values."""

    @abstractmethod
    def _prepare(self) -> None:
        """Learn what the device can do, and give it its settings and its safe state."""

    def _new_link(self) -> DeviceLink:
        return DeviceLink(self.role, self.title, self.config.timeout_s, self._safety.latch)

    def _restart(self) -> None:
        self._core.restart(self._label)

    def _start(self) -> None:
        if self._is_python:
            self._core.attach(self._label, self._make_device(self.role))
        elif self._label not in self._core.getLoadedDevices():
            fitting = ", ".join(self._core.getLoadedDevicesOfType(self.DEVICE_TYPE)) or "none"
            raise RuntimeError(f"the .cfg has no such label. Devices of this kind in it: {fitting}")
        if (found := self._core.getDeviceType(self._label)) != self.DEVICE_TYPE:
            raise RuntimeError(f"it is a {found.name} device, not a {self.DEVICE_TYPE.name} device")
        for name, value in self.config.properties.items():
            self._set_property(name, value)
        self._prepare()

    def _get_property(self, name: str) -> Any:
        return self._core.getProperty(self._label, name)

    def _require_property(self, name: str) -> None:
        if not self._core.hasProperty(self._label, name):
            names = ", ".join(map(str, self._core.getDevicePropertyNames(self._label)))
            raise RuntimeError(f"it has no property {name!r}. It has: {names or 'none'}")

    def _set_property(self, name: str, value: str | float) -> None:
        self._require_property(name)
        self._core.setProperty(self._label, name, value)
        if not _same(found := self._get_property(name), value):
            raise RuntimeError(f"{name} was set to {value} but reads {found}")

    def _poll(self, finished: Callable[[], bool], allowed_s: float) -> bool:
        """Asks often at first and less often later, so a wait runs at most 2% over."""
        start = self._clock.now()
        while not finished():
            waited_s = self._clock.now() - start
            if waited_s > allowed_s:
                return False
            self._clock.sleep(min(max(0.02 * waited_s, 0.0005), 0.02))
        return True

    def _wait_until_idle(self, extra_s: float = 0.0) -> None:
        allowed_s = 0.8 * self.config.timeout_s + extra_s
        if not self._poll(lambda: not self._core.deviceBusy(self._label), allowed_s):
            raise TimeoutError(f"it was still busy after {allowed_s:.3g} s")


def _same(found: Any, wanted: str | float) -> bool:
    try:
        return abs(float(found) - float(wanted)) <= 1e-3 * max(abs(float(wanted)), 1)
    except ValueError:
        return str(found) == str(wanted)
