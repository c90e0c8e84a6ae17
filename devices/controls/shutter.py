"""The shutter. It opens only when told to: there is no auto-shutter."""

from typing import Any

from pymmcore_plus import DeviceType

from ..config.sections import ShutterSection
from ..link import Effect
from ..safety import Pending
from .control import Control


class Shutter(Control[ShutterSection]):
    DEVICE_TYPE = DeviceType.Shutter

    is_open = False

    def set_open(self, is_open: bool) -> bool:
        if not is_open:
            return self.link.wait(self.begin_closing()[1])
        with self._safety.light_lock:
            return self.link.call("open", lambda: self._switch(True), Effect.ACTS, self._settle_s)

    def begin_closing(self) -> Pending:
        link = self.link
        return link, link.submit(
            "close the beam", lambda: self._switch(False), Effect.PROTECTS, self._settle_s
        )

    def read_open(self) -> bool:
        return self.link.call("report its state", self._read)

    def read_settings(self) -> dict[str, Any]:
        return {"open": self.read_open()}

    @property
    def _settle_s(self) -> float:
        return self.config.settle_ms / 1000

    def _prepare(self) -> None:
        self._switch(False)

    def _read(self) -> bool:
        self.is_open = bool(self._core.getShutterOpen(self._label))
        return self.is_open

    def _switch(self, is_open: bool) -> bool:
        was_open = self.is_open
        self._core.setShutterOpen(self._label, is_open)
        self._wait_until_idle()
        if was_open != is_open:
            self._clock.sleep(self._settle_s)
        if self._read() != is_open:
            raise RuntimeError(f"it still reads {'open' if self.is_open else 'closed'}")
        return is_open
