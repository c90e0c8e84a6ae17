"""pymmcore-plus's `UniMMCore`, with its traps mended. Nothing else touches its private parts."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

_root_level = logging.getLogger().level

from pymmcore_plus import CMMCorePlus  # noqa: E402
from pymmcore_plus.experimental.unicore import Device, StateDevice, UniMMCore  # noqa: E402

# Importing pymmcore-plus turns on debug logging for the whole process.
logging.getLogger().setLevel(_root_level)

# Signals through Qt would tie the devices to the thread and the lifetime of a window.
os.environ.setdefault("PYMM_SIGNALS_BACKEND", "psygnal")


class Core(UniMMCore):
    """Micro-Manager's C++ adapters and Python devices side by side."""

    def __init__(self, adapter_folder: Path | None = None) -> None:
        super().__init__(mm_path=str(adapter_folder) if adapter_folder else None)

    def load_micro_manager(self, config: Path) -> None:
        """Load a user's .cfg with Micro-Manager's own parser, which imports no Python module."""
        CMMCorePlus.loadSystemConfiguration(self, str(config))
        # The auto-shutter would open behind the safety rules, and only for C++ devices.
        self.setAutoShutter(False)

    def attach(self, label: str, device: Device) -> None:
        """Load and start a Python device. `initializeDevice` would swallow its failure."""
        self.loadPyDevice(label, device)
        try:
            device.initialize()
        except BaseException:
            with suppress(Exception):
                self.detach(label)
            raise
        device._initialized_ = True

    def detach(self, label: str) -> None:
        """Remove a Python device without taking its lock, which a hung call never gives back."""
        if (device := self._pydevices._devices.pop(label, None)) is not None:
            device.shutdown()

    def restart(self, label: str) -> None:
        """Load a C++ device afresh, with its serial port and the settings that it starts from."""
        library, name = self.getDeviceLibrary(label), self.getDeviceName(label)
        parent = self.getParentLabel(label)
        start_up = {
            prop: self.getProperty(label, prop)
            for prop in self.getDevicePropertyNames(label)
            if self.isPropertyPreInit(label, prop) and not self.isPropertyReadOnly(label, prop)
        }
        self.unloadDevice(label)
        self.loadDevice(label, library, name)
        for prop, value in start_up.items():
            self.setProperty(label, prop, value)
        if parent:
            self.setParentLabel(label, parent)
        self.initializeDevice(label)

    def select_camera(self, label: str) -> None:
        # A change from a Python camera to a C++ one is ignored unless it goes by way of none.
        self.setCameraDevice("")
        self.setCameraDevice(label)

    def setState(self, stateDeviceLabel: Any, state: int) -> None:
        """Turn a wheel once. The library turns a Python wheel again and again if it is stuck."""
        if not self.isPyDevice(stateDeviceLabel):
            return super().setState(stateDeviceLabel, state)
        with cast(StateDevice, self._pydevices[stateDeviceLabel]) as wheel:
            wheel.set_state(state)
