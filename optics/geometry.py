"""Where the SLM's pattern lies on the camera, and how the beam lights the sensor."""

import math
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from .record import Record


class Geometry(Record):
    """The object is the part of the SLM that shows patterns. Pairs are (y, x).

    `pitch_um` is an object pixel's size at the camera, and `camera_pixel_um` includes binning.
    `centre_px` is the camera pixel on which the object's centre falls. The object is first
    flipped left to right if `mirrored`, then turned anticlockwise as a frame is displayed.
    `defocus_um` is positive where the camera stands beyond the SLM's image.
    """

    object_shape: tuple[PositiveInt, PositiveInt]
    camera_shape: tuple[PositiveInt, PositiveInt]
    wavelength_um: PositiveFloat
    camera_pixel_um: PositiveFloat
    pitch_um: tuple[PositiveFloat, PositiveFloat]
    defocus_um: float
    centre_px: tuple[float, float]
    rotation_deg: float = 0.0
    mirrored: bool = False

    @property
    def matrix(self) -> NDArray[np.float64]:
        """Turns a step in object pixels into a step in camera pixels."""
        angle = math.radians(self.rotation_deg)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        return turn * self.pitch_um * (1, -1 if self.mirrored else 1) / self.camera_pixel_um

    @property
    def pixel_um(self) -> float:
        """The mean of `pitch_um`."""
        return math.sqrt(math.prod(self.pitch_um))

    def to_camera(self, from_centre: NDArray[np.floating]) -> NDArray[np.float64]:
        """The camera pixels of points (..., 2) given in object pixels from the object's centre."""
        return from_centre @ self.matrix.T + self.centre_px

    def to_object(self, camera_px: NDArray[np.floating]) -> NDArray[np.float64]:
        return (camera_px - self.centre_px) @ np.linalg.inv(self.matrix).T

    def shifted(self, dy_px: float, dx_px: float) -> Self:
        return self.replace(centre_px=(self.centre_px[0] + dy_px, self.centre_px[1] + dx_px))


class BeamProfile(Record):
    """The unmodulated beam over its mean, at evenly spaced nodes from corner to corner."""

    nodes: tuple[tuple[NonNegativeFloat, ...], ...]

    @field_validator("nodes")
    @classmethod
    def _is_a_table(cls, nodes: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        if len({len(row) for row in nodes}) != 1 or not nodes[0]:
            raise ValueError("the beam's rows must have one length")
        return nodes

    def image(self, camera_shape: tuple[int, int]) -> torch.Tensor:
        nodes = torch.tensor(self.nodes)[None, None]
        return torch.nn.functional.interpolate(
            nodes, camera_shape, mode="bilinear", align_corners=True
        )[0, 0]
