"""A Thorlabs Elliptec ELL14 rotation mount. Positions are in degrees."""

import time

from ..config.schema import BenchConfig
from ..config.sections import AttenuatorSection
from .base import Drive
from .transport import SerialTransport, parse

_MODEL = "0E"
_TOLERANCE_DEG = 0.1
_ATTEMPTS = 3
_TURN_S = 2.0
_PAUSE_AFTER_REPLY_S = 0.01
_FINE, _MECHANICAL_TIMEOUT, _BUSY = 0x00, 0x02, 0x09
_FAULTS = {
    0x01: "link timeout",
    0x03: "unsupported command",
    0x04: "bad value",
    0x05: "isolated",
    0x06: "out of isolation",
    0x07: "start-up fault",
    0x08: "overheating",
    0x0A: "sensor fault",
    0x0B: "motor fault",
    0x0C: "beyond its travel",
    0x0D: "overcurrent",
}


class Ell14Mount(Drive):
    def __init__(self, section: AttenuatorSection, _bench: BenchConfig) -> None:
        super().__init__()
        self._line = SerialTransport(section, 9600, b"\r\n")
        self._address = section.address.upper()
        self._pulses_per_degree = 0.0

    def initialize(self) -> None:
        identity = parse(
            r"IN(?P<model>\w\w).{16}(?P<travel>[0-9A-F]{4})(?P<pulses>[0-9A-F]{8})", self._ask("in")
        )
        travel_deg, pulses = int(identity["travel"], 16), int(identity["pulses"], 16)
        if identity["model"] != _MODEL or not (travel_deg and pulses):
            raise RuntimeError(f"it is not an ELL14: its model code is {identity['model']}")
        self._pulses_per_degree = pulses / travel_deg

    def shutdown(self) -> None:
        self._line.close()

    def get_position_um(self) -> float:
        digits = parse("PO([0-9A-F]{8})", self._ask("gp"))[1]
        return int.from_bytes(bytes.fromhex(digits), signed=True) / self._pulses_per_degree % 360

    def set_position_um(self, val: float) -> None:
        """The piezo motor often stops short. The move is absolute, so it may be sent again."""
        pulses = round(val % 360 * self._pulses_per_degree)
        for _ in range(_ATTEMPTS):
            parse("PO[0-9A-F]{8}|GS0[02]", self._ask(f"ma{pulses:08X}", _TURN_S))
            miss_deg = (self.get_position_um() - val + 180) % 360 - 180
            if abs(miss_deg) <= _TOLERANCE_DEG:
                return
        raise RuntimeError(
            f"it did not reach {val:.1f}° in {_ATTEMPTS} tries. Does it turn freely?"
        )

    def stop(self) -> None:
        """A turn has ended by the time that `set_position_um` returns."""

    def _ask(self, request: str, extra_s: float = 0.0) -> str:
        with self._line.turn():
            deadline = time.monotonic() + self._line.timeout_s + extra_s
            self._line.send(f"{self._address}{request}".encode())
            while (answer := self._answer(self._line.receive(deadline))) is None:
                pass
            time.sleep(_PAUSE_AFTER_REPLY_S)
            return answer

    def _answer(self, reply: str) -> str | None:
        """None for what is not the answer: buttons, "busy", and other mounts on the same bus."""
        address, answer = parse("([0-9A-F])([A-Z]{2}.*)", reply).groups()
        if address != self._address or answer.startswith(("BS", "BO")):
            return None
        if not answer.startswith("GS"):
            return answer
        code = int(parse("GS([0-9A-F]{2})", answer)[1], 16)
        if code not in (_FINE, _MECHANICAL_TIMEOUT, _BUSY):
            self._line.resynchronise(
                f"{self._address}gs".encode()
            )  # a fault holds until it is read
            raise RuntimeError(
                f"the mount reports a fault: {_FAULTS.get(code, f'code {code:02X}')}"
            )
        return None if code == _BUSY else answer
