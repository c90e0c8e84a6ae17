"""The z axis of a Prior ProScan controller."""

import time

from ..config.schema import BenchConfig
from ..config.sections import StageSection
from .base import Drive
from .transport import DECIMAL, SerialTransport, parse

_DONE = "R"
_Z_MOVING = 4


class PriorFocus(Drive):
    """Its moves are relative, so each starts from a standstill at a position read twice."""

    def __init__(self, section: StageSection, _bench: BenchConfig) -> None:
        super().__init__()
        self._line = SerialTransport(section, 9600, b"\r")
        self._stated_step_um = section.step_um
        self._um_per_step = 0.0
        self._last_steps: int | None = None
        self._moving = False

    def initialize(self) -> None:
        self._line.resynchronise(b"\r")
        self._ask("COMP 0", "0")
        # Asked twice, since one garbled digit would scale every move, and the limits with it.
        self._um_per_step, again = (float(self._ask("RES,Z", DECIMAL)) for _ in range(2))
        if again != self._um_per_step:
            raise RuntimeError("it gave two different z resolutions. Check its cable")
        if self._um_per_step == 0:
            raise RuntimeError("it reports no z resolution (RES,Z is 0). Is a focus drive fitted?")
        if (step_um := abs(self._um_per_step)) > self._stated_step_um:
            raise RuntimeError(
                f"its steps are {step_um:g} µm. Write step_um = {step_um:g} in [stage]"
            )

    def shutdown(self) -> None:
        self._line.close()

    def get_position_um(self) -> float:
        return self._read_steps() * self._um_per_step

    def set_position_um(self, val: float) -> None:
        with self._line.turn():
            if self._moving or int(self._ask("$", r"\d{1,3}")) & _Z_MOVING:
                raise RuntimeError("it is still moving")
            if steps := round(val / self._um_per_step) - self._confirmed_steps():
                self._moving = True
                self._line.send(f"{'U' if steps > 0 else 'D'},{abs(steps)}\r".encode())

    def busy(self) -> bool:
        """Only listens: nothing should be sent until the controller says that the move is done."""
        with self._line.turn():
            if self._moving and (reply := self._line.poll()) is not None:
                self._check(reply, _DONE)
                self._moving = False
            return self._moving

    def stop(self) -> None:
        with self._line.turn():
            self._moving = False
            self._check(self._line.ask(b"K\r"), _DONE)

    def _read_steps(self) -> int:
        self._last_steps = int(self._ask("PZ", r"[+-]?\d{1,10}"))
        return self._last_steps

    def _confirmed_steps(self) -> int:
        """One garbled digit here would become a wrong move."""
        for _ in range(4):
            before = self._last_steps
            if abs((steps := self._read_steps()) - (before or 0)) <= 1 and before is not None:
                return steps
        raise RuntimeError("its position keeps changing. Is the joystick being moved?")

    def _ask(self, request: str, expected: str) -> str:
        with self._line.turn():
            deadline = time.monotonic() + self._line.timeout_s
            self._line.send(f"{request}\r".encode())
            # A move that was halted, or given up on, may yet report its end.
            while (reply := self._line.receive(deadline)).strip() == _DONE:
                self._moving = False
            return self._check(reply, expected)

    @staticmethod
    def _check(reply: str, expected: str) -> str:
        if (reply := reply.strip()).startswith("E,"):
            raise RuntimeError(
                f"the controller refused, with error {parse(r'E,([0-9]{1,3})', reply)[1]}"
            )
        return parse(expected, reply)[0]
