from .line import Emulator

DATA_LENGTHS = {b"ma": 8, b"mr": 8, b"ho": 1}


class Ell14Emulator(Emulator):
    """Requests have no ending. Button messages come unasked, and a move may stop short."""

    def __init__(self, link, address="0", pulses_a_turn=143360):
        self.address = address
        self.pulses_a_turn = pulses_a_turn
        self.pulses = -3
        self.short_moves = 0
        self.status = None
        super().__init__(link)

    @property
    def degrees(self):
        return 360 * self.pulses / self.pulses_a_turn

    def take_request(self, received):
        length = 3 + DATA_LENGTHS.get(received[1:3], 0)
        return (
            (received[:length], received[length:]) if len(received) >= length else (None, received)
        )

    def handle(self, request):
        if request[0] == self.address:
            for answer in ["BS00", *self._answers(request[1:3], request[3:])]:
                self.reply(f"{self.address}{answer}\r\n".encode())

    def _answers(self, command, data):
        if command == "in":
            return [f"IN0E11400517202317010168{self.pulses_a_turn:08X}"]
        if command == "gs":
            return ["GS00"]
        if command == "gp":
            return [self._position()]
        if command != "ma":
            return ["GS03"]
        if self.status is not None:
            return [f"GS{self.status:02X}"]
        if data != data.upper() or not 0 <= int(data, 16) <= self.pulses_a_turn:
            return ["GS04"]
        self.pulses = int(data, 16) + 5
        if self.short_moves:
            self.short_moves -= 1
            self.pulses -= 900
            return ["GS02"]
        return ["GS09", self._position()]

    def _position(self):
        return f"PO{self.pulses & 0xFFFFFFFF:08X}"
