"""Where the SLM lies on the camera, and the true defocus.

Discs give a first answer for any turn, mirror and magnification, since each one's rings are
centred on its image. The wave model is then fitted to frames of random blotches.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from ...optics import Geometry, Progress
from .beam import BrightView
from .plots import Chart, Picture, Plot, Series
from .probe import CalibrationError, Image
from .targets import Mask, blotches, disc
from .two_level import TwoLevelFit, mask_model

_GREYS = (255, 64, 192, 128)
_DEFOCUS_FACTORS = np.geomspace(1 / 3, 3, 25)
_LEAST_EXPLAINED = 0.7
_NOT_FOUND = (
    "Check that the pattern falls on the camera, whole and near its middle, and that pixel_um, "
    "relay_magnification and defocus_mm in the bench file are about right."
)


def measure_geometry(
    view: BrightView, nominal: Geometry, progress: Progress
) -> tuple[Geometry, Plot]:
    """The defocus comes out positive: no frame tells it from its negative."""
    centred = {grey: view.see(disc(nominal) * grey) for grey in _GREYS}
    # On an SLM whose range passes 2π, the highest grey level may do next to nothing.
    grey = max(centred, key=lambda grey: float(np.std(centred[grey] - view.flat)))
    geometry = _place_by_discs(view, nominal, grey, centred[grey])
    progress.update(0.3, "Finding the defocus")
    defocus_um = nominal.defocus_um * _DEFOCUS_FACTORS
    scan = [
        _fit(view, geometry.replace(defocus_um=z), disc(nominal), 2).explained(centred[grey])
        for z in defocus_um
    ]
    geometry = geometry.replace(defocus_um=defocus_um[np.argmax(scan)])
    for done, size, step in ((0.5, 0.25, 2), (0.7, 0.08, 1)):
        progress.update(done, "Fitting the SLM's position")
        mask = blotches(geometry, step, size)
        frame = view.see(mask * grey)
        geometry = _refine(view, geometry, mask, frame, step, progress)
    explained = _fit(view, geometry, mask, 1).explained(frame)
    if explained < _LEAST_EXPLAINED:
        raise CalibrationError(
            f"The wave model explains only {explained:.0%} of a test pattern's frame. {_NOT_FOUND} "
            "The SLM must run at its native resolution, with no scaling."
        )
    series = [
        Series("a disc, scanned", defocus_um / 1000, scan, "o-"),
        Series("blotches, fitted", [geometry.defocus_um / 1000], [explained], "s"),
    ]
    chart = Chart("defocus, mm", "share of the frame explained", series)
    panels = [chart, *_pictures(view, geometry, mask, frame)]
    return geometry, Plot("geometry", "The SLM on the camera", panels)


def still_fits(view: BrightView, geometry: Geometry) -> bool:
    """Whether the SLM lies within a quarter of an object pixel of where it was found."""
    mask = blotches(geometry, 3, 0.08)
    frames = (view.see(mask * grey) for grey in (192, 96))
    frame = max(frames, key=lambda frame: float(np.std(frame - view.flat)))
    if _fit(view, geometry, mask, 1).explained(frame) < _LEAST_EXPLAINED:
        return False
    now = _refine(view, geometry, mask, frame, 1, Progress())
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * geometry.object_shape / 2
    moved = np.abs(geometry.to_object(now.to_camera(corners)) - corners).max()
    return bool(moved < 0.25 and math.isclose(now.defocus_um, geometry.defocus_um, rel_tol=0.01))


def _fit(view: BrightView, geometry: Geometry, mask: Mask, step: float) -> TwoLevelFit:
    return TwoLevelFit(mask_model(geometry, view.beam, step), mask)


def _place_by_discs(view: BrightView, nominal: Geometry, grey: int, centred: Image) -> Geometry:
    dy, dx = (n // 5 for n in nominal.object_shape)
    places = [(dy, 0), (0, dx), (-dy, 0), (0, -dx)]
    frames = [centred, *(view.see(disc(nominal, place) * grey) for place in places)]
    seen = np.array([_centre_of_symmetry(frame, view.flat) for frame in frames])
    shown = np.array([(0, 0, 1), *((*place, 1) for place in places)])
    affine = np.linalg.lstsq(shown, seen)[0]
    down, across, centre = affine
    lengths = np.hypot(affine[:2, 0], affine[:2, 1])
    scatter = np.abs(shown @ affine - seen).max()
    if scatter >= 0.15 * min(lengths * (dy, dx)) or max(lengths) > 1.5 * min(lengths):
        raise CalibrationError(f"A disc on the SLM cannot be followed on the camera. {_NOT_FOUND}")
    mirrored = bool(np.linalg.det([down, across]) < 0)
    turn = complex(*down) + complex(*across) * (1j if mirrored else -1j)
    return nominal.replace(
        pitch_um=tuple(lengths * nominal.camera_pixel_um),
        centre_px=tuple(centre),
        rotation_deg=np.angle(turn, deg=True),
        mirrored=mirrored,
    )


def _centre_of_symmetry(frame: Image, flat: Image) -> NDArray[np.float64]:
    """An image that is symmetric about a point, convolved with itself, peaks at twice that."""
    rings = (frame - flat * (frame.mean() / flat.mean())) / np.sqrt(flat + 0.05)
    rings *= np.abs(rings)  # the bright middle then outweighs outer rings that the sensor cuts off
    full = [2 * side - 1 for side in rings.shape]  # scipy.signal takes half a second to import
    overlap = np.fft.irfft2(np.fft.rfft2(rings, full) ** 2, full)
    return np.array(np.unravel_index(overlap.argmax(), overlap.shape)) / 2


def _refine(
    view: BrightView, start: Geometry, mask: Mask, frame: Image, step: float, progress: Progress
) -> Geometry:
    """Least squares over position, turn, both magnifications and defocus."""
    first = mask_model(start, view.beam, step)
    # The same cells count throughout, so they keep clear of the sensor's edge.
    where = torch.from_numpy(ndimage.binary_erosion(first.coverage.numpy() > 0, iterations=3))
    half_size = max(start.object_shape) / 2

    def moved(by: NDArray[np.float64]) -> Geometry:
        """Each unknown is scaled to move the image by about a pixel."""
        return start.shifted(*by[:2]).replace(
            rotation_deg=start.rotation_deg + math.degrees(by[2] / half_size),
            pitch_um=tuple(np.exp(by[3:5] / half_size) * start.pitch_um),
            defocus_um=start.defocus_um * math.exp(by[5] / half_size),
        )

    def residual(by: NDArray[np.float64]) -> NDArray[np.float64]:
        progress.check()
        model = mask_model(moved(by), view.beam, step, first.grid_shape)
        return TwoLevelFit(model, mask, where).residual(frame)

    by = np.zeros(6)
    for _ in range(12):
        here = residual(by)
        slopes = np.stack([(residual(by + nudge) - here) / 0.1 for nudge in 0.1 * np.eye(6)])
        move = -np.linalg.lstsq(slopes @ slopes.T, slopes @ here)[0]
        by += move / max(1, np.abs(move).max() / (3 * step))
        if np.abs(move).max() < 0.05 * step**2:
            break
    return moved(by)


def _pictures(view: BrightView, geometry: Geometry, mask: Mask, frame: Image) -> list[Picture]:
    model = mask_model(geometry, view.beam)
    residual = np.zeros(model.grid_shape)
    residual[model.coverage.numpy() > 0] = TwoLevelFit(model, mask).residual(frame)
    top = float(np.percentile(frame, 99.5))
    return [
        Picture("blotches on the camera", frame, (0, top)),
        Picture("frame minus model, on the SLM's axes", residual, (-top / 10, top / 10)),
    ]
