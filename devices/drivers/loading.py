"""Makes the device that a bench file's `driver` names."""

import importlib
import runpy
from pathlib import Path
from typing import Any

from pymmcore_plus.experimental.unicore import Device

from ..config.schema import BenchConfig
from ..config.sections import SIMULATED
from ..simulator.world import Simulator
from .catalogue import BUILT_IN


def make_device(role: str, config: BenchConfig, simulator: Simulator | None) -> Device:
    section = config.devices[role]
    if section.driver == SIMULATED:
        assert simulator is not None
        return simulator.make_device(role)
    if not section.own_class:
        return _find_class(BUILT_IN[section.driver].made_by)(section, config)
    return _find_class(section.driver)(**section.options)


def _find_class(reference: str) -> Any:
    where, _, name = reference.rpartition(":")
    if not where.endswith(".py"):
        names = vars(importlib.import_module(where, __package__))
    elif Path(where).is_file():
        names = runpy.run_path(where, run_name=Path(where).stem)
    else:
        raise RuntimeError(f"there is no file {where}")
    found = names.get(name)
    if not (isinstance(found, type) and issubclass(found, Device)):
        raise RuntimeError(f"{where} has no class {name} that derives from a device class")
    return found
