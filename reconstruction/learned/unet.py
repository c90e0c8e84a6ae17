"""The residual U-Net that every network here is made of."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

# Pixels are folded 2×2 into channels: convolutions of few channels at full size waste a CPU.
_FOLD = 2


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.second(functional.silu(self.first(features)))


class UNet(nn.Module):
    """Images (batch, y, x) in, one image out. `widths` are the channels at each halving.

    `bypass` images join at the last layer. `memory` is the decoder's features at every scale,
    which one U-Net of a chain hands to the next.
    """

    def __init__(self, inputs: int, widths: Sequence[int], bypass: int = 0) -> None:
        super().__init__()
        self._multiple = _FOLD * 2 ** (len(widths) - 1)
        self.stem = nn.Conv2d(inputs * _FOLD**2, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(b, 4 * a, 1) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(ResidualBlock(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0] + bypass * _FOLD**2, _FOLD**2, 3, padding=1, bias=False)
        with torch.no_grad():
            self.head.weight.mul_(0.1)

    def forward(
        self,
        images: Sequence[torch.Tensor],
        bypass: Sequence[torch.Tensor] = (),
        memory: Sequence[torch.Tensor] = (),
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        height, width = images[0].shape[-2:]
        on_gpu = images[0].is_cuda
        # Half precision pays only on a GPU, and only while training.
        halve = on_gpu and torch.is_grad_enabled() and torch.cuda.is_bf16_supported(False)
        with torch.autocast("cuda", torch.bfloat16, enabled=halve, cache_enabled=False):
            scales = self._decode(self._encode(self.stem(self._fold(images)), memory))
            features = torch.cat([scales[0], self._fold(bypass)], 1) if bypass else scales[0]
            output = functional.pixel_shuffle(self.head(features), _FOLD)
        return output[:, 0, :height, :width].float(), scales

    def _fold(self, images: Sequence[torch.Tensor]) -> torch.Tensor:
        stack = torch.stack(list(images), 1)
        below, right = (-size % self._multiple for size in stack.shape[-2:])
        if below or right:
            stack = functional.pad(stack, (0, right, 0, below))
        folded = functional.pixel_unshuffle(stack, _FOLD)
        return folded.contiguous(memory_format=torch.channels_last)

    def _encode(self, features: torch.Tensor, memory: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        scales = []
        for depth, block in enumerate(self.encoder):
            if depth:
                features = self.down[depth - 1](features)
            features = block(features + memory[depth] if memory else features)
            scales.append(features)
        return scales

    def _decode(self, scales: list[torch.Tensor]) -> list[torch.Tensor]:
        for depth in reversed(range(len(self.decoder))):
            from_below = functional.pixel_shuffle(self.up[depth](scales[depth + 1]), 2)
            scales[depth] = self.decoder[depth](scales[depth] + from_below)
        return scales
