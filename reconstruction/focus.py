"""Finding focus from how the contrast at each spatial frequency changes along z.

A transparent object has least contrast in focus and an absorbing one most. Every mixture of the
two is tried at every z, for several condensers. Only power spectra are used, so an image that
slides with z does no harm, and noise and dust add a constant that the match ignores.
"""

import math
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
_DEFOCI_AT_ONCE = 512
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
    contrast = _Contrast(Measurement(stack, z, optics), optics)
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
    """Each plane's power in rings of spatial frequency, with the planes on the first axis."""

    def __init__(self, frames: Measurement, optics: Optics) -> None:
        highest = optics.effective_na / optics.wavelength_um
        edges = highest * _RING_RATIO ** torch.arange(-_RINGS, 1.0)
        curves, modes = _ring_powers(frames, edges)
        # A ring counts as far as it varies more than chance would make it.
        chance = 8 * curves.mean(axis=0) ** 2 / np.maximum(modes, 1)
        weights = np.clip(1 - chance / (curves.var(axis=0) + 1e-30), 0, 1) * (modes > 8)
        self._shares = torch.from_numpy(weights / max(weights.sum(), 2)).float()
        # On a log scale the dip at focus outweighs the peak that a bead's own focus makes.
        curves += _DEEPEST_DIP * curves.max(axis=0) + 1e-30
        logs = np.log(curves)
        self._overall = logs @ weights / max(weights.sum(), 1)
        logs -= logs.mean(axis=0)
        self._curves = torch.from_numpy(logs / (np.linalg.norm(logs, axis=0) + 1e-3)).float()
        self._floors = torch.from_numpy(
            curves.min(axis=0) / (np.ptp(curves, axis=0) + 1e-30)
        ).float()
        self._frequency = (edges[1:] * edges[:-1]).sqrt()
        self._rate = defocus_rate(self._frequency**2, optics)
        self._z_um = frames.z_um
        self._condensers = torch.tensor(_CONDENSER_SHARES) * optics.na / optics.immersion_index

    def match(self, foci_um: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the curves that each (focus, mixture) explains, for the best condenser."""
        defocus = torch.from_numpy(self._z_um[:, None] - foci_um).float()
        parts = defocus.split(max(1, _DEFOCI_AT_ONCE // len(defocus)), dim=1)
        scores = torch.cat([self._explained(self._expected(part)).amax(dim=1) for part in parts])
        return scores.numpy() - _MIXTURE_PENALTY * (np.remainder(_MIXTURES_DEG, 90) != 0)

    def turns_at(self, focus_um: float) -> bool:
        """Whether the contrast plainly has a dip or a peak there, with planes on both sides."""
        z = self._z_um
        nearest = abs(z - focus_um).argmin()
        change = self._overall - self._overall[nearest]
        sides = change[z < z[nearest]], change[z > z[nearest]]
        return any(all((sign * side > _LEAST_TURN).any() for side in sides) for sign in (1, -1))

    def _expected(self, defocus_um: torch.Tensor) -> torch.Tensor:
        """The power at (plane, focus, condenser, mixture, ring), up to each ring's own scale."""
        defocus_um = defocus_um[:, :, None, None, None]
        turn = 2 * self._rate * defocus_um
        # The frequencies of one ring fall out of step, and an extended source blurs them away.
        in_step = torch.exp(-(turn / 5).square().clamp(max=30))
        angle = 2 * torch.deg2rad(torch.tensor(_MIXTURES_DEG))[:, None]
        coherent = 1 - in_step * (angle.cos() * turn.cos() + angle.sin() * turn.sin())
        spread = math.pi * self._condensers[:, None, None] * self._frequency * defocus_um
        return coherent.clamp(min=0) / (1 + spread.square() / 2).square()

    def _explained(self, expected: torch.Tensor) -> torch.Tensor:
        logs = expected.div_(expected.amax(dim=0).add_(1e-30).mul_(self._floors)).log1p_()
        logs -= logs.mean(dim=0)
        size = logs.square().sum(dim=0).sqrt_().add_(1e-3)
        correlation = logs.mul_(self._curves[:, None, None, None]).sum(dim=0).div_(size)
        return correlation * correlation.abs() @ self._shares


def _ring_powers(frames: Measurement, edges: torch.Tensor) -> tuple[NDArray[Any], NDArray[Any]]:
    """The power at (plane, ring) and the frequencies in each ring, for the frames' middle."""
    patch = middle(frames.shape[1:], _LARGEST_SIDE)
    height, width = (min(side, _LARGEST_SIDE) for side in frames.shape[1:])
    f2 = squared_frequencies((height, width), frames.optics.pixel_um, half=True)
    ring, window = torch.bucketize(f2.flatten(), edges**2), taper((height, width))

    def power(plane: int) -> torch.Tensor:
        image = frames[plane][patch].cpu()
        spectrum = torch.fft.rfft2((image / image.mean()).sub_(1).mul_(window)).flatten()
        return torch.bincount(ring, spectrum.real**2 + spectrum.imag**2, minlength=_RINGS + 2)

    powers = torch.stack([power(plane) for plane in range(frames.shape[0])]).nan_to_num()
    return powers[:, 1:-1].double().numpy(), ring.bincount(minlength=_RINGS + 2)[1:-1].numpy()
