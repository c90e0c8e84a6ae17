"""A Thorlabs FW102C or FW212C filter wheel."""

import re

from pymmcore_plus.experimental.unicore import StateDevice

from ..config.schema import BenchConfig
from ..config.sections import AttenuatorSection
from .transport import BadReply, SerialTransport, parse

_PROMPT = b"> "
_SECONDS_PER_SLOT = 4.0  # twice what the slow speed takes


class Fw102cWheel(StateDevice):
    """States count from 0, as in Micro-Manager; on the wire, slots count from 1."""

    def __init__(self, section: AttenuatorSection, _bench: BenchConfig) -> None:
        self._line = SerialTransport(section, 115200, _PROMPT)
        try:
            self._line.resynchronise(b"\r")
            self._slots = int(self._ask("pcount?", "6|12"))
        except BaseException:
            self._line.close()
            raise
        super().__init__({state: f"Slot {state + 1}" for state in range(self._slots)})

    def initialize(self) -> None:
        self._ask("sensors=0", "")  # lit position sensors would shine into the beam

    def shutdown(self) -> None:
        self._line.close()

    def get_state(self) -> int:
        slots = "|".join(str(slot + 1) for slot in range(self._slots))
        return int(self._ask("pos?", slots)) - 1

    def set_state(self, position: int) -> None:
        # It may or may not take the short way, through the last slot to the first.
        straight = abs(position - self.get_state())
        slots = max(min(straight, self._slots - straight), straight / 2)
        travel_s = _SECONDS_PER_SLOT * slots
        self._ask(f"pos={position + 1}", "", travel_s)  # the prompt comes once it has arrived

    def _ask(self, request: str, expected: str, extra_s: float = 0.0) -> str:
        with self._line.turn():
            reply = self._line.ask(f"{request}\r".encode(), extra_s)
            echo, *lines = re.split("[\r\n]+", reply.strip("\0\r\n "))
            if echo != request:
                raise BadReply(reply)
            answer = " ".join(lines).strip()
            if answer.startswith("Command error"):
                raise RuntimeError(f"the wheel refused {request}: {answer!a}")
            return parse(expected, answer)[0]
