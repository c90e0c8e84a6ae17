"""The cosine transform, in which an image is filtered without its borders wrapping round."""

import numpy as np
import torch
from scipy.fft import dct


class CosineTransform(torch.nn.Module):
    """Orthonormal, over the last two axes. `frequency` is each term's, in cycles a pixel."""

    _down: torch.Tensor
    _across: torch.Tensor
    frequency: torch.Tensor

    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        for name, size in zip(("_down", "_across"), shape, strict=True):
            matrix = dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho")
            self.register_buffer(name, torch.tensor(matrix), persistent=False)
        fy, fx = (torch.arange(size) / (2 * size) for size in shape)
        self.register_buffer("frequency", torch.hypot(fy[:, None], fx), persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self._down @ (images @ self._across.T)

    def inverse(self, spectra: torch.Tensor) -> torch.Tensor:
        return self._down.T @ (spectra @ self._across)

    def filter(self, images: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        return self.inverse(self(images) * gain)
