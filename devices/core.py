"""pymmcore-plus's `UniMMCore`, with its traps mended. Nothing else touches its private parts."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast

from pymmcore_plus import CMMCorePlus
from pymmcore_plus.experimental.unicore import Device, StateDevice, UniMMCore

from .config.sections import MicroManagerSection

# Importing pymmcore-plus turns on debug logging for the whole process.
if not logging.root.handlers:
    logging.root.setLevel(logging.WARNING)

# Signals through Qt would tie the devices to the thread and the lifetime of a window.
os.environ.setdefault("PYMM_SIGNALS_BACKEND", "psygnal")

# Live view keeps only the newest frame, and the default buffer takes a second to allocate.
_STREAM_BUFFER_MB = 128


class Core(UniMMCore):
    """Micro-Manager's C++ adapters and Python devices side by side."""

    has_hung = False
    """Whether a call to a C++ device was still running when that device was given up."""
    _recipes: dict[str, tuple[str, str, str, dict[str, str]]]

    @classmethod
    def for_python_devices(cls) -> Self:
        """Given no folder, the library looks for Micro-Manager and logs its absence in red."""
        return cls(mm_path=str(Path(__file__).parent))

    @classmethod
    def for_micro_manager(cls, section: MicroManagerSection) -> Self:
        for path in filter(None, (section.config, section.adapter_folder)):
            if not path.exists():
                raise FileNotFoundError(f"{str(path)!r} does not exist. Mend [micro_manager]")
        core = cls(mm_path=str(section.adapter_folder) if section.adapter_folder else None)
        if not core.getDeviceAdapterNames():
            raise FileNotFoundError(
                "no device adapters were found. Install them with `mmcore install`, or name "
                "their folder as adapter_folder in [micro_manager]"
            )
        # With Micro-Manager's own parser: UniMMCore's imports unknown adapters as Python modules.
        CMMCorePlus.loadSystemConfiguration(core, str(section.config))
        # The auto-shutter would open behind the safety rules, and only for C++ devices.
        core.setAutoShutter(False)
        core.setCircularBufferMemoryFootprint(_STREAM_BUFFER_MB)
        labels = set(core.getLoadedDevices()) - {"Core"}
        core._recipes = {label: core._recipe(label) for label in labels}
        return core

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
        """Load a C++ device afresh, and its serial port, which does not outlive an unplugging."""
        library, name, parent, start_up = self._recipes[label]
        if label in self.getLoadedDevices():
            self.unloadDevice(label)
        if start_up.get("Port") in self._recipes:
            self.restart(start_up["Port"])
        self.loadDevice(label, library, name)
        for prop, value in start_up.items():
            self.setProperty(label, prop, value)
        if parent:
            self.setParentLabel(label, parent)
        self.initializeDevice(label)

    def writable_properties(self, label: str, *, start_up: bool) -> dict[str, str]:
        return {
            prop: self.getProperty(label, prop)
            for prop in self.getDevicePropertyNames(label)
            if self.isPropertyPreInit(label, prop) == start_up
            and not self.isPropertyReadOnly(label, prop)
        }

    def _recipe(self, label: str) -> tuple[str, str, str, dict[str, str]]:
        start_up = self.writable_properties(label, start_up=True)
        library, name = self.getDeviceLibrary(label), self.getDeviceName(label)
        return library, name, self.getParentLabel(label), start_up

    def select_camera(self, label: str) -> None:
        # A change from a Python camera to a C++ one is ignored unless it goes by way of none.
        self.setCameraDevice("")
        self.setCameraDevice(label)

    def halt(self, label: str) -> None:
        """Many C++ adapters have no stop. Those are sent to where they are."""
        try:
            self.stop(label)
        except RuntimeError:
            if self.isPyDevice(label):
                raise
            self.setPosition(label, self.getPosition(label))

    def setState(self, stateDeviceLabel: Any, state: int) -> None:
        """Turn a wheel once. The library turns a Python wheel again and again if it is stuck."""
        if not self.isPyDevice(stateDeviceLabel):
            return super().setState(stateDeviceLabel, state)
        with cast(StateDevice, self._pydevices[stateDeviceLabel]) as wheel:
            wheel.set_state(state)
