"""Learning to synthesise: Deng, Li, Goy, Kang and Barbastathis, Light Sci. Appl. 9, 36 (2020)."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from .cosine import CosineTransform
from .gerchberg_saxton import approximant
from .light import Light
from .network import Lesson, Network
from .radians import RadianMap
from .scores import pcc, standardise
from .unet import UNet

LOW_BAND, HIGH_BAND = "DNN-L", "DNN-H"
_FIRST_STEP_SHARE = 0.7


def npcc(estimate: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Eq. 16."""
    return -pcc(estimate, truth)


def power_law_filter(cosine: CosineTransform, phase: torch.Tensor, q: float) -> torch.Tensor:
    """Eq. 14: the spectrum times (νx² + νy²)^q."""
    return cosine.filter(phase, cosine.frequency ** (2 * q))


def raw_images(light: Light, modulus: torch.Tensor) -> list[torch.Tensor]:
    """Eq. 8's input, at the object's size: the frame behind the object, and all of the frame."""
    wave = light.wave
    fringes = functional.interpolate(
        (modulus - wave.flat.sqrt())[:, None], scale_factor=wave.step, mode="bicubic"
    )
    (height, width), (rows, columns) = wave.object_shape, fringes.shape[-2:]
    top, left = (rows - height) // 2, (columns - width) // 2
    whole = functional.interpolate(fringes, (height, width), mode="area")
    return [fringes[:, 0, top : top + height, left : left + width], whole[:, 0]]


class LowBandOnly(Network):
    """DNN-L by itself: the earlier method of Goy et al., and the paper's control."""

    label = LOW_BAND

    def __init__(self, widths: Sequence[int], end_to_end: bool) -> None:
        super().__init__()
        self._end_to_end = end_to_end
        self.low = UNet(2 if end_to_end else 1, widths)
        self.low_radians = RadianMap()

    def inputs(self, light: Light, modulus: torch.Tensor) -> list[torch.Tensor]:
        """Eq. 13."""
        images = raw_images(light, modulus) if self._end_to_end else [approximant(light, modulus)]
        return [3 * image for image in images]

    def lessons(self) -> list[Lesson]:
        return [Lesson(LOW_BAND, 1.0, self.low, self._low_objective)]

    def forward(self, light: Light, modulus: torch.Tensor) -> torch.Tensor:
        inputs = self.inputs(light, modulus)
        return self.low_radians(self.low(inputs)[0], inputs[0])

    def fit_radians(self, light: Light, modulus: torch.Tensor, truth: torch.Tensor) -> None:
        inputs = self.inputs(light, modulus)
        self.low_radians.fit(self.low(inputs)[0], inputs[0], truth)

    def _low_objective(
        self, light: Light, modulus: torch.Tensor, truth: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        low, _ = self.low(self.inputs(light, modulus))
        return npcc(low, truth), low


class LsDnn(LowBandOnly):
    """Figure 1: DNN-L and DNN-H are trained side by side, and then DNN-S on their outputs."""

    label = "LS-DNN"

    def __init__(self, light: Light, widths: Sequence[int], end_to_end: bool, q: float) -> None:
        super().__init__(widths, end_to_end)
        self._q = q
        self.cosine = CosineTransform(light.wave.object_shape)
        self.high = UNet(2 if end_to_end else 1, widths)
        self.synthesiser = UNet(1, widths, bypass=1)
        self.radians = RadianMap()

    def lessons(self) -> list[Lesson]:
        bands = nn.ModuleList([self.low, self.high])
        return [
            Lesson("DNN-L and DNN-H", _FIRST_STEP_SHARE, bands, self._bands_objective),
            Lesson("DNN-S", 1 - _FIRST_STEP_SHARE, self.synthesiser, self._synthesis_objective),
        ]

    def forward(self, light: Light, modulus: torch.Tensor) -> torch.Tensor:
        inputs = self.inputs(light, modulus)
        return self.radians(self._synthesise(inputs), inputs[0])

    def parts(self, light: Light, modulus: torch.Tensor) -> dict[str, torch.Tensor]:
        high, _ = self.high(self.inputs(light, modulus))
        return {LOW_BAND: super().forward(light, modulus), HIGH_BAND: high}

    def fit_radians(self, light: Light, modulus: torch.Tensor, truth: torch.Tensor) -> None:
        super().fit_radians(light, modulus, truth)
        inputs = self.inputs(light, modulus)
        self.radians.fit(self._synthesise(inputs), inputs[0], truth)

    def _synthesise(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        """DNN-S works on DNN-L's output alone, and DNN-H's joins it intact at the last layer."""
        with torch.no_grad():
            low, high = self.low(inputs)[0], self.high(inputs)[0]
        change, _ = self.synthesiser([standardise(low)], bypass=[standardise(high)])
        return low + low.std((-2, -1), keepdim=True) * change

    def _bands_objective(
        self, light: Light, modulus: torch.Tensor, truth: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = self.inputs(light, modulus)
        low, high = self.low(inputs)[0], self.high(inputs)[0]
        filtered = power_law_filter(self.cosine, truth, self._q)
        return (npcc(low, truth) + npcc(high, filtered)) / 2, low

    def _synthesis_objective(
        self, light: Light, modulus: torch.Tensor, truth: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        output = self._synthesise(self.inputs(light, modulus))
        return npcc(output, truth), output
