"""One axis of an ASI MS-2000 controller."""

from ..config.schema import BenchConfig
from ..config.sections import StageSection
from .base import Drive
from .transport import DECIMAL, SerialTransport, parse

_UNITS_PER_UM = 10
_TEXT_PROTOCOL, _FINE_POSITIONS = b"\xff\x41", b"\xff\x48"
_HALTED = ":N-21"
_ERRORS = {
    "1": "unknown command",
    "2": "unknown axis; check the bench file's axis",
    "3": "missing parameter",
    "4": "out of range",
    "5": "the operation failed",
    "21": "halted",
}


class AsiFocus(Drive):
    def __init__(self, section: StageSection, _bench: BenchConfig) -> None:
        super().__init__()
        self._line = SerialTransport(section, 9600, b"\r\n")
        self._axis = section.axis.upper()

    def initialize(self) -> None:
        self._line.resynchronise(_TEXT_PROTOCOL + _FINE_POSITIONS + b"\r")

    def shutdown(self) -> None:
        self._line.close()

    def get_position_um(self) -> float:
        reply = self._ask(f"W {self._axis}", f":A *{DECIMAL}")
        return float(reply.removeprefix(":A")) / _UNITS_PER_UM

    def set_position_um(self, val: float) -> None:
        # Never in exponent form, and never without a number, which the controller reads as zero.
        self._ask(f"M {self._axis}={val * _UNITS_PER_UM:.2f}", ":A")

    def busy(self) -> bool:
        return self._ask("/", "[BN]") == "B"

    def stop(self) -> None:
        with self._line.turn():
            parse(f":A|{_HALTED}", self._line.ask(b"HALT\r").strip())

    def _ask(self, request: str, expected: str) -> str:
        with self._line.turn():
            reply = self._line.ask(f"{request}\r".encode()).strip()
            if reply.startswith(":N-"):
                code = parse(r":N-(\d{1,3})", reply)[1]
                raise RuntimeError(f"the controller refused: {_ERRORS.get(code, f'error {code}')}")
            return parse(expected, reply)[0]
