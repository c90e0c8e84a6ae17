"""The frames that a sample would give, and the gradient back from them.

Plane z is |propagate(exp(iφ − U), z)|², slid sideways with the beam and blurred by the
condenser's disc of radius |z|·NA. A sample is (φ, U), stacked.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ...optics import Optics, defocus_rate, source_blur
from .beam import Beam
from .grid import Grid

# Given a plane's number and its image on the whole grid, the cost's gradient by that image.
Comparison = Callable[[int, Tensor], Tensor]

_SMALLEST_BLUR_PIXELS = 0.4
_MOMENTUM, _OVERSHOOT, _DIM = 0.8, 1.3, 0.01


class WaveModel:
    def __init__(self, grid: Grid, z_um: Sequence[float], optics: Optics, beam: Beam) -> None:
        self.grid = grid
        self.z_um = torch.tensor(z_um, device=grid.device)
        self.optics = optics
        self._shifts_um = beam.shifts_um(self.z_um)
        condenser_na = abs(beam.condenser_na)
        self._pupil = _pupil(grid.frequency, optics, condenser_na)
        self._discs = self._disc_spectra(condenser_na)
        rate, pupil = defocus_rate(grid.f2, optics), grid.spread(self._pupil)
        self._kernels = [
            self._slid(_phasor(pupil, -z * rate), shift)
            for z, shift in zip(z_um, self._shifts_um, strict=True)
        ]
        least_um = _SMALLEST_BLUR_PIXELS * grid.pixel_um
        self._blurred = [abs(z) * condenser_na > least_um for z in z_um]

    def images(self, sample: Tensor) -> Iterator[Tensor]:
        spectrum = torch.fft.fft2(_transmission(sample), norm="forward")
        for kernel, blurred, disc in zip(self._kernels, self._blurred, self._discs, strict=True):
            image = _intensity(torch.fft.ifft2(spectrum * kernel, norm="forward"))
            yield self._filtered(torch.fft.rfft2(image), disc) if blurred else image

    def gradient(
        self, sample: Tensor, compare: Comparison, beam: Beam | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The cost's gradient by the sample. With a `beam`, which then replaces the model's own,
        also those by each plane's shift and by the condenser's NA."""
        transmission = _transmission(sample)
        spectrum = torch.fft.fft2(transmission, norm="forward")
        back = torch.zeros_like(spectrum)
        by_shifts, by_discs = torch.zeros_like(self._shifts_um), torch.zeros_like(self._discs)
        discs = self._disc_spectra(beam.condenser_na) if beam else self._discs
        slides = beam.shifts_um(self.z_um) - self._shifts_um if beam else None
        for plane, kernel in enumerate(self._kernels):
            if slides is not None:
                kernel = self._slid(kernel, slides[plane])
            field = torch.fft.ifft2(spectrum * kernel, norm="forward")
            if self._blurred[plane]:
                sharp = torch.fft.rfft2(_intensity(field))
                by_blurred = torch.fft.rfft2(compare(plane, self._filtered(sharp, discs[plane])))
                by_image = self._filtered(by_blurred, discs[plane])
                if beam:
                    by_discs[plane] = self.grid.half_ring_sum(sharp.mul_(by_blurred.conj()).real)
            else:
                by_image = compare(plane, _intensity(field))
            returned = torch.fft.fft2(field.mul_(by_image)).mul_(kernel.conj())
            back += returned
            if beam:
                turned = returned.mul_(spectrum.conj()).imag
                moments = [turned.sum(1) @ self.grid.fy, turned.sum(0) @ self.grid.fx]
                by_shifts[plane] = -4 * math.pi * torch.stack(moments)
        pull = torch.fft.ifft2(back).mul_(transmission.conj())
        by_condenser = (by_discs * self._disc_slopes(beam.condenser_na if beam else 0)).sum()
        return (
            torch.stack([2 * pull.imag, -2 * pull.real]),
            by_shifts,
            by_condenser / self.grid.size,
        )

    def field(self, sample: Tensor) -> Tensor:
        """What the objective forms in focus."""
        return self._focused(torch.fft.fft2(_transmission(sample)))

    def projected(
        self, sample: Tensor, frames: Tensor, times: int, check: Callable[[], None]
    ) -> tuple[Tensor, float]:
        """`field` after giving it each frame's amplitude, as Gerchberg and Saxton do; its misfit.

        A descent in phase and absorption cannot take the field through zero, and this can.
        """
        spectrum = last = torch.fft.fft2(_transmission(sample))
        misfit = math.inf
        for _ in range(times):
            check()
            spectrum, last = torch.lerp(last, spectrum, 1 + _MOMENTUM), spectrum
            change, misfit = torch.zeros_like(spectrum), 0.0
            for plane, (kernel, frame) in enumerate(zip(self._kernels, frames, strict=True)):
                field = torch.fft.ifft2(spectrum * kernel)
                image = self.grid.seen(self._blur(plane, _intensity(field))).clamp(min=0)
                ratio = (frame * image.mean() + _DIM) / (image + _DIM)
                misfit += float((image / image.mean() - frame).abs_().mean())
                growth = self._blur(plane, self.grid.padded(ratio.clamp_(min=0).sqrt_() - 1))
                change += torch.fft.fft2(field.mul_(growth)).mul_(kernel.conj())
            spectrum = spectrum + change * (_OVERSHOOT / len(frames))
        return self._focused(spectrum), misfit

    def _focused(self, spectrum: Tensor) -> Tensor:
        return torch.fft.ifft2(spectrum * self.grid.spread(self._pupil))

    def _blur(self, plane: int, image: Tensor) -> Tensor:
        if not self._blurred[plane]:
            return image
        return self._filtered(torch.fft.rfft2(image), self._discs[plane])

    def weak_response(self) -> Tensor:
        """(phase | absorption, plane, ring): the contrast 2 sin χ and −2 cos χ of a weak object."""
        chi = self.z_um[:, None] * defocus_rate(self.grid.frequency**2, self.optics)
        return 2 * self._pupil * self._discs * torch.stack([chi.sin(), -chi.cos()])

    def _slid(self, kernel: Tensor, shift_um: Tensor) -> Tensor:
        along_y = torch.exp(-2j * math.pi * shift_um[0] * self.grid.fy)
        along_x = torch.exp(-2j * math.pi * shift_um[1] * self.grid.fx)
        return (kernel * along_x).mul_(along_y[:, None])

    def _disc_spectra(self, condenser_na: float) -> Tensor:
        return source_blur(self.z_um, condenser_na, self.grid.frequency, self.optics)

    def _disc_slopes(self, na: float) -> Tensor:
        step = 1e-3 * abs(na) + 1e-5
        return (self._disc_spectra(na + step) - self._disc_spectra(na - step)) / (2 * step)

    def _filtered(self, spectrum: Tensor, table: Tensor) -> Tensor:
        return torch.fft.irfft2(spectrum * self.grid.spread(table, half=True), s=self.grid.shape)


def _phasor(amplitude: Tensor, angle: Tensor) -> Tensor:
    # Several times as fast as torch.polar.
    return torch.complex(angle.cos().mul_(amplitude), angle.sin().mul_(amplitude))


def _transmission(sample: Tensor) -> Tensor:
    return _phasor(torch.exp(-sample[1]), sample[0])


def _intensity(field: Tensor) -> Tensor:
    return (field.real * field.real).addcmul_(field.imag, field.imag)


def _pupil(frequency: Tensor, optics: Optics, condenser_na: float) -> Tensor:
    """About the share of the source whose light, diffracted by f, passes the objective."""
    source_radius = min(max(condenser_na, 1e-4), optics.na)
    beyond = ((frequency * optics.wavelength_um - optics.na) / source_radius).clamp(-1, 1)
    return (beyond.acos() - beyond * (1 - beyond**2).sqrt()) / math.pi
