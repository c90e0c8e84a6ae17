"""Bench files for each driver, and the means to open them."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

import mm_test_adapters
import pytest
import tomli_w
from support import emulators

from phasescope.devices import load_bench, open_bench

ADAPTERS = Path(mm_test_adapters.device_adapter_path())
DEMO_CONFIG = ADAPTERS / "MMConfig_demo.cfg"
DENSITIES = [0, 0.5, 1, 2, 3, 4]
DISC = [[300, 0], [390, 1], [570, 4]]
LIMITS = {"min_um": -100, "max_um": 100, "settle_ms": 0, "speed_um_per_s": 1000, "step_um": 0.05}
SLM = {
    "shape": [48, 64],
    "pattern_shape": [16, 16],
    "pixel_um": 36,
    "relay_magnification": 0.4,
    "defocus_mm": 100,
}

SECTIONS = {
    ("camera", "simulated"): {
        "pixel_um": 6.2,
        "sensor_shape": [64, 96],
        "saturation_counts": 50000,
    },
    ("camera", "micro-manager"): {"label": "Camera", "pixel_um": 6.2, "exposure_ms": 2},
    ("stage", "simulated"): LIMITS,
    ("stage", "micro-manager"): LIMITS | {"label": "Z"},
    ("stage", "prior"): LIMITS,
    ("stage", "asi"): LIMITS,
    ("attenuator", "simulated"): {"densities": DENSITIES, "density": 0},
    ("attenuator", "micro-manager"): {"label": "Emission", "densities": DENSITIES, "density": 0},
    ("attenuator", "fw102c"): {"densities": DENSITIES, "density": 0},
    ("attenuator", "ell14"): {"disc": DISC, "density": 0},
    ("shutter", "simulated"): {"settle_ms": 0},
    ("shutter", "micro-manager"): {"label": "White Light Shutter", "settle_ms": 0},
    ("slm", "simulated"): SLM,
    ("slm", "monitor"): SLM | {"screen": 0},
    ("power_meter", "simulated"): {},
    ("power_meter", "pm100"): {},
}
EMULATORS = {
    "prior": emulators.PriorEmulator,
    "asi": emulators.AsiEmulator,
    "fw102c": emulators.Fw102cEmulator,
    "ell14": emulators.Ell14Emulator,
    "pm100": emulators.Pm100Emulator,
}


class Rig(ExitStack):
    """Builds one bench file, device by device, with an emulator behind each serial driver."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.table = {
            "optics": {"wavelength_nm": 650},
            "objectives": {"20x": {"na": 0.5, "magnification": 20}},
        }

    def add(self, role, driver="simulated", emulator=None, **keys):
        """Returns the emulator, if the driver has one. `emulator` holds its arguments."""
        section = {"driver": driver, "timeout_s": 30} | SECTIONS.get((role, driver), {}) | keys
        self.table[role] = {key: value for key, value in section.items() if value is not None}
        if driver == "micro-manager" and "micro_manager" not in self.table:
            config = self.folder / "scope.cfg"
            config.write_bytes(DEMO_CONFIG.read_bytes())
            self.table["micro_manager"] = {"config": config.name, "adapter_folder": str(ADAPTERS)}
        if driver not in EMULATORS:
            return None
        if not hasattr(os, "openpty"):
            pytest.skip("this system has no pseudo-terminals")
        device = EMULATORS[driver](self.folder / f"{role}-port", **(emulator or {}))
        self.callback(device.unplug)
        where = (
            {"resource": f"ASRL{device.port}::INSTR"}
            if driver == "pm100"
            else {"port": device.port}
        )
        self.table[role] |= where
        return device

    def write(self):
        path = self.folder / "bench.toml"
        path.write_text(tomli_w.dumps(self.table), encoding="utf-8")
        return path

    def open(self, **options):
        bench = open_bench(self.write(), **options)
        # Closing after an error notes what is not safe, where a plain close would raise.
        self.callback(bench.__exit__, Exception, Exception(), None)
        return bench


def small_sim(realtime=False, **sections):
    sections["camera"] = {"sensor_shape": [96, 128]} | sections.get("camera", {})
    return open_bench(load_bench("sim", sections), realtime=realtime)


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.005)
