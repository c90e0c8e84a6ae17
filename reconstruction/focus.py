"""Finding focus from how the contrast at each spatial frequency changes along z.

A transparent object has least contrast in focus and an absorbing one most. Every mixture of the
two is tried at every z, for several condensers. Only power spectra are used, so an image that
slides with z does no harm, and noise and dust add a constant that the match ignores.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ..optics import InputError, Optics, defocus_rate, squared_frequencies
from .frames import Stack, checked_shape, checked_z, middle
from .measurement import Measurement
from .quality import taper

_FEWEST_PLANES = 4
_LEAST_CONFIDENCE = 0.3
_LARGEST_SIDE = 1024
_RINGS = 16
_RING_RATIO = 1.25
_CANDIDATES = 200
_DEEPEST_DIP = 0.003
# In ln(power). In coherent light an absorber has only twice the power in focus as far from it.
_LEAST_TURN = 0.2
# atan(absorption / phase). Both signs, because the direction of z may be unknown.
_MIXTURES_DEG = (0, 90, -10, 10, -20, 20, -35, 35, -50, 50, -70, 70)
_CONDENSER_SHARES = (0.0, 0.1, 0.3, 0.7)
# A mixture can stand in for a small defocus, so it has to match this much better.
_MIXTURE_PENALTY = 0.02


@dataclass(frozen=True)
class Focus:
    """`z_um` is None when the frames do not show where focus is. `confidence` runs from 0 to 1."""

    z_um: float | None
    confidence: float
    kind: Literal["phase", "absorbing", "unknown"]


def find_focus(stack: Stack, z_um: ArrayLike, optics: Optics) -> Focus:
    """The z of best focus, if it lies within the stack. Planes are read one at a time."""
    z = checked_z(z_um, checked_shape(stack)[0])
    if len(np.unique(z)) < _FEWEST_PLANES:
        return Focus(None, 0.0, "unknown")
    frames = Measurement(stack, z, optics)
    contrast = _Contrast((frames[plane] for plane in range(len(z))), z, optics)
    candidates = _candidates(z)
    scores = contrast.match(candidates).max(axis=1)
    best = int(scores.argmax())
    around = candidates[max(best - 1, 0) : best + 2]
    close = np.linspace(around[0], around[-1], 21)
    close_scores = contrast.match(close)
    at, mixture = np.unravel_index(close_scores.argmax(), close_scores.shape)
    focus_um, score = float(close[at]), float(close_scores.max())

    tolerance_um = max(2 * optics.depth_of_field_um, 1.5 * float(abs(z - focus_um).min()))
    rival = scores[abs(candidates - focus_um) > tolerance_um].max(initial=0)
    confidence = max(0.0, min(score, 2 * (score - float(rival)) / (1.02 - float(rival))))
    kind = "phase" if abs(_MIXTURES_DEG[mixture]) < 45 else "absorbing"
    if confidence < _LEAST_CONFIDENCE or not contrast.turns_at(focus_um):
        return Focus(None, min(confidence, _LEAST_CONFIDENCE), "unknown")
    return Focus(focus_um, confidence, kind)


def place_focus(
    measurement: Measurement, focus_um: float | str | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Where focus is in the z list, as parameters of the result, and what to tell the user."""
    z = measurement.z_um
    if focus_um is None and z.min() <= 0 <= z.max():
        return {"focus_um": 0.0}, ()
    if focus_um is not None and focus_um != "auto":
        if isinstance(focus_um, str) or not math.isfinite(focus_um):
            raise InputError(f"The focus must be a z in µm or 'auto', not {focus_um!r}.")
        return {"focus_um": float(focus_um)}, ()
    if len(np.unique(z)) < _FEWEST_PLANES and focus_um is None:
        middle = float(np.median(np.unique(z)))
        note = f"Too few planes to find focus, so it is taken at their middle, z = {middle:g} µm."
        return {"focus_um": middle}, (note,)
    focus = find_focus(measurement, z, measurement.optics)
    if focus.z_um is None:
        for _ in measurement.checked():  # blank or broken frames are the likelier cause
            pass
        raise InputError(
            f"The frames do not show where focus is between z = {z.min():g} and {z.max():g} µm. "
            "Give its z with --focus-um (focus_um in Python): 0 if the list is already defocus."
        )
    note = f"Found focus at z = {focus.z_um:.2f} µm (confidence {focus.confidence:.2f})."
    return {"focus_um": focus.z_um, "focus_confidence": focus.confidence}, (note,)


def _candidates(z_um: NDArray[np.float64]) -> NDArray[np.float64]:
    """As dense as the planes are, and reaching past both ends so that those can lose."""
    z = np.unique(z_um)
    inside = np.interp(np.linspace(0, len(z) - 1, _CANDIDATES), np.arange(len(z)), z)
    beyond = np.geomspace(0.01, 1, 20) * np.ptp(z)
    return np.concatenate([z[0] - beyond[::-1], inside, z[-1] + beyond])


class _Contrast:
    """Each plane's power in rings of spatial frequency."""

    def __init__(
        self, frames: Iterable[torch.Tensor], z_um: NDArray[np.float64], optics: Optics
    ) -> None:
        highest = optics.effective_na / optics.wavelength_um
        edges = highest * _RING_RATIO ** torch.arange(-_RINGS, 1.0)
        power, modes = zip(*(_ring_power(f, edges, optics.pixel_um) for f in frames), strict=True)
        curves = np.nan_to_num(np.array(power)).T
        # A ring counts as far as it varies more than chance would make it.
        chance = 8 * curves.mean(axis=1) ** 2 / np.maximum(modes[0], 1)
        self._weights = np.clip(1 - chance / (curves.var(axis=1) + 1e-30), 0, 1) * (modes[0] > 8)
        # On a log scale the dip at focus outweighs the peak that a bead's own focus makes.
        curves += _DEEPEST_DIP * curves.max(axis=1, keepdims=True) + 1e-30
        self._curves = _standardised(np.log(curves))
        self._overall = self._weights @ np.log(curves) / max(self._weights.sum(), 1)
        self._floors = (curves.min(axis=1) / (np.ptp(curves, axis=1) + 1e-30))[:, None].astype(
            np.float32
        )
        frequency = (edges[1:] * edges[:-1]).sqrt()
        self._frequency = frequency.numpy()[:, None]
        self._rate = defocus_rate(frequency**2, optics).numpy()[:, None]
        self._z_um = z_um
        self._condensers = [
            share * optics.na / optics.immersion_index for share in _CONDENSER_SHARES
        ]

    def match(self, foci_um: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the curves that each (focus, mixture) explains, for the best condenser."""
        defocus = (self._z_um - foci_um[:, None, None]).astype(np.float32)
        turn = 2 * self._rate * defocus
        # The frequencies of one ring fall out of step, and an extended source blurs them away.
        in_step = np.exp(-np.minimum((turn / 5) ** 2, 30))
        cos, sin = in_step * np.cos(turn), in_step * np.sin(turn)
        blurs = [
            1 / (1 + (np.pi * na * self._frequency * defocus) ** 2 / 2) ** 2
            for na in self._condensers
        ]
        scores = []
        for degrees in _MIXTURES_DEG:
            angle = 2 * math.radians(degrees)
            coherent = 1 - math.cos(angle) * cos - math.sin(angle) * sin
            best = np.max([self._explained(coherent * blur) for blur in blurs], axis=0)
            scores.append(best - _MIXTURE_PENALTY * (degrees % 90 != 0))
        return np.stack(scores, axis=1)

    def turns_at(self, focus_um: float) -> bool:
        """Whether the contrast plainly has a dip or a peak there, with planes on both sides."""
        z = self._z_um
        nearest = abs(z - focus_um).argmin()
        change = self._overall - self._overall[nearest]
        sides = change[z < z[nearest]], change[z > z[nearest]]
        return any(all((sign * side > _LEAST_TURN).any() for side in sides) for sign in (1, -1))

    def _explained(self, expected: NDArray[Any]) -> NDArray[np.float64]:
        expected = expected / (expected.max(axis=-1, keepdims=True) + 1e-30)
        expected = np.log1p(np.maximum(expected, 0) / self._floors)
        correlation = (_standardised(expected) * self._curves).sum(axis=-1)
        return correlation * abs(correlation) @ self._weights / max(self._weights.sum(), 2)


def _standardised(curves: NDArray[Any]) -> NDArray[Any]:
    centred = curves - curves.mean(axis=-1, keepdims=True)
    size = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / (size + 1e-3)


def _ring_power(
    frame: torch.Tensor, edges: torch.Tensor, pixel_um: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The power and the number of frequencies in each ring, for the middle of the frame."""
    patch = frame[middle(frame.shape, _LARGEST_SIDE)].cpu()
    height, width = patch.shape
    spectrum = torch.fft.rfft2((patch / patch.mean() - 1) * taper(patch.shape)).flatten()
    f2 = squared_frequencies((height, width), pixel_um, half=True)
    ring = torch.bucketize(f2.flatten(), edges**2)
    power = torch.bincount(ring, spectrum.real**2 + spectrum.imag**2, minlength=_RINGS + 2)
    return power[1:-1].double().numpy(), torch.bincount(ring, minlength=_RINGS + 2)[1:-1].numpy()
