"""Which way and how far focus lies, from a few planes close together that may all be far from it.

At each spatial frequency the image swings along z as sin(rate·(z − focus) + θ), where θ is 0 for
a transparent sample and 90° for an absorbing one. A short stack shows where in its swing each
frequency is, and only the true focus fits all of them at once.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike

from ..optics import Optics, defocus_rate, squared_frequencies
from .frames import checked_z, load_plane, middle

_LARGEST_SIDE = 384
_RINGS = 96
_REACH_DEPTHS = 30
_CANDIDATES = 241
_MIXTURES_DEG = (0, 90, -15, 15)
# Evidence, in rings' worth of unexplained contrast, by which the best focus must beat any other.
_LEAST_LEAD = 0.5


class FocusAid:
    """For frames of `shape` at `z_um`: four or more planes, around any position."""

    def __init__(self, shape: tuple[int, ...], z_um: ArrayLike, optics: Optics) -> None:
        z = torch.from_numpy(checked_z(z_um)).float()
        height, width = (min(side, _LARGEST_SIDE) for side in shape)
        self._middle = middle(shape, _LARGEST_SIDE)
        self._window = torch.outer(
            *((3 * torch.hann_window(n)).clamp(max=1) for n in (height, width))
        )

        highest = 0.8 * optics.effective_na / optics.wavelength_um
        f2 = squared_frequencies((height, width), optics.pixel_um, half=True).flatten()
        self._modes = ((f2 > 0) & (f2 < highest**2)).nonzero().flatten()
        f2 = f2[self._modes]
        self._ring = (f2.sqrt() / highest * _RINGS).long().clamp(max=_RINGS - 1)
        self._counts = torch.bincount(self._ring, minlength=_RINGS).clamp(min=1)
        rate = torch.bincount(self._ring, defocus_rate(f2, optics), _RINGS) / self._counts

        self._depth_um = optics.depth_of_field_um
        self._foci_um = self._depth_um * torch.linspace(-_REACH_DEPTHS, _REACH_DEPTHS, _CANDIDATES)
        mixtures = torch.deg2rad(torch.tensor(_MIXTURES_DEG))[:, None, None, None]
        swing = torch.sin(rate[:, None] * (z - self._foci_um[:, None, None]) + mixtures)
        # Dust and uneven light are the same in every plane, so only changes along z are compared.
        swing = torch.nn.functional.normalize(swing - swing.mean(dim=-1, keepdim=True), dim=-1)
        self._templates = (swing[..., :, None] * swing[..., None, :]).flatten(2)

    def __call__(self, frames: Sequence[Any]) -> float | None:
        """The z of focus, counted as the planes' z is, or None if the frames do not show it."""
        scores = self._templates @ self._ring_covariances(frames).flatten()
        scores = scores.amax(dim=0)
        best = int(scores.argmax())
        focus_um = float(self._foci_um[best])
        elsewhere = (self._foci_um - focus_um).abs() > max(2 * self._depth_um, abs(focus_um) / 2)
        lead = float(scores[best] - scores[elsewhere].max())
        return focus_um if lead > _LEAST_LEAD and 0 < best < _CANDIDATES - 1 else None

    def _ring_covariances(self, frames: Sequence[Any]) -> torch.Tensor:
        """(ring, plane, plane), scaled by how surely a ring holds more than noise."""
        images = torch.stack([load_plane(frame[self._middle]) for frame in frames])
        images /= images.mean(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        spectra = torch.fft.rfft2((images - images.mean(dim=0)) * self._window).flatten(1)
        parts = torch.view_as_real(spectra[:, self._modes])
        products = torch.einsum("imc,jmc->mij", parts, parts)
        covariance = products.new_zeros(_RINGS, *products.shape[1:]).index_add_(
            0, self._ring, products
        )

        strengths = torch.linalg.eigvalsh(covariance)[:, 1:]  # the mean along z is gone
        total = strengths.sum(dim=1) + 1e-20
        unevenness = (strengths[:, -1] - strengths[:, 0]) / total
        by_chance = 4 / (math.sqrt(strengths.shape[1]) * self._counts.sqrt())
        return covariance * ((unevenness > by_chance) / total)[:, None, None]
