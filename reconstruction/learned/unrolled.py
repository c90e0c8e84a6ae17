"""The unrolled network: steps up the photon likelihood, with a learned prior between them."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from .cosine import CosineTransform
from .light import Light, fresnel_area
from .network import Lesson, Network
from .unet import UNet

_KNOTS = 16
# Adam moves every number at one rate, and the filters have further to go than a bias has.
_FILTER_PACE = 5.0
_GUIDANCE = 0.1


def log_mse(phase: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Image by image, so that lowering it raises the mean PSNR."""
    return ((phase - truth).square().mean((-2, -1)) + 1e-4).log()


class Unrolled(Network):
    """Each step adds the likelihood's gradient through a learned filter, which starts as Wiener's.

    The first `linear_steps` have a Gaussian prior, and the `stages` after them a U-Net each.
    """

    _curvature: torch.Tensor
    _stiffness: torch.Tensor
    _knot_shares: torch.Tensor

    def __init__(self, light: Light, widths: Sequence[int], linear_steps: int, stages: int) -> None:
        super().__init__()
        self.cosine = CosineTransform(light.wave.object_shape)
        self.priors = nn.ModuleList(UNet(3, widths) for _ in range(stages))
        self.log_gains = nn.Parameter(torch.zeros(2 * linear_steps + stages, _KNOTS))
        self.inertia = nn.Parameter(torch.full((linear_steps,), 0.3))
        f, area = self.cosine.frequency, fresnel_area(light.wave.geometry)
        side = max(light.wave.object_shape)
        # 2 sin²χ up to its first peak. The object's border is what shows the lowest frequencies.
        curvature = (2 * (math.pi * area * f**2) ** 2 + 1.5 * math.sqrt(area) / side).clamp(max=1.6)
        photograph_spectrum = 0.005 * (f**2 + (0.5 / side) ** 2) ** -1.15
        place = (f / f.max()).sqrt() * (_KNOTS - 1)
        buffers = {
            "_curvature": curvature,
            "_stiffness": light.noise_rad2 / photograph_spectrum,
            "_knot_shares": (1 - (place - torch.arange(_KNOTS)[:, None, None]).abs()).clamp(min=0),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    def iterates(self, light: Light, modulus: torch.Tensor) -> list[torch.Tensor]:
        """The phase after the linear steps and after each stage."""
        middle = sum(light.phase_limits) / 2
        learned = (torch.tensordot(self.log_gains, self._knot_shares, 1) * _FILTER_PACE).exp()
        gains = iter(learned / (self._curvature + self._stiffness))

        def gradient(centred: torch.Tensor) -> torch.Tensor:
            return self._gradient(light, centred + middle, modulus)

        phase = modulus.new_zeros(len(modulus), *light.wave.object_shape)
        spectrum = move = torch.zeros_like(phase)
        for inertia in self.inertia:
            pull = self.cosine(gradient(phase)) * next(gains)
            move = inertia * move + pull - spectrum * (self._stiffness * next(gains))
            spectrum = spectrum + move
            phase = self.cosine.inverse(spectrum)
        phases, memory = [phase + middle], []
        for prior in self.priors:
            raw = gradient(phase)
            filtered = self.cosine.filter(raw, next(gains))
            images = [2 * phase, 4 * filtered, raw / math.sqrt(light.noise_rad2 + 0.05)]
            correction, memory = prior(images, memory=memory)
            phase = phase + filtered + correction
            phases.append(phase + middle)
        return phases

    def _gradient(self, light: Light, phase: torch.Tensor, modulus: torch.Tensor) -> torch.Tensor:
        return light.likelihood_gradient(phase.detach(), modulus)

    def forward(self, light: Light, modulus: torch.Tensor) -> torch.Tensor:
        return self.iterates(light, modulus)[-1]

    def lessons(self) -> list[Lesson]:
        return [Lesson("unrolled", 1.0, self, self._objective)]

    def _objective(
        self, light: Light, modulus: torch.Tensor, truth: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        *early, final = self.iterates(light, modulus)
        guidance = log_mse(torch.stack(early), truth).sum(0)
        return log_mse(final, truth) + _GUIDANCE * guidance, final
