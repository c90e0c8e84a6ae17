"""What can go wrong at the bench. Only a `DeviceError` is worth trying again."""

from ..optics import Cancelled, PhasescopeError


class DeviceError(PhasescopeError):
    """A device failed. `device` is its role, as `Bench.reconnect` takes it."""

    def __init__(self, message: str, device: str = "") -> None:
        super().__init__(message)
        self.device = device


class DeviceTimeout(DeviceError):
    """A device did not answer within its deadline."""


class StageStalled(DeviceError):
    """The stage did not arrive. It has been halted, and stays so until `Bench.clear_stop`."""


class NotSafe(DeviceError):
    """A device could not be put into its safe state."""


class Saturated(PhasescopeError):
    """The camera neared saturation with EM gain on."""


class UnsafeRequest(PhasescopeError, ValueError):
    """A request was refused, before anything changed, because it breaks a limit."""


class MissingDevice(PhasescopeError):
    """A job needs a device that the bench does not have."""


class BenchInUse(PhasescopeError):
    """The bench is open elsewhere."""


class EmergencyStopped(Cancelled):
    """The emergency stop holds, until `Bench.clear_stop`."""
