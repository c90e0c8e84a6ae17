"""The classical baselines (Deng et al. 2020, section 3.2)."""

import torch

from .light import Light
from .radians import RadianMap

APPROXIMANT, GERCHBERG_SAXTON = "Approximant", "Gerchberg–Saxton"
ITERATIONS = 30


def approximant(light: Light, modulus: torch.Tensor) -> torch.Tensor:
    """Eq. 19: one Gerchberg–Saxton step from a flat phase, whose field is the beam itself."""
    return light.wave.back_propagate(modulus).angle()


def gerchberg_saxton(
    light: Light, modulus: torch.Tensor, iterations: int = ITERATIONS
) -> torch.Tensor:
    """Eq. 18. Light that misses the sensor is left as it is."""
    wave, middle = light.wave, light.middle_rad
    phase = approximant(light, modulus)
    for _ in range(iterations - 1):
        transmittance = wave.transmittance(phase)
        field = wave.propagate(transmittance)
        change = (modulus * field.sgn() - field) * light.on_sensor
        phase = (transmittance + wave.scatter_adjoint(change) * wave.step**2).angle()
    return (phase - middle + torch.pi) % (2 * torch.pi) + middle - torch.pi


class Baselines(torch.nn.Module):
    """Both, mapped to radians as LS-DNN's output is, so that their scores compare fairly."""

    def __init__(self) -> None:
        super().__init__()
        self.radians = torch.nn.ModuleList([RadianMap(), RadianMap()])

    def forward(self, light: Light, modulus: torch.Tensor) -> dict[str, torch.Tensor]:
        first, last = approximant(light, modulus), gerchberg_saxton(light, modulus)
        return {
            APPROXIMANT: self.radians[0](first, first),
            GERCHBERG_SAXTON: self.radians[1](last, first),
        }

    def fit_radians(self, light: Light, modulus: torch.Tensor, truth: torch.Tensor) -> None:
        first, last = approximant(light, modulus), gerchberg_saxton(light, modulus)
        for radians, output in zip(self.radians, (first, last), strict=True):
            assert isinstance(radians, RadianMap)
            radians.fit(output, first, truth)
