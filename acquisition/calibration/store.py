"""Where calibrations are kept: a folder for each bench, and in it one for each set-up."""

import hashlib
import json
import re
from pathlib import Path

from ...devices import Bench
from ...optics import Calibration, CameraSettings, InputError
from ...storage import atomic_output, user_folder

# The keys of a bench file on which measurements depend. A new exposure or serial port is not one.
_DECIDING_KEYS = {
    "name": True,
    "optics": {"wavelength_nm"},
    "camera": {"driver", "label", "pixel_um", "sensor_shape", "temperature_c", "properties"},
    "slm": {
        "driver",
        "shape",
        "pattern_shape",
        "pixel_um",
        "relay_magnification",
        "defocus_mm",
        "phase_range_rad",
        "settle_ms",
    },
    "attenuator": {"densities", "disc"},
    "simulator": {"light_path", "seed"},
}


def camera_settings(bench: Bench) -> CameraSettings:
    camera = bench.require_camera("Calibration")
    read_back = camera.read_settings()
    modes = [f"{name}={value}" for name, value in sorted(read_back["properties"].items())]
    readout_mode = "; ".join(filter(None, [read_back["port"], *modes]))
    return CameraSettings(
        shape=camera.shape, roi=camera.roi, binning=camera.binning, readout_mode=readout_mode
    )


def blank_calibration(bench: Bench) -> Calibration:
    return Calibration(bench=bench.name, simulated=bench.simulated, settings=camera_settings(bench))


def calibration_path(bench: Bench) -> Path:
    """The file for this bench with the camera's present ROI, binning and readout mode."""
    set_up = [
        bench.config.model_dump(mode="json", include=_DECIDING_KEYS),
        bench.objective,
        camera_settings(bench).model_dump(mode="json"),
    ]
    digest = hashlib.sha256(json.dumps(set_up, sort_keys=True).encode()).hexdigest()[:10]
    name = re.sub(r"[^\w-]+", "-", bench.name)[:60]
    return user_folder("calibrations") / name / digest / "calibration.json"


def load_calibration(bench: Bench) -> Calibration | None:
    """What is saved for the bench as it is set up now, if anything. Takes no frame."""
    path = calibration_path(bench)
    if not path.exists():
        return None
    try:
        return Calibration.from_json(json.loads(path.read_text(encoding="utf-8")))
    except ValueError as error:
        raise InputError(
            f"{path} cannot be used ({error}). Delete it to have the bench measured anew."
        ) from None


def save_calibration(path: Path, calibration: Calibration) -> None:
    with atomic_output(path, overwrite=True) as draft:
        draft.write_text(json.dumps(calibration.to_json()), encoding="utf-8")
