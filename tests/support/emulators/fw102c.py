import time

from .line import Emulator


class Fw102cEmulator(Emulator):
    """Echoes, answers and prompts. Error lines end in LF, and the first reply starts with NULs."""

    BAUD = 115200

    def __init__(self, link, slots=6):
        self.slots = slots
        self.slot = 1
        self.sensors_lit = True
        self.jammed = False
        self.while_turning = lambda: None
        super().__init__(link)

    def handle(self, request):
        noise = "\0\0" if len(self.requests) == 1 else ""
        self.reply(f"{noise}{request}\r{self._answer(request)}> ".encode("latin-1"))

    def _answer(self, request):
        match request.split("="):
            case ["*idn?"]:
                return "THORLABS FW102C/FW212C Filter Wheel version 1.07\r"
            case ["pcount?"]:
                return f"{self.slots}\r"
            case ["pos?"]:
                return f"{self.slot}\r"
            case ["pos", slot] if slot.isdecimal() and 1 <= int(slot) <= self.slots:
                self.while_turning()
                time.sleep(0.01)
                self.slot = self.slot if self.jammed else int(slot)
                return ""
            case ["sensors", "0" | "1" as lit]:
                self.sensors_lit = lit == "1"
                return ""
            case ["pos" | "sensors", _]:
                return "Command error CMD_ARG_INVALID\n"
        return "Command error CMD_NOT_DEFINED\n"
