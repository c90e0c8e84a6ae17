"""The simulator's own diffraction, apart from the calibrated model so that each tests the other.

It uses the angular spectrum on a padded grid, square SLM pixels and a round stop, and samples the
result more finely than the camera does.
"""

import math
from dataclasses import dataclass
from typing import cast

import torch
from scipy.fft import next_fast_len

from ...optics import Optics, defocus_kernel

_STRIP = 64


@dataclass(frozen=True)
class Span:
    """Evenly spaced points along one axis, in SLM pixels from the middle of the pattern."""

    first: float
    count: int
    per_pixel: int = 1

    @property
    def last(self) -> float:
        return self.first + (self.count - 1) / self.per_pixel

    def points(self) -> torch.Tensor:
        return self.first + torch.arange(self.count) / self.per_pixel


class Diffraction:
    """From a change of the field on the `source` pixels to the intensity at the `target` points.

    `beam` is the undisturbed field at the target.
    """

    def __init__(
        self,
        source: tuple[Span, Span],
        target: tuple[Span, Span],
        beam: torch.Tensor,
        wavelength_um: float,
        pitch_um: float,
        defocus_um: float,
    ) -> None:
        spread = wavelength_um * abs(defocus_um) / pitch_um**2
        self._target = target
        self._period = [_period(*pair, spread) for pair in zip(source, target, strict=True)]
        fy, fx = (torch.arange(n, dtype=torch.float64) / n - 0.5 for n in self._period)
        # The stop passes the zeroth order: up to half a cycle a pixel.
        relay = Optics(wavelength_um, pitch_um, na=wavelength_um / (2 * pitch_um))
        kernel = defocus_kernel((fy[:, None] ** 2 + fx**2) / pitch_um**2, defocus_um, relay)
        down, across = (
            torch.sinc(f) * torch.exp(2j * math.pi * f * (there.first - here.first)) / len(f)
            for f, here, there in zip((fy, fx), source, target, strict=True)
        )
        self._kernel = (kernel * down[:, None] * across).T.contiguous().to(torch.complex64)
        # The spectrum starts at −½ cycle a pixel, so fields carry ½ cycle a pixel throughout.
        self._carrier = _carrier(source)
        self._beam = beam * _carrier(target)

    def __call__(self, change: torch.Tensor) -> torch.Tensor:
        """Works through a strip at a time, which stays in the processor's cache."""
        height, width = self._period
        down, across = self._target
        columns = torch.fft.fft(change * self._carrier, width).T.contiguous()
        half_way = columns.new_empty(down.count, width)
        for strip in _strips(width):
            spectrum = torch.fft.fft(columns[strip], height) * self._kernel[strip]
            half_way[:, strip] = _synthesise(spectrum, down).T
        intensity = torch.empty(down.count, across.count)
        for strip in _strips(down.count):
            field = _synthesise(half_way[strip], across) + self._beam[strip]
            parts = torch.view_as_real(field).square_()
            torch.add(parts[..., 0], parts[..., 1], out=intensity[strip])
        return intensity


def _strips(count: int) -> list[slice]:
    return [slice(start, start + _STRIP) for start in range(0, count, _STRIP)]


def _synthesise(spectra: torch.Tensor, span: Span) -> torch.Tensor:
    finer = torch.fft.ifft(spectra, spectra.shape[1] * span.per_pixel, norm="forward")
    return finer[:, : span.count]


def _period(source: Span, target: Span, spread: float) -> int:
    """So long that no light from the source's periodic copies reaches the target."""
    farthest = max(target.last - source.first, source.last - target.first)
    reach = spread / 2 + 3 * math.sqrt(spread) + 8
    least = max(farthest + reach, target.last - target.first + 1, source.count)
    return cast(int, next_fast_len(math.ceil(least), real=True))


def _carrier(spans: tuple[Span, Span]) -> torch.Tensor:
    down, across = (
        torch.exp(1j * math.pi * torch.arange(span.count).double() / span.per_pixel)
        for span in spans
    )
    return (down[:, None] * across).to(torch.complex64)
