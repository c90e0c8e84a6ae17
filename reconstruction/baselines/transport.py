"""The transport of intensity equation, ∇·(I∇φ) = −(2π/λ)·∂I/∂z, solved for any intensity."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...optics import PhaseResult, Progress, squared_frequencies
from ..binned import binned_sums
from ..level import levelled
from ..measurement import Measurement
from ..quality import largest_feature_um, white_noise

# Below this share of the bright parts' light there is no phase to measure.
_DARK = 0.1
_ITERATIONS = 60
_TOLERANCE = 1e-3


class Domain:
    """The frames' Fourier grid. Unless periodic they are mirrored: no light crosses the border."""

    def __init__(self, measurement: Measurement) -> None:
        self._shape = height, width = measurement.shape[1:]
        self._mirrored = not measurement.periodic
        self.shape = (2 * height, 2 * width) if self._mirrored else self._shape
        self._pixel_um = measurement.optics.pixel_um
        self.f2 = squared_frequencies(
            self.shape, self._pixel_um, half=True, device=measurement.device
        )
        self._inverse_laplacian = (-4 * math.pi**2 * self.f2).reciprocal().nan_to_num(neginf=0)
        fy = torch.fft.fftfreq(self.shape[0], self._pixel_um, device=measurement.device)[:, None]
        fx = torch.fft.rfftfreq(self.shape[1], self._pixel_um, device=measurement.device)
        # A real image has no gradient at the Nyquist frequency, so nothing could be solved there.
        self._inverse_laplacian *= torch.maximum(fy.abs(), fx) * self._pixel_um < 0.49999
        self._gradient = (2j * math.pi * fy, 2j * math.pi * fx)

    def spectrum(self, image: Tensor) -> Tensor:
        return torch.fft.rfft2(self._whole(image))

    def solve(self, source: Tensor, intensity: Tensor, progress: Progress) -> Tensor:
        """φ with ∇·(I∇φ) = source, a spectrum, by conjugate gradients on the inverse Laplacian."""
        intensity = self._whole(intensity)
        phase, residual = torch.zeros_like(source), source.clone()
        direction = residual * self._inverse_laplacian
        size = first = self._dot(residual, direction)
        for done in range(_ITERATIONS):
            if abs(size) <= _TOLERANCE**2 * abs(first):
                break
            progress.update(done / _ITERATIONS, "Solving the transport equation")
            flow = self._divergence(direction, intensity)
            length = size / self._dot(direction, flow)
            phase.add_(direction, alpha=length)
            residual.sub_(flow, alpha=length)
            smooth = residual * self._inverse_laplacian
            last, size = size, self._dot(residual, smooth)
            direction = smooth.add_(direction, alpha=size / last)
        return torch.fft.irfft2(phase, s=self.shape)[: self._shape[0], : self._shape[1]]

    def _divergence(self, phase: Tensor, intensity: Tensor) -> Tensor:
        along_y, along_x = (
            d * torch.fft.rfft2(torch.fft.irfft2(d * phase, s=self.shape).mul_(intensity))
            for d in self._gradient
        )
        return along_y + along_x

    def _whole(self, image: Tensor) -> Tensor:
        if not self._mirrored:
            return image
        image = torch.cat([image, image.flip(0)])
        return torch.cat([image, image.flip(1)], dim=1)

    @staticmethod
    def _dot(a: Tensor, b: Tensor) -> float:
        products = (a * b.conj()).real
        return float(2 * products.sum() - products[:, 0].sum())


def polynomial_weights(z_um: NDArray[np.float64], order: int) -> NDArray[np.float64]:
    """The planes' weights in the value and the slope at z = 0 of a least-squares polynomial."""
    reach = abs(z_um).max()
    basis = np.polynomial.Legendre.basis
    at_zero = [[basis(n)(0), basis(n).deriv()(0) / reach] for n in range(order + 1)]
    return np.array(at_zero).T @ np.linalg.pinv(
        np.polynomial.legendre.legvander(z_um / reach, order)
    )


def solve_transport(
    measurement: Measurement,
    value_weights: NDArray[np.float64],
    slope_weights: NDArray[np.float64],
    choose: Callable[[Tensor], Tensor],
    method: str,
    parameters: dict[str, Any],
    progress: Progress,
) -> PhaseResult:
    """Each row of `slope_weights` (row, plane) is an estimate of ∂I/∂z, and `choose` gives the
    row to use at each f². `value_weights` give the intensity in focus."""
    domain, optics = Domain(measurement), measurement.optics
    weights = domain.f2.new_tensor(np.vstack([value_weights, slope_weights]))
    sums, noises = weights.new_zeros((len(weights), *measurement.shape[1:])), []
    for plane, (_, frame) in enumerate(measurement.checked()):
        progress.update(0.2 * plane / len(measurement.z_um), "Reading planes")
        sums.addcmul_(weights[:, plane, None, None], frame)
        noises.append(white_noise(frame))
    intensity, slopes = sums[0], sums[1:]

    dark_level = _DARK * float(intensity[::4, ::4].quantile(0.9))
    lit = _lit(intensity, dark_level)
    rows, source = choose(domain.f2), torch.zeros_like(domain.f2, dtype=torch.complex64)
    for row, slope in enumerate(slopes):
        # Light is conserved within the aperture, and what changes outside it is noise.
        balanced = (slope - slope[lit].mean()) * lit
        source += domain.spectrum(balanced) * (rows == row)
    noise = min(noises) * weights[1:].norm(dim=1)[rows]
    source *= _wiener_gain(source, math.prod(domain.shape) * noise**2, domain.f2)
    wavenumber = 2 * math.pi / optics.medium_wavelength_um
    intensity = intensity.clamp(min=dark_level / 10)
    phase = domain.solve(-wavenumber * source, intensity, progress.part(0.2, 1))
    phase, absorption = levelled(phase, -0.5 * intensity.log(), periodic=measurement.periodic)

    frequency = domain.f2[0, 1:].sqrt()
    phase_noise = noise[0, 1:] * wavenumber / (2 * math.pi * frequency) ** 2
    field_um = max(measurement.shape[1:]) * optics.pixel_um
    largest_um = largest_feature_um(frequency, phase_noise, optics.pixel_um, field_um)
    return PhaseResult(
        phase=(phase * lit).cpu().numpy(),
        absorption=absorption.cpu().numpy(),
        pixel_um=optics.pixel_um,
        wavelength_um=optics.wavelength_um,
        method=method,
        parameters={"z_um": measurement.z_um.tolist(), "periodic": measurement.periodic}
        | parameters,
        quality={"noise": min(noises), "largest_feature_um": largest_um},
    )


def first_row(f2: Tensor) -> Tensor:
    return torch.zeros_like(f2, dtype=torch.long)


def _wiener_gain(spectrum: Tensor, noise_power: Tensor, f2: Tensor) -> Tensor:
    """Stands in for the usual fixed regulariser: the share of each octave that is not noise."""
    octave = (f2 / f2[f2 > 0].min()).clamp(min=1).log2().div(2).long()
    power, noise = (
        binned_sums(octave, values, int(octave.max()) + 1)
        for values in (spectrum.abs().square(), noise_power)
    )
    return (1 - noise / (power + 1e-20)).clamp(min=0)[octave]


def _lit(intensity: Tensor, dark_level: float) -> Tensor:
    """All but the dark that reaches in from the border, such as that round a field stop."""
    bright = intensity > dark_level
    runs = [
        bright.cummax(axis).values & bright.flip(axis).cummax(axis).values.flip(axis)
        for axis in (0, 1)
    ]
    return runs[0] | runs[1]
