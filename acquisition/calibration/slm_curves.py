"""The SLM's phase and transmission against grey level, and the sign that the user gives them."""

from typing import Literal

import numpy as np
from scipy.interpolate import PchipInterpolator

from ...optics import Calibration, Geometry, Progress, SlmResponse
from .beam import BrightView
from .plots import Chart, Plot, Series
from .probe import CalibrationError
from .targets import blotches
from .two_level import TwoLevelFit, mask_model

CameraSide = Literal["beyond", "before"]

_GREYS = np.linspace(0, 255, 33).round().astype(int)


def measure_curves(view: BrightView, geometry: Geometry, progress: Progress) -> SlmResponse:
    """Each grey level is shown in blotches on grey 0, and read from how they diffract."""
    model = mask_model(geometry, view.beam)
    # Two masks take turns, so that a frame of the pattern before cannot pass for the new one.
    masks = [blotches(geometry, seed) for seed in (4, 5)]
    fits = [TwoLevelFit(model, mask) for mask in masks]
    transmittance = np.ones(len(_GREYS), complex)
    for index, grey in enumerate(_GREYS[1:].tolist(), 1):
        progress.update(index / len(_GREYS), f"Measuring grey level {grey}")
        transmittance[index] = fits[index % 2].transmittance(view.see(masks[index % 2] * grey))
    phase = np.unwrap(np.angle(transmittance))
    if np.abs(np.diff(phase)).max() > 1.5:
        raise CalibrationError(
            "The SLM's phase jumps between neighbouring grey levels. Check that it takes every "
            "pattern, and that colour management and night light are off for its screen."
        )
    curves = PchipInterpolator(_GREYS, [phase, np.abs(transmittance)], axis=1)(np.arange(256))
    return SlmResponse(phase_rad=curves[0].round(4).tolist(), amplitude=curves[1].round(4).tolist())


def direction_of(slm: SlmResponse) -> int:
    """+1 if a higher grey level adds optical path."""
    return 1 if slm.phase_rad[-1] >= 0 else -1


def with_sign(
    calibration: Calibration, camera_side: CameraSide | None, direction: int | None
) -> Calibration:
    """(φ, z) and (−φ, −z) give the same frames. Either statement chooses; the first prevails."""
    slm, geometry = calibration.slm, calibration.geometry
    if slm is None or geometry is None:
        return calibration
    if camera_side is not None:
        flip = (geometry.defocus_um > 0) != (camera_side == "beyond")
    else:
        flip = direction_of(slm) != (direction or 1)
    if flip:
        slm = slm.replace(phase_rad=[0.0 - phase for phase in slm.phase_rad])
        geometry = geometry.replace(defocus_um=-geometry.defocus_um)
    verified = camera_side is not None or direction is not None
    return calibration.replace(slm=slm, geometry=geometry, sign_verified=verified)


def plot_curves(slm: SlmResponse, sign_verified: bool) -> Plot:
    def chart(label: str, values: np.ndarray) -> Chart:
        measured = Series("measured", _GREYS, values[_GREYS])
        return Chart("grey level", label, [measured, Series("used", range(256), values, "-")])

    phase = "phase, rad" if sign_verified else "phase, rad (sign unverified)"
    panels = [
        chart(phase, np.array(slm.phase_rad)),
        chart("transmission", np.square(slm.amplitude)),
    ]
    return Plot("slm", "The SLM's response", panels)
