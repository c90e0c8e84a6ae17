"""The dome, as a rule an ellipsoid, that best gives the light in and around a rim.

Its cap's curvature and its outline fix its height, with no need to follow the phase up the rim.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
import torch
from numpy.typing import NDArray

from .rims import Array, Rim

_HIGHEST_RAD = 60
_HEIGHT_STEP_RAD = 0.4
_MOST_STRETCH = 3
_SPOKES, _RINGS = 32, 120
_LEAST_MATCH = 0.85
# An ellipsoid comes first. A flatter foot has to fit better by this much for each pixel.
_POWERS = np.array([0.5, 0.7, 1.0])
_SPHERE_FAVOUR = 0.01


@dataclass(frozen=True, eq=False)
class Dome:
    """The phase is `height_rad` · (1 − |axes · (pixel − centre)|²)^power, with pixels as (y, x)."""

    centre: Array
    axes: Array
    height_rad: float
    power: float

    def radius_at(self, pixels: NDArray[np.number]) -> Array:
        """1 on the outline."""
        return np.linalg.norm((pixels - self.centre) @ self.axes.T, axis=-1)

    def phase_at(self, pixels: NDArray[np.number]) -> Array:
        return self.height_rad * (1 - self.radius_at(pixels) ** 2).clip(0) ** self.power

    def pixels(self, shape: tuple[int, int], inner: float, outer: float) -> NDArray[np.intp]:
        """Those of an image of `shape` that lie between two radii."""
        reach = outer * np.linalg.norm(np.linalg.inv(self.axes), axis=1)
        low = (self.centre - reach).clip(0).astype(int)
        high = (self.centre + reach + 1).clip(max=shape).astype(int)
        # Not nested: a type checker takes a minute over NumPy's overloads within overloads.
        size: list[int] = (high - low).clip(0).tolist()
        box = np.argwhere(np.ones(size)) + low
        radius = self.radius_at(box)
        return box[(inner <= radius) & (radius < outer)]


def best_dome(field: NDArray[np.complexfloating], rim: Rim, resolution: float) -> Dome | None:
    """None if no dome is like the field. `resolution` is λ/2NA in pixels."""
    if (ellipse := _ellipse(rim)) is None:
        return None
    centre, axes = ellipse
    radius = 1 / math.sqrt(np.linalg.det(axes))
    # The outline lies somewhere in the dark. From here on, lengths are in units of the rim's.
    scales = np.arange(0.9, 1.3 + 3 * resolution / radius, max(0.012, 0.15 / radius))
    radii, step = np.linspace(0, scales[-1] + 2 * resolution / radius, _RINGS, retstep=True)
    angles = np.linspace(0, 2 * math.pi, _SPOKES, endpoint=False)
    spokes = np.linalg.solve(axes, [np.sin(angles), np.cos(angles)])
    places = centre[:, None, None] + spokes[:, None] * radii[:, None]
    rings = scipy.ndimage.map_coordinates(field, places, order=1)
    areas = 2 * math.pi * radius**2 * radii * step / _SPOKES
    profile, light = rings.sum(1) * areas, (abs(rings) ** 2).sum(1) * areas

    steepest = math.pi / resolution * radius
    highest = min(_HIGHEST_RAD, 1.5 * steepest * scales[-1])
    heights = np.arange(-highest, highest, _HEIGHT_STEP_RAD)
    shapes = (1 - (radii / scales[:, None]) ** 2).clip(0) ** _POWERS[:, None, None]
    overlaps, lost = _overlaps_and_losses(heights, shapes, radii, profile, steepest)
    # Least squares, against a dome that has lost the light of its steepest part.
    seen_area = math.pi * radius**2 * (rings != 0)[radii < 1].mean()
    scores = abs(overlaps) + lost * seen_area / 2
    scores[:, 1:] -= _SPHERE_FAVOUR * seen_area
    best = height, power, scale = np.unravel_index(scores.argmax(), scores.shape)

    within = radii < scales[scale]
    turned = np.exp(-1j * (heights[height] * shapes[power, scale] + np.angle(overlaps[best])))
    if not within @ (profile * turned).real > _LEAST_MATCH * (within @ light):
        return None
    return Dome(centre, axes / scales[scale], float(heights[height]), float(_POWERS[power]))


def _overlaps_and_losses(
    heights: Array,
    shapes: Array,
    radii: Array,
    profile: NDArray[np.complexfloating],
    steepest: float,
) -> tuple[NDArray[np.complexfloating], Array]:
    """Two arrays of (height, power, scale): Σ profile · exp(−i · phase), and the light that the
    dome sends past the objective, which passes slopes up to `steepest`. That is a share of
    the light on the unit disc.

    In torch's single precision, where the search is many times as fast.
    """
    phases = torch.tensor(heights).float()[:, None, None, None] * torch.tensor(shapes).float()
    even, odd = phases.cos(), phases.sin_()
    parts = torch.view_as_real(torch.tensor(profile, dtype=torch.complex64))
    overlaps = torch.view_as_complex(even @ parts) - 1j * torch.view_as_complex(odd @ parts)
    # What passes of the scattered wave follows from its Hankel transform.
    count = math.ceil(steepest * radii[-1] / 2) + 8
    k = (np.arange(count) + 0.5) * steepest / count
    rings = radii * radii[1]
    hankel = scipy.special.j0(radii[:, None] * k) * rings[:, None] * np.sqrt(k * steepest / count)
    hankel, rings = torch.tensor(hankel).float(), torch.tensor(rings).float()
    even -= 1
    passed = (even @ hankel).square_().sum(-1) + (odd @ hankel).square_().sum(-1)
    return overlaps.numpy(), 2 * (-2 * (even @ rings) - passed).numpy()


def _ellipse(rim: Rim) -> tuple[Array, Array] | None:
    """The centre and axes of the conic through the wall, if that is an ellipse."""
    middle = rim.wall.mean(0)
    y, x = (rim.wall - middle).T
    # With the trace fixed, an arc at the border fits as well as a whole outline.
    terms = np.stack([y * y - x * x, 2 * y * x, y, x, np.ones_like(y)]) * rim.darkness
    a, b, *linear, constant = np.linalg.lstsq(terms.T, -(y * y + x * x) * rim.darkness, None)[0]
    if math.hypot(a, b) > (_MOST_STRETCH**2 - 1) / (_MOST_STRETCH**2 + 1):
        return None
    form = np.array([[1 + a, b], [b, 1 - a]])
    centre = np.linalg.solve(form, linear) / -2
    size = centre @ form @ centre - constant
    return (middle + centre, np.linalg.cholesky(form / size).T) if size > 1 else None
