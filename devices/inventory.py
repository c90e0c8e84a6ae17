"""What is plugged into this computer, for filling in a bench file. Nothing is opened or probed."""

from dataclasses import dataclass
from typing import Any

from serial.tools import list_ports

from .drivers.monitor_slm import list_screens


@dataclass(frozen=True)
class Inventory:
    ports: dict[str, str]
    screens: list[dict[str, Any]]
    why_no_screens: str | None = None


def take_inventory() -> Inventory:
    ports = {port.device: port.description for port in sorted(list_ports.comports())}
    try:
        return Inventory(ports, list_screens())
    except RuntimeError as error:
        return Inventory(ports, [], str(error))
