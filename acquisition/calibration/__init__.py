"""Measures a bench through its devices alone, and keeps the result in the user's folder.

`calibrate` measures anew and `ensure_calibration` only what is lacking. `set_photon_level` finds
the ND filter, exposure and EM gain for a number of photons a pixel.
"""

from .levels import choose_light, set_photon_level
from .probe import CalibrationError, LightSetting
from .routine import PARTS, CalibrationReport, calibrate, ensure_calibration
from .store import calibration_path, load_calibration
from .summary import summarise

__all__ = [
    "PARTS",
    "CalibrationError",
    "CalibrationReport",
    "LightSetting",
    "calibrate",
    "calibration_path",
    "choose_light",
    "ensure_calibration",
    "load_calibration",
    "set_photon_level",
    "summarise",
]
