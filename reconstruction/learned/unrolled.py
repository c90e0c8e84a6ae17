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
_INERTIA = 0.45


def log_mse(phase: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Image by image, so that lowering it raises the mean PSNR."""
    return ((phase - truth).square().mean((-2, -1)) + 1e-4).log()


class Unrolled(Network):
    """Starts from `linear_steps` towards the most probable phase under a Gaussian prior.

    Each of the `stages` then adds the likelihood's gradient, through a learned filter that starts
    as Wiener's, and a U-Net's correction.
    """

    _curvature: torch.Tensor
    _stiffness: torch.Tensor
    _knot_shares: torch.Tensor

    def __init__(self, light: Light, widths: Sequence[int], linear_steps: int, stages: int) -> None:
        super().__init__()
        self.cosine = CosineTransform(light.wave.object_shape)
        self.priors = nn.ModuleList(UNet(3, widths) for _ in range(stages))
        self.log_gains = nn.Parameter(torch.zeros(stages, _KNOTS))
        self._linear_steps = linear_steps
        f, area = self.cosine.frequency, fresnel_area(light.wave.geometry)
        side = max(light.wave.object_shape)
        # 2 sin²χ up to its first peak. The object's border is what shows the lowest frequencies.
        curvature = (2 * (math.pi * area * f**2) ** 2 + 1.5 * math.sqrt(area) / side).clamp(max=1.6)
        photograph_spectrum = 0.0025 * (f**2 + (0.5 / side) ** 2) ** -1.3
        place = (f / f.max()).sqrt() * (_KNOTS - 1)
        buffers = {
            "_curvature": curvature,
            "_stiffness": light.noise_rad2 / photograph_spectrum,
            "_knot_shares": (1 - (place - torch.arange(_KNOTS)[:, None, None]).abs()).clamp(min=0),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)

    @torch.no_grad()
    def wiener_estimate(self, light: Light, modulus: torch.Tensor) -> torch.Tensor:
        """By the heavy-ball method, with Wiener's filter standing in for the inverse Hessian."""
        middle = sum(light.phase_limits) / 2
        phase = modulus.new_full((len(modulus), *light.wave.object_shape), middle)
        spectrum = move = torch.zeros_like(phase)
        for _ in range(self._linear_steps):
            pull = (
                self.cosine(light.likelihood_gradient(phase, modulus)) - self._stiffness * spectrum
            )
            move = _INERTIA * move + pull / (self._curvature + self._stiffness)
            spectrum = spectrum + move
            phase = self.cosine.inverse(spectrum) + middle
        return phase

    def iterates(self, light: Light, modulus: torch.Tensor) -> list[torch.Tensor]:
        """The phase after each stage."""
        middle = sum(light.phase_limits) / 2
        learned = (torch.tensordot(self.log_gains, self._knot_shares, 1) * _FILTER_PACE).exp()
        gains = learned / (self._curvature + self._stiffness)
        phase, phases, memory = self.wiener_estimate(light, modulus), [], []
        for prior, gain in zip(self.priors, gains, strict=True):
            # Training does not differentiate the wave model: that costs more than it gains.
            gradient = light.likelihood_gradient(phase.detach(), modulus)
            step = self.cosine.filter(gradient, gain)
            images = [2 * (phase - middle), 4 * step, gradient / math.sqrt(light.noise_rad2 + 0.05)]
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
