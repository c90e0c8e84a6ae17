"""A pattern of two grey levels needs no phase curve to be understood.

If the blank gives the field b and the pattern's mask scatters s, the camera sees |b + c·s|², where
1 + c is the SLM's transmittance at the second grey level. That is a sum of four known images.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...optics import BeamProfile, Calibration, Geometry, SlmResponse, WaveModel
from .probe import Image
from .targets import Mask

_UNKNOWN_SLM = SlmResponse(phase_rad=(0.0,) * 256, amplitude=(1.0,) * 256)


def mask_model(
    geometry: Geometry,
    beam: BeamProfile,
    step: float = 1,
    grid_shape: tuple[int, int] | None = None,
) -> WaveModel:
    return WaveModel(Calibration(geometry=geometry, beam=beam, slm=_UNKNOWN_SLM), step, grid_shape)


class TwoLevelFit:
    """Explains frames of one mask, in the grid cells marked in `where` or else on the sensor."""

    def __init__(self, model: WaveModel, mask: Mask, where: torch.Tensor | None = None) -> None:
        self._model = model
        self._where = model.coverage > 0 if where is None else where
        scattered = model.scatter(torch.from_numpy(mask))[self._where]
        flat = model.flat[self._where]
        cross = 2 * flat.sqrt() * scattered
        terms = [flat, cross.real, -cross.imag, scattered.abs().square()]
        self._terms = torch.stack(terms).double().numpy()
        self._gram = self._terms @ self._terms.T

    def _weigh(self, frame: Image) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        seen = self._model.measure(frame, 1.0)[self._where].double().numpy()
        return seen, np.linalg.lstsq(self._gram, self._terms @ seen)[0]

    def residual(self, frame: Image) -> NDArray[np.float64]:
        seen, weights = self._weigh(frame)
        return seen - weights @ self._terms

    def explained(self, frame: Image) -> float:
        """The share of the frame's departure from a blank that the mask accounts for."""
        seen, weights = self._weigh(frame)
        flat = self._terms[0]
        departure = seen - flat * (flat @ seen) / max(flat @ flat, 1e-12)
        return float(
            1 - np.sum((seen - weights @ self._terms) ** 2) / (departure @ departure + 1e-12)
        )

    def transmittance(self, frame: Image) -> complex:
        """1 + c, with the laser's power free and the fourth weight tied to |c|²."""
        _, weights = self._weigh(frame)
        whiten = np.linalg.cholesky(self._gram).T

        def misfit(guess: NDArray[np.float64]) -> NDArray[np.float64]:
            power, real, imag = guess
            return whiten @ (power * np.array([1, real, imag, real**2 + imag**2]) - weights)

        _, real, imag = least_squares(misfit, [weights[0], *weights[1:3] / weights[0]]).x
        return complex(1 + real, imag)
