"""The drivers that a bench file may name. Reading one loads this, and none of them."""

from typing import NamedTuple


class Driver(NamedTuple):
    """The class is given the device's section and the whole `BenchConfig`."""

    role: str
    made_by: str
    needed_keys: tuple[str, ...]


BUILT_IN = {
    "prior": Driver("stage", ".prior:PriorFocus", ("port",)),
    "asi": Driver("stage", ".asi:AsiFocus", ("port",)),
    "fw102c": Driver("attenuator", ".fw102c:Fw102cWheel", ("port", "densities")),
    "ell14": Driver("attenuator", ".ell14:Ell14Mount", ("port", "disc")),
    "monitor": Driver("slm", ".monitor_slm:MonitorSlm", ("screen", "shape")),
    "pm100": Driver("power_meter", ".pm100:Pm100Meter", ("resource",)),
}


def drivers_for(role: str) -> dict[str, tuple[str, ...]]:
    """Each with the keys that it needs."""
    return {name: driver.needed_keys for name, driver in BUILT_IN.items() if driver.role == role}
