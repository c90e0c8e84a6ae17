"""Numbers read off an image: a frame's levels, a phase profile, and the contents of a region.

Points are (row, column) in pixels. Phase is known only up to a constant, so a region is measured
against the background just outside it.
"""

import csv
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..optics import InputError, PhaseResult

BACKGROUND_RING_PIXELS = 5
SAMPLED_PIXELS = 20_000


@dataclass(frozen=True)
class FrameLevels:
    """How a frame is exposed. `saturated` is the share of pixels, None if the level is unknown."""

    histogram: NDArray[np.intp]
    edges: NDArray[np.floating]
    mean: float
    peak: float
    saturated: float | None


@dataclass(frozen=True)
class LineProfile:
    distance_um: NDArray[np.float64]
    phase_rad: NDArray[np.float32]
    optical_path_nm: NDArray[np.float32]


@dataclass(frozen=True)
class RegionReadout:
    """All but the area and the background itself are taken above `background_rad`."""

    area_um2: float
    background_rad: float
    mean_rad: float
    peak_rad: float
    mean_nm: float
    peak_nm: float
    dry_mass_pg: float


def frame_levels(frame: NDArray, saturation_counts: float | None) -> FrameLevels:
    """The peak and saturation count every pixel; the histogram takes a sample."""
    peak = float(frame.max())
    sample = _sample(frame)
    histogram, edges = np.histogram(sample, 128, (0, max(peak, saturation_counts or 1)))
    saturated = None
    if saturation_counts is not None:
        saturated = int(np.count_nonzero(frame >= saturation_counts)) / frame.size
    return FrameLevels(histogram, edges, float(sample.mean()), peak, saturated)


def display_range(image: NDArray) -> tuple[float, float]:
    """Limits of contrast that leave out hot pixels and cosmic rays."""
    sample = _sample(image)
    finite = sample[np.isfinite(sample)].astype(np.float32)
    low, high = map(float, np.percentile(finite, (0.1, 99.9))) if finite.size else (0.0, 0.0)
    return low, high if high > low else low + 1


def _sample(image: NDArray) -> NDArray:
    step = max(1, math.isqrt(image.size // SAMPLED_PIXELS))
    return image[::step, ::step]


def line_profile(result: PhaseResult, start: ArrayLike, end: ArrayLike) -> LineProfile:
    """Phase about once a pixel along the part of the line that lies in the image."""
    length = math.dist(np.asarray(start), np.asarray(end))
    count = math.ceil(length) + 1
    points = np.linspace(np.asarray(start), np.asarray(end), count)
    inside = ((points >= 0) & (points <= np.subtract(result.phase.shape, 1))).all(axis=1)
    if inside.sum() < 2:
        raise InputError("The line lies outside the phase image. Draw it across the image.")
    phase = np.empty(inside.sum(), np.float32)
    ndimage.map_coordinates(result.phase, points[inside].T, phase, order=1, mode="nearest")
    distance_um = np.linspace(0, length * result.pixel_um, count)[inside]
    return LineProfile(distance_um, phase, replace(result, phase=phase).optical_path_nm())


def region_inside(corners: NDArray, shape: tuple[int, ...], ellipse: bool = False) -> NDArray:
    """The mask of a polygon, or of the ellipse within a box of four corners."""
    if ellipse:
        angles = np.linspace(0, 2 * math.pi, 256, endpoint=False)
        half_axes = (corners[[1, 3]] - corners[0]) / 2
        corners = corners.mean(axis=0) + np.stack([np.cos(angles), np.sin(angles)], 1) @ half_axes
    # A pixel is inside if an odd number of edges cross its row before it. scikit-image tests every
    # pixel against every edge, which is 20 to 50 times slower for a large region.
    (y, x), (next_y, next_x) = corners.T, np.roll(corners, 1, axis=0).T
    rows = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((y <= rows) != (next_y <= rows))
    column = x[edge] + (row - y[edge]) / (next_y - y)[edge] * (next_x - x)[edge]
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (row, np.ceil(column).clip(0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


def measure_region(result: PhaseResult, region: NDArray[np.bool_]) -> RegionReadout:
    """The background is the median of a thin ring around `region`, or 0 if it fills the image."""
    if not region.any():
        raise InputError("The region lies outside the phase image. Draw it around an object.")
    reach, (box,) = BACKGROUND_RING_PIXELS, ndimage.find_objects(region.astype(bool).view(np.uint8))
    around = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in box)
    region, phase = region[around], result.phase[around]
    ring = np.logical_xor(ndimage.maximum_filter(region, 2 * reach + 1), region)
    background = np.median(phase[ring]) if ring.any() else np.float32(0)
    above = replace(result, phase=phase[region] - background)
    path_nm = above.optical_path_nm()
    return RegionReadout(
        area_um2=above.phase.size * result.pixel_um**2,
        background_rad=float(background),
        mean_rad=float(above.phase.mean()),
        peak_rad=float(above.phase.max()),
        mean_nm=float(path_nm.mean()),
        peak_nm=float(path_nm.max()),
        dry_mass_pg=above.dry_mass_pg(),
    )


def write_measurements(measurements: Sequence[LineProfile | RegionReadout], path: Path) -> None:
    """One CSV table: a row for each region and for each point of a profile, numbered by shape."""
    rows = []
    for number, measurement in enumerate(measurements, start=1):
        columns = {name: np.atleast_1d(values) for name, values in asdict(measurement).items()}
        for values in zip(*columns.values(), strict=True):
            cells = {name: f"{value:.6g}" for name, value in zip(columns, values, strict=True)}
            rows.append({"shape": number, **cells})
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
