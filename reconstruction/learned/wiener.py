"""The most probable phase under a Gaussian prior, from which the unrolled network starts.

Low frequencies take tens of steps to settle, so they are found at half the resolution.
"""

import math

import torch

from ...optics import Geometry
from .cosine import CosineTransform
from .light import Light, fresnel_area


def steps_needed(geometry: Geometry) -> int:
    """More where the object is many Fresnel lengths wide."""
    lengths = max(geometry.object_shape) / math.sqrt(fresnel_area(geometry))
    return min(max(round(3 * lengths) + 2, 10), 32)


def curvature(light: Light, f: torch.Tensor) -> torch.Tensor:
    """Of the likelihood: 2 sin²χ up to its first peak. The object's border shows the lowest f."""
    area, side = fresnel_area(light.wave.geometry), max(light.wave.object_shape)
    return (2 * (math.pi * area * f**2) ** 2 + 1.5 * math.sqrt(area) / side).clamp(max=1.6)


def stiffness(light: Light, f: torch.Tensor) -> torch.Tensor:
    """Of the prior: the noise over the spectrum of a photograph that fills the SLM's range."""
    side, (lowest, highest) = max(light.wave.object_shape), light.phase_limits
    spectrum = 0.005 * (highest - lowest) ** 2 * side**2 * ((f * side) ** 2 + 0.25) ** -1.3
    return light.noise_rad2 / spectrum


class WienerEstimate(torch.nn.Module):
    """Heavy-ball steps, with Wiener's filter standing in for the inverse Hessian. No weights."""

    _gain: torch.Tensor
    _stiffness: torch.Tensor
    _blank: torch.Tensor
    _rows: torch.Tensor
    _columns: torch.Tensor

    def __init__(self, light: Light, steps: int) -> None:
        super().__init__()
        self._steps, geometry = steps, light.wave.geometry
        height, width = (math.ceil(size / 2) for size in geometry.object_shape)
        zoom = [geometry.object_shape[0] / height, geometry.object_shape[1] / width]
        pitch_um = [pitch * factor for pitch, factor in zip(geometry.pitch_um, zoom, strict=True)]
        halved = geometry.replace(object_shape=(height, width), pitch_um=pitch_um)
        calibration = light.calibration.replace(geometry=halved)
        self.coarse = Light(calibration, light.camera, light.level, light.wave.step)
        self.cosine = CosineTransform((height, width))
        self.fine_cosine = CosineTransform(geometry.object_shape)
        f = self.cosine.frequency
        rows, columns = map(
            _low_pass, light.wave.grid_shape, self.coarse.wave.grid_shape, zoom, strict=True
        )
        buffers = {
            "_gain": 1 / (curvature(self.coarse, f) + stiffness(self.coarse, f)),
            "_stiffness": stiffness(self.coarse, f),
            "_blank": light.wave.flat.sqrt(),
            "_rows": rows,
            "_columns": columns,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    @torch.no_grad()
    def forward(self, modulus: torch.Tensor) -> torch.Tensor:
        light, inertia = self.coarse, 1 - 7.5 / self._steps
        fringes = self._rows @ ((modulus - self._blank) @ self._columns.T)
        modulus = fringes + light.wave.flat.sqrt()
        spectrum = move = modulus.new_zeros(len(modulus), *light.wave.object_shape)
        for _ in range(self._steps):
            phase = self.cosine.inverse(spectrum) + light.middle_rad
            pull = self.cosine(light.likelihood_gradient(phase, modulus))
            move = inertia * move + self._gain * (pull - self._stiffness * spectrum)
            spectrum = spectrum + move
        return self._enlarged(spectrum) + light.middle_rad

    def _enlarged(self, spectrum: torch.Tensor) -> torch.Tensor:
        padded = spectrum.new_zeros(len(spectrum), *self.fine_cosine.frequency.shape)
        padded[:, : spectrum.shape[1], : spectrum.shape[2]] = spectrum
        return self.fine_cosine.inverse(padded) * math.sqrt(padded.numel() / spectrum.numel())


def _low_pass(cells: int, coarse_cells: int, zoom: float) -> torch.Tensor:
    """From one axis of a grid to that of a coarser one with the same centre."""
    fine = (torch.arange(cells) - (cells - 1) / 2) / zoom
    coarse = torch.arange(coarse_cells) - (coarse_cells - 1) / 2
    return torch.sinc(fine - coarse[:, None]) / zoom
