"""What each make of camera calls its properties. `Gain` means another thing on each."""

import re
from collections.abc import Collection

from ..config.sections import CameraNames

_COOLED = CameraNames(temperature="CCDTemperature", set_point="CCDTemperatureSetPoint")

# By the name of the Micro-Manager adapter.
MAKES = {
    "Andor": _COOLED.model_copy(
        update={
            "em_gain": "Gain",
            "em_switch": "EMSwitch",
            "output_port": "Output_Amplifier",
            "conventional_ports": ("Conventional",),
            "record": (
                "Pre-Amp-Gain",
                "ReadoutMode",
                "AD_Converter",
                "VerticalSpeed (microseconds)",
                "BaselineClamp",
                "FrameTransfer",
            ),
        }
    ),
    "PVCAM": _COOLED.model_copy(
        update={
            "em_gain": "MultiplierGain",
            "output_port": "Port",
            "conventional_ports": ("Normal",),
            "record": ("Gain", "ReadoutRate", "ClearMode", "ClearCycles", "TriggerMode"),
        }
    ),
    "QCam": _COOLED.model_copy(
        update={
            "em_gain": "EMGain",
            "output_port": "ReadoutMode",
            "conventional_ports": ("Normal",),
            "record": ("Gain", "ReadoutTime", "Offset"),
        }
    ),
    "Hamamatsu": CameraNames(
        em_gain="EMGain",
        output_port="CCDMode",
        temperature="Sensor Temperature",
        set_point="Temperature Set Point",
        record=("Gain", "ScanMode", "Direct EM Gain Mode", "PhotonImagingMode"),
    ),
}
# Python cameras use the standard names of pymmcore-plus.
PYTHON_CAMERA = _COOLED.model_copy(update={"em_gain": "EMGain", "record": ("Gain", "ReadoutMode")})

# What turns them off. QImaging's puts its preset gain back each time that it is so much as read.
OWN_GAIN_PRESETS = {"Easy EM Enabled": "No"}

_LOOKS_LIKE_EM_GAIN = re.compile(r"(\b|_)em.?gain|multipli.*gain|^sensitivity$", re.IGNORECASE)


def resolve_names(
    make: CameraNames | None, stated: CameraNames, present: Collection[str]
) -> CameraNames:
    """The bench file's names, which must exist, over those of the make that do."""
    names = (make or _COOLED).model_dump(exclude_none=True)
    if make is MAKES["QCam"] and "Easy EM Gain" in present:
        names["em_gain"] = "Easy EM Gain"
    names["record"] = tuple(name for name in names.get("record", ()) if name in present)
    for key in ("em_gain", "em_switch", "output_port", "temperature", "set_point"):
        if names.get(key) not in present:
            names[key] = None
    for key, value in stated.model_dump(exclude_none=True).items():
        named = () if key == "conventional_ports" else value if key == "record" else [value]
        for name in filter(None, named):
            if name not in present:
                raise RuntimeError(
                    f"it has no property {name!r}, which [camera.names] gives as {key}. "
                    f"It has: {', '.join(present)}"
                )
        names[key] = value or None
    suspects = [name for name in present if _LOOKS_LIKE_EM_GAIN.search(name)]
    if names["em_gain"] is None and stated.em_gain is None and suspects:
        raise RuntimeError(
            f"its property {suspects[0]!r} looks like EM gain, which cannot be guarded until it "
            f'is named. In [camera.names], write em_gain = "{suspects[0]}", or em_gain = "" if '
            "the camera has none"
        )
    return CameraNames(**names)
