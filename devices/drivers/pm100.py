"""A Thorlabs PM100 power meter, in SCPI through PyVISA."""

from typing import Any

from ..config.schema import BenchConfig
from ..config.sections import PowerMeterSection
from .base import PowerSensor
from .transport import parse

_OVER_RANGE_W = 1e12
_SAMPLE_MS = 3


class Pm100Meter(PowerSensor):
    def __init__(self, section: PowerMeterSection, bench: BenchConfig) -> None:
        super().__init__()
        try:
            import pyvisa
        except ImportError:
            raise RuntimeError(
                'it needs PyVISA. In the clone, run: pip install ".[power-meter]"'
            ) from None
        self._visa: Any = pyvisa
        self._settings = (
            "CONF:POW",
            "SENS:POW:DC:UNIT W",
            "SENS:POW:RANG:AUTO 1",
            f"SENS:CORR:WAV {bench.optics.wavelength_nm:g}",
            f"SENS:AVER:COUN {section.averages}",
        )
        self._meter: Any = pyvisa.ResourceManager().open_resource(
            str(section.resource),
            read_termination="\n",
            write_termination="\n",
            encoding="latin-1",
            timeout=400 * section.timeout_s + _SAMPLE_MS * section.averages,
        )
        if hasattr(self._meter, "baud_rate"):
            self._meter.baud_rate = 115200

    def initialize(self) -> None:
        self._meter.write("*CLS")
        for setting in self._settings:
            self._meter.write(setting)
            queued = self._ask("SYST:ERR:NEXT?", r"[+-]?\d{1,5},[ -~]{0,200}")
            if int(queued.partition(",")[0]):
                raise RuntimeError(f"the meter refused {setting}: {queued!a}")

    def shutdown(self) -> None:
        self._meter.close()

    def read_w(self) -> float:
        power_w = float(self._ask("READ?", r"[+-]?\d+(\.\d*)?([Ee][+-]?\d{1,3})?"))
        if abs(power_w) > _OVER_RANGE_W:
            raise RuntimeError("the light is over its range. Use a darker filter")
        return power_w

    def _ask(self, request: str, expected: str) -> str:
        """USBTMC drops an unread reply by itself. On a serial line it would be the next answer."""
        try:
            for _ in range(getattr(self._meter, "bytes_in_buffer", 0)):
                self._meter.read_bytes(1)
            return parse(expected, self._meter.query(request).strip())[0]
        except self._visa.VisaIOError as error:
            if error.error_code == self._visa.constants.StatusCode.error_timeout:
                raise TimeoutError("no reply came. Check its power and its cable") from error
            raise ConnectionError(error.description) from error
