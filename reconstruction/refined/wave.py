"""The frames that a sample would give, and the gradient back from them.

Plane z is |propagate(exp(iφ − U), z)|², slid sideways with the beam and blurred by the
condenser's disc of radius |z|·NA. A sample is (φ, U), stacked.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor

from ...optics import Optics, defocus_rate, source_blur
from .band import Band
from .beam import Beam
from .grid import Grid

# Given some planes and their images on the sensor, the cost's gradient by those images.
Comparison = Callable[[slice, Tensor], Tensor]

_SMALLEST_BLUR_PIXELS = 0.4
# Planes go together up to this many pixels: it spares calls, and still fits a processor's cache.
_BATCH_PIXELS = 250_000
_MOMENTUM, _OVERSHOOT, _DIM = 0.8, 1.3, 0.01


class WaveModel:
    """Its spectra are `Band`s, which hold only what the objective passes."""

    def __init__(self, grid: Grid, z_um: Sequence[float], optics: Optics, beam: Beam) -> None:
        self.grid = grid
        self.z_um = torch.tensor(z_um, device=grid.device)
        self.optics = optics
        self._shifts_um = beam.shifts_um(self.z_um)
        condenser_na = abs(beam.condenser_na)
        self._pupil = _pupil(grid.frequency, optics, condenser_na)
        self._band = Band(grid, float(grid.frequency[int((self._pupil > 1e-6).sum()) - 1]))
        self._discs = self._disc_spectra(condenser_na)
        least_um = _SMALLEST_BLUR_PIXELS * grid.pixel_um
        self._batches = list(_batches([abs(z) * condenser_na > least_um for z in z_um], grid.size))

    def images(self, sample: Tensor) -> Tensor:
        """(plane, y, x) on the sensor."""
        spectrum = self._band.spectrum(_transmission(sample))
        images = sample.new_empty((len(self.z_um), *self.grid.sensor))
        for planes, blurred in self._batches:
            field = self._band.field(spectrum * self._kernels[planes], blurred)
            images[planes] = self.grid.seen(self._blur(planes, blurred, _intensity(field)))
        return images

    def gradient(
        self, sample: Tensor, compare: Comparison, beam: Beam | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The cost's gradient by the sample. With a `beam`, which then replaces the model's own,
        also those by each plane's shift and by the condenser's NA."""
        grid, band, transmission = self.grid, self._band, _transmission(sample)
        spectrum = band.spectrum(transmission)
        back = torch.zeros_like(spectrum)
        by_shifts, by_discs = torch.zeros_like(self._shifts_um), torch.zeros_like(self._discs)
        fits_condenser = beam is not None and self._batches[-1][1]
        discs = self._disc_spectra(beam.condenser_na) if beam and fits_condenser else self._discs
        slides = self._slides(beam.shifts_um(self.z_um) - self._shifts_um) if beam else None
        conjugate = spectrum.conj_physical()
        for planes, blurred in self._batches:
            kernels = self._kernels[planes]
            if slides:
                kernels = (kernels * slides[0][planes]).mul_(slides[1][planes])
            field = band.field(spectrum * kernels, blurred)
            if blurred:
                sharp, disc = (
                    torch.fft.rfft2(_intensity(field)),
                    grid.spread(discs[planes], half=True),
                )
                images = grid.seen(torch.fft.irfft2(sharp * disc, s=grid.shape))
                by_blurred = torch.fft.rfft2(compare(planes, images), s=grid.shape)
                if beam:
                    products = sharp.mul_(by_blurred.conj()).real
                    by_discs[planes] = torch.stack([grid.half_ring_sum(each) for each in products])
                field.mul_(torch.fft.irfft2(by_blurred.mul_(disc), s=grid.shape))
            else:
                seen = grid.seen(field)
                seen.mul_(compare(planes, _intensity(seen)))
                field[..., grid.sensor[1] :] = 0
            for plane, returned in enumerate(
                band.returned(field).mul_(kernels.conj()), planes.start
            ):
                back += returned
                if beam:
                    turned = returned.mul_(conjugate)
                    moments = [turned.sum(0).imag @ band.fy, turned.sum(1).imag @ band.fx]
                    by_shifts[plane] = -4 * math.pi * torch.stack(moments)
        pull = band.image(back).mul_(transmission.conj()).mul_(2 / grid.size)
        by_condenser = by_discs.sum()
        if beam and fits_condenser:
            by_condenser = (by_discs * self._disc_slopes(beam.condenser_na)).sum() / grid.size
        return torch.stack([pull.imag, -pull.real]), by_shifts, by_condenser

    def field(self, sample: Tensor) -> Tensor:
        """What the objective forms in focus."""
        return self._focused(self._band.spectrum(_transmission(sample)))

    def projected(
        self, sample: Tensor, frames: Tensor, times: int, check: Callable[[], None]
    ) -> tuple[Tensor, float]:
        """`field` after giving it each frame's amplitude, as Gerchberg and Saxton do; its misfit.

        A descent in phase and absorption cannot take the field through zero, and this can.
        """
        grid, band, misfit = self.grid, self._band, math.inf
        spectrum = last = band.spectrum(_transmission(sample))
        for _ in range(times):
            check()
            spectrum, last = torch.lerp(last, spectrum, 1 + _MOMENTUM), spectrum
            change, misfit = torch.zeros_like(spectrum), 0.0
            for planes, blurred in self._batches:
                field = band.field(spectrum * self._kernels[planes], whole=True)
                images = grid.seen(self._blur(planes, blurred, _intensity(field))).clamp(min=0)
                wanted = frames[planes] * images.mean((1, 2), keepdim=True)
                misfit += float((images - wanted).abs_().sum() / images.mean())
                ratio = wanted.add_(_DIM).div_(images.add_(_DIM)).clamp_(min=0)
                field.mul_(self._blur(planes, blurred, grid.padded(ratio.sqrt_().sub_(1))))
                change += band.returned(field).mul_(self._kernels[planes].conj()).sum(0)
            spectrum = spectrum + change * (_OVERSHOOT / len(frames) / grid.size)
        return self._focused(spectrum), misfit

    def weak_response(self) -> Tensor:
        """(phase | absorption, plane, ring): the contrast 2 sin χ and −2 cos χ of a weak object."""
        chi = self.z_um[:, None] * defocus_rate(self.grid.frequency**2, self.optics)
        return 2 * self._pupil * self._discs * torch.stack([chi.sin(), -chi.cos()])

    @cached_property
    def _kernels(self) -> Tensor:
        rate = defocus_rate(self._band.pick(self.grid.f2), self.optics)
        kernels = torch.empty(
            (len(self.z_um), *rate.shape), dtype=torch.complex64, device=rate.device
        )
        z_um = self.z_um.tolist()
        for plane, z in enumerate(z_um):
            mirrored = -z in z_um[:plane]
            kernels[plane] = (
                kernels[z_um.index(-z)].conj() if mirrored else _phasor(self._band_pupil, -z * rate)
            )
        along_y, along_x = self._slides(self._shifts_um)
        return kernels.mul_(along_y).mul_(along_x)

    @cached_property
    def _band_pupil(self) -> Tensor:
        return self._band.pick(self.grid.spread(self._pupil))

    def _slides(self, shifts_um: Tensor) -> tuple[Tensor, Tensor]:
        y, x = -2j * math.pi * shifts_um.T[..., None, None]
        return torch.exp(y * self._band.fy), torch.exp(x * self._band.fx[:, None])

    def _focused(self, spectrum: Tensor) -> Tensor:
        return self._band.image(spectrum * self._band_pupil)

    def _blur(self, planes: slice, blurred: bool, images: Tensor) -> Tensor:
        if not blurred:
            return images
        disc = self.grid.spread(self._discs[planes], half=True)
        return torch.fft.irfft2(torch.fft.rfft2(images).mul_(disc), s=self.grid.shape)

    def _disc_spectra(self, condenser_na: float) -> Tensor:
        return source_blur(self.z_um, condenser_na, self.grid.frequency, self.optics)

    def _disc_slopes(self, na: float) -> Tensor:
        step = 1e-3 * abs(na) + 1e-5
        return (self._disc_spectra(na + step) - self._disc_spectra(na - step)) / (2 * step)


def _batches(blurred: list[bool], pixels: int) -> Iterator[tuple[slice, bool]]:
    most, start = max(1, _BATCH_PIXELS // pixels), 0
    for kind, run in groupby(blurred):
        end = start + len(list(run))
        yield from (
            (slice(first, min(first + most, end)), kind) for first in range(start, end, most)
        )
        start = end


def _phasor(amplitude: Tensor, angle: Tensor) -> Tensor:
    # Several times as fast as torch.polar.
    return torch.complex(angle.cos().mul_(amplitude), angle.sin().mul_(amplitude))


def _transmission(sample: Tensor) -> Tensor:
    return _phasor(torch.exp(-sample[1]), sample[0])


def _intensity(field: Tensor) -> Tensor:
    squares = torch.view_as_real(field).square()
    return squares[..., 0] + squares[..., 1]


def _pupil(frequency: Tensor, optics: Optics, condenser_na: float) -> Tensor:
    """About the share of the source whose light, diffracted by f, passes the objective."""
    source_radius = min(max(condenser_na, 1e-4), optics.na)
    beyond = ((frequency * optics.wavelength_um - optics.na) / source_radius).clamp(-1, 1)
    return (beyond.acos() - beyond * (1 - beyond**2).sqrt()) / math.pi
