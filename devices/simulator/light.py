"""What the simulated devices tell a light path, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Shown:
    """A pattern, and its share of what the SLM showed. `serial` is unique to the pattern."""

    pattern: NDArray[np.uint8]
    share: float
    serial: int


@dataclass(frozen=True)
class OpticalState:
    """The bench during one exposure. `z_um` is where the sample is, not what the stage reads."""

    time_s: float
    z_um: float
    objective: str | None
    slm: tuple[Shown, ...]


class LightPath(Protocol):
    """Made from the `BenchConfig` and a random generator, from which it draws its flaws."""

    def flux(self, state: OpticalState) -> NDArray[np.float32]:
        """Photoelectrons a second in each pixel of the sensor, with no ND filter."""
        ...

    def power_w(self, time_s: float) -> float:
        """At the power meter, with no ND filter."""
        ...
