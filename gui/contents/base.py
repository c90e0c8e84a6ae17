"""What all kinds of contents share: sliders, lazy images side by side, and a caption."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...optics import PhasescopeError
from ...reconstruction.measure import display_range
from ...storage import LazyArray
from ..style import PHASE_LOOK, beside

LayerData = tuple[LazyArray, dict[str, Any], str]
Place = tuple[int, ...]

SIMULATED = "SIMULATED"


@dataclass(frozen=True)
class Picture:
    """One layer. `read` takes an index for every axis of the contents, and may find nothing."""

    name: str
    shape: tuple[int, ...]
    dtype: DTypeLike
    pixel_um: float | None
    read: Callable[..., NDArray | None]
    look: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


def phase_picture(
    shape: tuple[int, ...],
    pixel_um: float,
    wavelength_um: float,
    read: Callable[..., NDArray | None],
) -> Picture:
    metadata = {"wavelength_um": wavelength_um}
    return Picture("Phase (rad)", shape, np.float32, pixel_um, read, PHASE_LOOK, metadata)


class Contents(ABC):
    """`axes` names and sizes the axes before (y, x). Those of size 1 get no slider."""

    def __init__(self, path: Path, axes: dict[str, int], simulated: bool) -> None:
        self.simulated = simulated
        self.path = path
        self.axes = axes
        self._sliders = [axis for axis, size in enumerate(axes.values()) if size > 1]
        self._problems: dict[Place, str] = {}

    @abstractmethod
    def pictures(self) -> list[Picture]:
        """From left to right. A growing run may gain one."""

    @abstractmethod
    def describe(self, *place: int) -> list[str]: ...

    def first_place(self) -> Place:
        """What is shown on opening."""
        return (0,) * len(self.axes)

    def newest_place(self) -> Place | None:
        return None

    def refresh(self) -> bool:
        """Whether there is anything new."""
        return False

    def steps(self, place: Place) -> Place:
        """The sliders' positions for a place."""
        return tuple(place[axis] for axis in self._sliders)

    def caption(self, steps: Place) -> str:
        place = self._place(steps)
        return "\n".join(
            filter(
                None,
                [SIMULATED * self.simulated, *self.describe(*place), self._problems.get(place)],
            )
        )

    def layers(self) -> list[LayerData]:
        layers, taken = [], None
        for picture in self.pictures():
            height, width = np.multiply(picture.shape, picture.pixel_um or 1.0)
            corner = beside(taken, height) if taken else (0.0, 0.0)
            taken = taken[0] if taken else height, corner[1] + width
            layers.append(self._layer(picture, corner))
        return layers

    def _place(self, steps: Place) -> Place:
        chosen = dict(zip(self._sliders, steps, strict=True))
        return tuple(chosen.get(axis, 0) for axis in range(len(self.axes)))

    def _layer(self, picture: Picture, corner: tuple[float, float]) -> LayerData:
        def read(*steps: int) -> NDArray:
            place = self._place(steps)
            try:
                image = picture.read(*place)
            except PhasescopeError as error:  # one damaged frame must not end the browsing
                self._problems[place], image = str(error), None
            return np.zeros(picture.shape, picture.dtype) if image is None else image

        sliders = [list(self.axes.items())[axis] for axis in self._sliders]
        count, pixel = len(sliders), picture.pixel_um or 1.0
        settings = {
            "name": picture.name,
            "rgb": False,
            "axis_labels": (*(name for name, _ in sliders), "y", "x"),
            "scale": (1,) * count + (pixel, pixel),
            "translate": (0,) * count + corner,
            "units": ("pixel",) * count + ("µm" if picture.pixel_um else "pixel",) * 2,
            "contrast_limits": display_range(read(*self.steps(self.first_place()))),
            "metadata": {"path": self.path, "simulated": self.simulated} | picture.metadata,
        }
        shape = (*(size for _, size in sliders), *picture.shape)
        return LazyArray(shape, picture.dtype, read), settings | picture.look, "image"
