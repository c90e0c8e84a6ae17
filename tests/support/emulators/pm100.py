import math

from .line import Emulator


class Pm100Emulator(Emulator):
    """Starts in dBm. A bad setting gets no reply, only an entry in the error queue."""

    BAUD = 115200
    END = b"\n"

    def __init__(self, link):
        self.power_w = 1.25e-6
        self.unit = "DBM"
        self.wavelength_nm = 532.0
        self._errors = ['-113,"Undefined header"']
        super().__init__(link)

    def handle(self, request):
        match request.split():
            case ["READ?"]:
                value = self.power_w if self.unit == "W" else 10 * math.log10(self.power_w / 1e-3)
                self.reply(f"{9.9e37 if self.power_w > 0.05 else value:.8E}\n".encode())
            case ["SYST:ERR:NEXT?"]:
                self.reply(
                    (self._errors.pop(0) if self._errors else '+0,"No error"').encode() + b"\n"
                )
            case ["*CLS"]:
                self._errors.clear()
            case ["SENS:POW:DC:UNIT", "W" | "DBM" as unit]:
                self.unit = unit
            case ["SENS:CORR:WAV", nm] if 400 <= float(nm) <= 1100:
                self.wavelength_nm = float(nm)
            case ["SENS:CORR:WAV", _]:
                self._errors.append('-222,"Data out of range"')
            case ["CONF:POW"] | ["SENS:POW:RANG:AUTO", "0" | "1"] | ["SENS:AVER:COUN", _]:
                pass
            case _:
                self._errors.append('-113,"Undefined header"')
