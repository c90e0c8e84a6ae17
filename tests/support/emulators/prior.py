from .line import Emulator, Motor


class PriorEmulator(Emulator):
    """Relative moves add up, as they do in the controller's queue."""

    def __init__(self, link, um_per_step=0.02):
        self.um_per_step = um_per_step
        self.motor = Motor(units_per_s=2000 / abs(um_per_step or 1))
        self.interruptions = []
        self._owes_r = False
        super().__init__(link)

    @property
    def z_um(self):
        return self.motor.position * self.um_per_step

    def handle(self, request):
        if self._owes_r and request != "K":
            self.interruptions.append(request)
        match request.split(","):
            case ["COMP 0"]:
                self.reply(b"0\r")
            case ["RES", "Z"]:
                self.reply(f"{self.um_per_step:g}\r".encode())
            case ["PZ"]:
                self.reply(f"{round(self.motor.position)}\r".encode())
            case ["$"]:
                self.reply(b"4\r" if self.motor.moving else b"0\r")
            case ["U" | "D" as way, steps] if steps.isdecimal():
                self.motor.go(self.motor.target + int(steps) * (1 if way == "U" else -1))
                self._owes_r = True
            case ["K"]:
                self.motor.halt()
                self._owes_r = False
                self.reply(b"R\r")
            case _:
                self.reply(b"E,4\r")

    def tick(self):
        if self._owes_r and not self.motor.moving:
            self._owes_r = False
            self.reply(b"R\r")
