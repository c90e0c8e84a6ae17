"""Starting points for drivers, where pymmcore-plus asks for more than phasescope uses."""

from abc import abstractmethod

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pymmcore_plus.experimental.unicore import (
    GenericDevice,
    SimpleCameraDevice,
    SLMDevice,
    StageDevice,
)

POWER_PROPERTY = "Power_W"


class Drive(StageDevice):
    """A focus stage, or a rotation mount in degrees.

    Give it `get_position_um`, `set_position_um` and `stop`, and `busy` if a move returns before it
    ends. `stop` is called from another thread while a move is under way.
    """

    def home(self) -> None:
        raise NotImplementedError("phasescope never homes a stage: that could crash the objective")

    def set_origin(self) -> None:
        raise NotImplementedError("phasescope never moves a stage's zero: the limits depend on it")


class Imager(SimpleCameraDevice):
    """A grey camera. Give it `sensor_shape`, as (height, width), `read_frame`, and `get_exposure`
    and `set_exposure` in ms; `get_em_gain` and `set_em_gain` too, if it has EM gain.
    """

    @abstractmethod
    def read_frame(self) -> NDArray[np.uint16]:
        """Expose now, and return the whole sensor. The ROI is cut out afterwards."""

    def dtype(self) -> DTypeLike:
        return np.uint16

    def snap(self, buffer: NDArray) -> dict[str, str]:
        frame = np.asarray(self.read_frame())
        if frame.shape != buffer.shape or not np.can_cast(frame.dtype, buffer.dtype):
            raise RuntimeError(
                f"read_frame gave {frame.dtype} of {frame.shape}, not uint16 of {buffer.shape}"
            )
        buffer[...] = frame
        return {}


class Display(SLMDevice):
    """An 8-bit SLM. Give it `shape`, as (height, width), and `show`."""

    @abstractmethod
    def show(self, pattern: NDArray[np.uint8]) -> None:
        """Return once the pattern has been sent to the panel."""

    def dtype(self) -> DTypeLike:
        return np.uint8

    def set_image(self, pixels: NDArray) -> None:
        self._next_pattern = pixels

    def display_image(self) -> None:
        self.show(self._next_pattern)

    def set_exposure(self, interval_ms: float) -> None:
        raise NotImplementedError("a pattern stays until the next one")

    def get_exposure(self) -> float:
        return 0.0


class PowerSensor(GenericDevice):
    """A power meter. Give it `read_w`."""

    def __init__(self) -> None:
        super().__init__()
        self.register_property(
            POWER_PROPERTY, getter=type(self).read_w, property_type=float, is_read_only=True
        )

    @abstractmethod
    def read_w(self) -> float: ...
