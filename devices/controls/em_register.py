"""A camera's EM gain and output port, in any make's terms. Runs on the camera's thread."""

from ..config.sections import CameraNames
from ..core import Core

_OFF_WORDS = ("off", "no", "0", "false", "disabled")


class EmRegister:
    """A gain of 1 means that nothing is multiplied, whatever number the camera shows for that."""

    def __init__(self, core: Core, label: str, names: CameraNames) -> None:
        self._core, self._label, self._names = core, label, names
        self.ports = self._choices(names.output_port)

    def read_port(self) -> str | None:
        return self._get(self._names.output_port) if self._names.output_port else None

    def set_port(self, port: str) -> None:
        self.drop()
        self._core.setProperty(self._label, str(self._names.output_port), port)
        if (found := self.read_port()) != port:
            raise RuntimeError(f"its output port reads {found!r}")
        self.drop()

    def read_gain(self) -> float:
        names = self._names
        # On its conventional port a camera goes on reporting the gain that it last had.
        if names.em_gain is None or self._conventional():
            return 1.0
        if names.em_switch:
            switched_off = self._get(names.em_switch).casefold() in _OFF_WORDS
            return 1.0 if switched_off else max(float(self._get(names.em_gain)), 1.0)
        gain = float(self._get(names.em_gain))
        return 1.0 if gain <= self._lowest() else gain

    def set_gain(self, gain: float) -> float:
        if gain <= 1:
            return self.drop()
        if self._conventional():
            raise RuntimeError(f"its output port {self.read_port()!r} has no EM register")
        # The number goes first: switching on applies the one that the camera last had.
        self._write(round(gain))
        self._switch(on=True)
        if abs((found := self.read_gain()) - gain) > max(1.0, 0.02 * gain):
            self.drop()
            raise RuntimeError(f"it reads {found:g}")
        return found

    def drop(self) -> float:
        if self.read_gain() > 1:
            self._write(round(self._lowest()))
            self._switch(on=False)
            if (found := self.read_gain()) > 1:
                raise RuntimeError(f"its EM gain still reads {found:g}")
        return 1.0

    def _conventional(self) -> bool:
        ports = self._names.conventional_ports
        return bool(ports) and self.read_port() in ports

    def _lowest(self) -> float:
        return max(self._core.getPropertyLowerLimit(self._label, str(self._names.em_gain)), 1.0)

    def _write(self, gain: int) -> None:
        self._core.setProperty(self._label, str(self._names.em_gain), gain)

    def _switch(self, on: bool) -> None:
        if switch := self._names.em_switch:
            choices = self._choices(switch) or ("Off", "On")
            word = next(word for word in choices if (word.casefold() not in _OFF_WORDS) == on)
            self._core.setProperty(self._label, switch, word)

    def _get(self, name: str) -> str:
        return str(self._core.getProperty(self._label, name))

    def _choices(self, name: str | None) -> tuple[str, ...]:
        return tuple(self._core.getAllowedPropertyValues(self._label, name)) if name else ()
