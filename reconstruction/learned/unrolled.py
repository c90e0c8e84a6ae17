"""The unrolled network: steps up the photon likelihood, with a learned prior between them."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from .cosine import CosineTransform
from .light import Light
from .network import Lesson, Network
from .unet import UNet
from .wiener import WienerEstimate, curvature, stiffness

_KNOTS = 16
# Adam moves every number at one rate, and the filters have further to go than a bias has.
_FILTER_PACE = 5.0
_GUIDANCE = 0.1


def log_mse(phase: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Image by image, so that lowering it raises the mean PSNR."""
    return ((phase - truth).square().mean((-2, -1)) + 1e-4).log()


class Unrolled(Network):
    """A Wiener estimate, improved in stages.

    Each adds the likelihood's gradient through a learned filter, and then a U-Net's correction.
    """

    label = "Unrolled"
    _wiener_gain: torch.Tensor
    _knot_shares: torch.Tensor

    def __init__(self, light: Light, widths: Sequence[int], wiener_steps: int, stages: int) -> None:
        super().__init__()
        self.start = WienerEstimate(light, wiener_steps)
        self.cosine = CosineTransform(light.wave.object_shape)
        self.priors = nn.ModuleList(UNet(3, widths) for _ in range(stages))
        self.log_gains = nn.Parameter(torch.zeros(stages, _KNOTS))
        f = self.cosine.frequency
        place = (f / f.max()).sqrt() * (_KNOTS - 1)
        shares = (1 - (place - torch.arange(_KNOTS)[:, None, None]).abs()).clamp(min=0)
        self.register_buffer("_knot_shares", shares, persistent=False)
        gain = 1 / (curvature(light, f) + stiffness(light, f))
        self.register_buffer("_wiener_gain", gain, persistent=False)

    def iterates(self, light: Light, modulus: torch.Tensor) -> list[torch.Tensor]:
        """The phase after each stage."""
        learned = (torch.tensordot(self.log_gains, self._knot_shares, 1) * _FILTER_PACE).exp()
        phase, phases, memory = self.start(modulus), [], []
        for prior, gain in zip(self.priors, learned * self._wiener_gain, strict=True):
            # Training does not differentiate the wave model: that costs more than it gains.
            gradient = light.likelihood_gradient(phase.detach(), modulus)
            step = self.cosine.filter(gradient, gain)
            whitened = gradient / math.sqrt(light.noise_rad2 + 0.05)
            images = [2 * (phase - light.middle_rad), 4 * step, whitened]
            correction, memory = prior(images, memory=memory)
            phase = phase + step + correction
            phases.append(phase)
        return phases

    def forward(self, light: Light, modulus: torch.Tensor) -> torch.Tensor:
        return self.iterates(light, modulus)[-1]

    def lessons(self) -> list[Lesson]:
        return [Lesson("unrolled", 1.0, self, self._objective)]

    def _objective(
        self, light: Light, modulus: torch.Tensor, truth: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        phases = self.iterates(light, modulus)
        losses = log_mse(torch.stack(phases), truth)
        return losses[-1] + _GUIDANCE * losses[:-1].sum(0), phases[-1]
