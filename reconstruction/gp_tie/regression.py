"""Gaussian-process regression along z, solved once a schedule for rings of spatial frequency.

A ring is named by its `rate`, the χ per µm of defocus at which its intensity oscillates.
"""

import math

import torch

# σn² with σf = 1. It sets how sharp the cutoff is, and is not the camera's noise.
NOISE_VARIANCE = 1e-8
GAMMA = 1.15
_WEAKEST_RESPONSE = 0.15
_KERNEL_ENTRIES_AT_ONCE = 2**19


def length_scale_um(rate: torch.Tensor, planes_per_um: float) -> torch.Tensor:
    """ℓ from Eq. 15, s_c² = ln(1/b) / (2π²ℓ²), with b = σn² / (ρ√(2π)ℓ) and s_c in cycles."""
    cutoff = GAMMA * rate / (2 * math.pi)
    length = 1 / cutoff
    for _ in range(8):  # this iteration settles on the larger of the two roots
        b = NOISE_VARIANCE / (planes_per_um * math.sqrt(2 * math.pi) * length)
        length = (-b.log()).clamp(min=1).sqrt() / (math.sqrt(2) * math.pi * cutoff)
    return length


def focus_weights(z_um: torch.Tensor, rate: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights, (ring, plane), of the fit's value (Eq. 12) and slope (Eq. 18) at z = 0."""
    planes_per_um = len(z_um) / float(z_um.max() - z_um.min())
    noise = NOISE_VARIANCE * torch.eye(len(z_um), dtype=z_um.dtype)
    weights = []
    for rates in rate.split(max(1, _KERNEL_ENTRIES_AT_ONCE // len(z_um) ** 2)):
        length = length_scale_um(rates, planes_per_um)[:, None]
        u = z_um / length
        covariance = _kernel(u[:, :, None] - u[:, None, :]) + noise
        at_focus = torch.stack([_kernel(u), u / length * _kernel(u)], dim=-1)
        weights.append(torch.cholesky_solve(at_focus, torch.linalg.cholesky(covariance)))
    value, slope = torch.cat(weights).unbind(-1)
    return value, slope


def unit_response(weights: torch.Tensor, signal: torch.Tensor, chi: torch.Tensor) -> torch.Tensor:
    """Rescale each ring so that a weak object, whose planes hold `signal`, comes back as 1.

    The fit shrinks what the planes barely see, and that loss is known. It is made up in full at
    low frequencies, and only so far where the planes are too few for the oscillation.
    """
    response = (weights * signal).sum(dim=1, keepdim=True)
    floor = _WEAKEST_RESPONSE * chi.abs().amax(dim=1, keepdim=True).clamp(max=1) ** 4
    return weights * response / (response**4 + floor**4).sqrt()


def _kernel(distance: torch.Tensor) -> torch.Tensor:
    """Eq. 7, for distances in units of ℓ. The floor keeps slow subnormal numbers out."""
    return torch.exp((-0.5 * distance**2).clamp(min=-100))
