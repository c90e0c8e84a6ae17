"""The Fourier grid, and transforms that skip the frequencies that nobody needs.

Frames are padded only to a size that transforms quickly: `background` deals with the borders.
"""

import math

import torch

from ...optics import Optics

_THUMBNAIL_SIDE = 32


class Grid:
    def __init__(
        self, shape: tuple[int, int], optics: Optics, periodic: bool, device: torch.device
    ) -> None:
        self.frame_shape = shape
        self.pixel_um = optics.pixel_um
        self.periodic = periodic
        self.device = device
        self.block = (max(1, shape[0] // _THUMBNAIL_SIDE), max(1, shape[1] // _THUMBNAIL_SIDE))
        _keep_freed_memory()
        # The field is sampled well enough at every `stride`-th pixel.
        stride = min(max(1, int(0.5 / (optics.pixel_um * optics.cutoff_per_um))), min(shape) // 8)
        if periodic:
            self.stride = math.gcd(stride, *shape)
            self.shape = shape
        else:
            self.stride = min(stride, 4)
            height, width = (fast_size(side, self.stride) for side in shape)
            self.shape = (height, width)

    def frequencies(self, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
        """fx and fy in µm⁻¹, shaped to broadcast over a spectrum."""
        fx = torch.fft.rfftfreq(self.shape[1], self.pixel_um, device=self.device)
        return fx[:columns, None], torch.fft.fftfreq(
            self.shape[0], self.pixel_um, device=self.device
        )

    def columns_below(self, frequency_per_um: float) -> int:
        width = self.shape[1]
        return min(width // 2, math.ceil(frequency_per_um * width * self.pixel_um)) + 1

    def zeros(self) -> torch.Tensor:
        return torch.zeros(self.shape, device=self.device)

    def inside(self, padded: torch.Tensor) -> torch.Tensor:
        return padded[: self.frame_shape[0], : self.frame_shape[1]]


def transform(image: torch.Tensor, columns: int) -> torch.Tensor:
    """The first `columns` of the real FFT, as (fx, fy) so that dropping more of them is free."""
    return torch.fft.fft(torch.fft.rfft(image)[..., :columns].mT)


def inverse_transform(spectrum: torch.Tensor, width: int) -> torch.Tensor:
    # `contiguous` transposes tile by tile. Left to `irfft`, it takes as long as both transforms.
    return torch.fft.irfft(torch.fft.ifft(spectrum).mT.contiguous(), n=width)


def fast_size(side: int, multiple: int) -> int:
    """The next size with only small prime factors (SciPy's finder costs 0.2 s to import)."""
    count = 2 * math.ceil(side / multiple / 2)
    while (2 * 3 * 5 * 7) ** 16 % count:
        count += 1
    return multiple * count


def _keep_freed_memory() -> None:
    """Freeing one large block makes glibc reuse blocks up to its size, instead of asking the
    system for fresh pages in every transform, which takes longer than the transform itself."""
    torch.empty(31 * 2**20, dtype=torch.uint8)
