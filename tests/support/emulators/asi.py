import re

from .line import Emulator, Motor


class AsiEmulator(Emulator):
    """Positions are in tenths of a µm, and a number that is left out counts as zero."""

    def __init__(self, link, axis="Z"):
        self.axis = axis
        self.motor = Motor(units_per_s=20_000)
        self.travel_units = 10_000
        self._decimals = 0
        super().__init__(link)

    @property
    def z_um(self):
        return self.motor.position / 10

    def take_request(self, received):
        if received.startswith(b"\xff") and len(received) >= 2:
            return received[:2], received[2:]
        return super().take_request(received)

    def handle(self, request):
        if request.startswith("\xff"):
            self._decimals |= request == "\xffH"
        else:
            self.reply(f"{self._answer(request.upper())}\r\n".encode())

    def _answer(self, request):
        if request == "/":
            return "B" if self.motor.moving else "N"
        if request in ("\\", "HALT"):
            was_moving = self.motor.moving
            self.motor.halt()
            return ":N-21" if was_moving else ":A"
        command = re.fullmatch(r"([MRW]) ([A-Z])(?:=(-?[\d.]*))?", request)
        if command is None:
            return ":N-1"
        verb, axis, number = command.groups()
        if axis != self.axis:
            return ":N-2"
        if verb == "W":
            return f":A {self.motor.position:.{self._decimals}f} "
        target = float(number or 0) + (self.motor.target if verb == "R" else 0)
        if abs(target) > self.travel_units:
            return ":N-4"
        self.motor.go(target)
        return ":A "
