"""The power meter, which stands behind the ND filter and the shutter."""

import math
from typing import Any

from pymmcore_plus import DeviceType

from ..config.sections import PowerMeterSection
from ..drivers.base import POWER_PROPERTY
from .control import Control


class PowerMeter(Control[PowerMeterSection]):
    DEVICE_TYPE = DeviceType.Generic

    def read_w(self) -> float:
        return self.link.call("measure", self._read, extra_s=0.003 * self.config.averages)

    def read_settings(self) -> dict[str, Any]:
        return {"averages": self.config.averages}

    def _prepare(self) -> None:
        self._require_property(POWER_PROPERTY)

    def _read(self) -> float:
        power_w = float(self._get_property(POWER_PROPERTY))
        if not math.isfinite(power_w):
            raise RuntimeError(f"it reads {power_w}")
        return power_w
