"""The bench and the light that a model was trained for, and what else it will accept."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from ...optics import Calibration, CameraResponse, Geometry, InputError, SlmResponse
from ...optics.record import Record
from ...storage.sweep import SweepRun
from .light import Light

FLUX_TOLERANCE = 1.5
_NOISE_TOLERANCE = 2.0
_ROWS_CHECKED = 128
_RETRAIN = "Train a model for it, which `phasescope train --fine-tune` makes quick."


class Setting(Record):
    """`photons` are detected photons a camera pixel in the unmodulated beam."""

    calibration: Calibration
    em_gain: PositiveFloat
    photons: PositiveFloat

    @classmethod
    def of_sweep(cls, sweep: SweepRun, level: int) -> Self:
        taken = sweep.indices(level)
        if not taken:
            raise InputError(
                f"{sweep.path} has no frames at {sweep.photons[level]:g} photons yet. "
                "Finish it with `phasescope sweep --resume`."
            )
        calibration = Calibration.from_json(sweep.calibration)
        calibration.require("geometry", "slm")
        camera = calibration.camera(sweep.pair(taken[0], level).settings.get("em_gain"))
        return cls(calibration=calibration, em_gain=camera.em_gain, photons=sweep.photons[level])

    @property
    def camera(self) -> CameraResponse:
        return self.calibration.camera(self.em_gain)

    @property
    def geometry(self) -> Geometry:
        assert self.calibration.geometry is not None
        return self.calibration.geometry

    @property
    def slm(self) -> SlmResponse:
        assert self.calibration.slm is not None
        return self.calibration.slm

    def light(self, grid_step: float) -> Light:
        return Light(self.calibration, self.camera, self.photons, grid_step)

    def with_other_sign(self) -> Self:
        """(φ, z) and (−φ, −z) give the same frames."""
        slm = self.slm.replace(phase_rad=[0.0 - phase for phase in self.slm.phase_rad])
        geometry = self.geometry.replace(defocus_um=-self.geometry.defocus_um)
        return self.replace(calibration=self.calibration.replace(slm=slm, geometry=geometry))

    def has_other_sign(self, other: Setting) -> bool:
        other.calibration.require("geometry", "slm")
        defocus = self.geometry.defocus_um * other.geometry.defocus_um
        return defocus < 0 and self._farthest_rad * other._farthest_rad < 0

    @property
    def _farthest_rad(self) -> float:
        return max(self.slm.phase_rad, key=abs)

    def check_setting(self, other: Setting) -> None:
        """Alignment, beam, camera response and sign may differ, since the new ones are used."""
        theirs = (other.with_other_sign() if self.has_other_sign(other) else other)._facts()
        differences = [
            f"{name} {_shown(theirs[name][0])}, where the model's is {_shown(ours)}"
            for name, (ours, tolerance) in self._facts().items()
            if not _alike(ours, theirs[name][0], tolerance)
        ]
        if differences:
            raise InputError(
                f"The model does not fit these frames, which have {'; '.join(differences)}. "
                + _RETRAIN
            )

    def _facts(self) -> dict[str, tuple[Any, float]]:
        """What the weights depend on, each with the share by which it may differ."""
        geometry, settings = self.geometry, self.calibration.settings
        return {
            "a frame size of": (geometry.camera_shape, 0),
            "a pattern size of": (geometry.object_shape, 0),
            "a photon level of": (self.photons, 1 - 1 / FLUX_TOLERANCE),
            "an EM gain of": (self.em_gain, 0.01),
            "a binning of": (settings and settings.binning, 0),
            "a readout mode of": (settings and settings.readout_mode, 0),
            "a wavelength in nm of": (1000 * geometry.wavelength_um, 0.01),
            "a defocus in mm of": (geometry.defocus_um / 1000, 0.05),
            "an SLM pixel at the camera in µm of": (geometry.pixel_um, 0.03),
            "an SLM phase range in rad of": (self._farthest_rad, 0.1),
        }

    def check_frame(self, counts: NDArray[Any]) -> float:
        """A frame says nothing of how it was taken, but its pixels do. Returns its mean photons."""
        if counts.shape != self.geometry.camera_shape or counts.dtype.kind not in "uif":
            raise InputError(
                f"The model takes raw frames of {_shown(self.geometry.camera_shape)} pixels, and "
                f"this is {_shown(counts.shape)} of {counts.dtype}. Use the ROI and binning that "
                "it was trained with."
            )
        if counts.dtype.kind == "f" and not np.isfinite(counts).all():
            raise InputError("The frame holds NaN or infinity. Give the camera's raw counts.")
        photons = self.camera.photons(counts[:: max(1, len(counts) // _ROWS_CHECKED)])
        level = float(photons.mean())
        if level < -0.1 * self.photons:
            raise InputError(
                f"The frame's mean, {counts.mean():.4g}, is under the camera's offset of "
                f"{self.camera.offset:.4g}. Give raw counts, with no dark taken off or scaling."
            )
        if not 1 / FLUX_TOLERANCE <= level / self.photons <= FLUX_TOLERANCE:
            raise InputError(
                f"At an EM gain of {self.em_gain:g} the frame holds {max(level, 0):.2g} photons a "
                f"pixel, and the model is for {self.photons:g}. Check the shutter, the ND filter, "
                "the exposure and the gain, or use a model for this level."
            )
        self._check_noise(photons, level)
        return level

    def _check_noise(self, photons: NDArray[np.float32], level: float) -> None:
        """Another gain, or a processed image, can have the right mean but not the right noise."""
        expected = self.camera.variance(level)
        steps = np.diff(photons)
        ratio = float(np.square(steps).clip(max=100 * expected).mean()) / (2 * expected)
        # In bright frames the fringes add to the steps between neighbours.
        if not 1 / _NOISE_TOLERANCE <= ratio <= _NOISE_TOLERANCE + 0.2 * level:
            raise InputError(
                f"The frame's noise has {ratio:.2g} times the variance of {level:.2g} photons at "
                f"an EM gain of {self.em_gain:g}. Give a single raw frame taken at that gain."
            )


def _alike(ours: Any, theirs: Any, tolerance: float) -> bool:
    return math.isclose(ours, theirs, rel_tol=tolerance) if tolerance else ours == theirs


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return "×".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else repr(value)
