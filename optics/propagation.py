"""Free-space propagation. The field is exp(iφ − U), and a dense object is bright at z > 0."""

import math

import torch

from .microscope import Optics


def squared_frequencies(
    shape: tuple[int, int],
    pixel_um: float,
    *,
    half: bool = False,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
) -> torch.Tensor:
    """f² in µm⁻² on the grid of `fft2`, or with `half` on that of `rfft2`."""
    along_x = torch.fft.rfftfreq if half else torch.fft.fftfreq
    fy = torch.fft.fftfreq(shape[0], pixel_um, device=device, dtype=dtype)
    fx = along_x(shape[1], pixel_um, device=device, dtype=dtype)
    return fy[:, None] ** 2 + fx**2


def defocus_rate(f2: torch.Tensor, optics: Optics) -> torch.Tensor:
    """χ per µm of defocus, in the angular-spectrum form; πλf²/n at low NA."""
    k2 = optics.medium_wavelength_um**-2
    f2 = f2.clamp(max=k2)
    # Written as a quotient: k − √(k² − f²) loses all its digits at low frequencies.
    return 2 * math.pi * f2 / (math.sqrt(k2) + (k2 - f2).clamp(min=0).sqrt())


def defocus_kernel(f2: torch.Tensor, z_um: float, optics: Optics) -> torch.Tensor:
    """exp(−iχ) inside the objective's pupil, and 0 outside."""
    pupil = (f2 <= optics.cutoff_per_um**2).to(f2.dtype)
    return torch.polar(pupil, -z_um * defocus_rate(f2, optics))


def source_blur(
    z_um: torch.Tensor, condenser_na: float, frequency: torch.Tensor, optics: Optics
) -> torch.Tensor:
    """(plane, frequency): the spectrum, 2·J₁(x)/x, of the disc that the condenser blurs by."""
    radii_um = (z_um * condenser_na).abs() / optics.immersion_index
    x = (2 * math.pi * radii_um[:, None] * frequency).clamp(min=1e-6)
    return 2 * torch.special.bessel_j1(x) / x


def propagate(field: torch.Tensor, z_um: float, optics: Optics) -> torch.Tensor:
    """The field that the objective forms at a defocus of `z_um`. The grid is periodic."""
    shape = (field.shape[-2], field.shape[-1])
    f2 = squared_frequencies(shape, optics.pixel_um, device=field.device, dtype=field.real.dtype)
    return torch.fft.ifft2(torch.fft.fft2(field) * defocus_kernel(f2, z_um, optics))
