"""The periodic grid that the sample lives on. The sensor sees its top left corner."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from ...optics import squared_frequencies
from ..binned import binned_sums

_RINGS = 768
# Spectra are averaged over about this width in ln f, and over at least this many frequencies.
_SPECTRAL_WIDTH = 0.2
_FEWEST_MODES = 20


class Grid:
    """Whatever depends on |f| alone is kept as a table over thin rings, and `spread` on demand."""

    def __init__(
        self, shape: tuple[int, int], sensor: tuple[int, int], pixel_um: float, device: torch.device
    ) -> None:
        self.shape = shape
        self.sensor = sensor
        self.pixel_um = pixel_um
        self.device = device
        self.size = math.prod(shape)
        self.seen_share = math.prod(sensor) / self.size
        self.fy, self.fx = (torch.fft.fftfreq(n, pixel_um, device=device) for n in shape)
        self.f2 = squared_frequencies(shape, pixel_um, device=device)

        corner = math.sqrt(0.5) / pixel_um
        self.ring = ((self.f2.sqrt() / corner).sqrt() * (_RINGS - 1)).round().int()
        self._half_ring = self.ring[:, : shape[1] // 2 + 1].contiguous()
        self.frequency = corner * torch.linspace(0, 1, _RINGS, device=device) ** 2
        self.modes = self.ring_sum(torch.ones_like(self.f2))
        self.modes[0] = 0
        along_y, along_x = (4 * torch.sin(math.pi * pixel_um * f) ** 2 for f in (self.fy, self.fx))
        self.gradient_gain = along_y[:, None] + along_x
        self._neighbours = self._ring_neighbours()
        self.ring_gradient_gain = self.ring_sum(self.gradient_gain) / self.modes.clamp(min=1)

    def seen(self, image: Tensor) -> Tensor:
        return image[..., : self.sensor[0], : self.sensor[1]]

    def padded(self, seen: Tensor, value: float = 0.0) -> Tensor:
        margins = (0, self.shape[1] - self.sensor[1], 0, self.shape[0] - self.sensor[0])
        return pad(seen, margins, value=value)

    def spread(self, table: Tensor, *, half: bool = False) -> Tensor:
        """A table over rings, laid out like `fft2` or, with `half`, like `rfft2`."""
        if table.ndim > 1:
            return torch.stack([self.spread(row, half=half) for row in table])
        ring = self._half_ring if half else self.ring
        return table.index_select(0, ring.flatten()).view(ring.shape)

    def ring_sum(self, values: Tensor) -> Tensor:
        return binned_sums(self.ring, values, _RINGS)

    def half_ring_sum(self, values: Tensor) -> Tensor:
        """`ring_sum` from the layout of `rfft2`, where all columns but the first stand for two."""
        sums = binned_sums(self._half_ring, values, _RINGS)
        return 2 * sums - binned_sums(self._half_ring[:, 0], values[:, 0], _RINGS)

    def ring_mean(self, sums: Tensor, rings: Tensor | None = None) -> Tensor:
        """Per frequency, from sums over rings, averaged over neighbouring rings."""
        return sums @ (self._neighbours if rings is None else self._neighbours[:, rings])

    def mean(self, table: Tensor) -> Tensor:
        """A table's mean over all frequencies."""
        return table @ self.modes / self.size

    def _ring_neighbours(self) -> Tensor:
        lowest = math.sqrt(_FEWEST_MODES / self.size) / self.pixel_um
        position = (self.frequency + lowest).log() / _SPECTRAL_WIDTH
        closeness = (-0.5 * (position[:, None] - position) ** 2).clamp(min=-40).exp()
        closeness[0] = 0
        return closeness / (self.modes @ closeness)


def hartley(image: Tensor) -> Tensor:
    """The orthonormal Hartley transform: a real Fourier transform that is its own inverse."""
    half = torch.fft.rfft2(image, norm="ortho")
    mirrored = (half.real + half.imag)[..., 1 : (image.shape[-1] + 1) // 2]
    whole, middle = image.new_empty(image.shape), half.shape[-1]
    torch.sub(half.real, half.imag, out=whole[..., :middle])
    whole[..., :1, middle:] = mirrored[..., :1, :].flip(-1)
    whole[..., 1:, middle:] = mirrored[..., 1:, :].flip(-2, -1)
    return whole


def resampled(image: Tensor, shape: tuple[int, int]) -> Tensor:
    """A periodic image on a finer or coarser grid. Its first pixel stays where it is."""
    if image.shape[-2:] == shape:
        return image
    spectrum = torch.fft.rfft2(image, norm="forward")
    rows, columns = (
        (min(old, new) + 1) // 2 for old, new in zip(image.shape[-2:], shape, strict=True)
    )
    kept = spectrum.new_zeros((*image.shape[:-2], shape[0], shape[1] // 2 + 1))
    kept[..., :rows, :columns] = spectrum[..., :rows, :columns]
    kept[..., 1 - rows :, :columns] = spectrum[..., 1 - rows :, :columns]
    return torch.fft.irfft2(kept, s=shape, norm="forward")


def continued(seen: Tensor, shape: tuple[int, int]) -> Tensor:
    """Fill the margin by fading from one edge to the opposite one, so the image is periodic."""
    for axis, side in zip((-2, -1), shape, strict=True):
        margin = side - seen.shape[axis]
        fade = torch.linspace(0, math.pi / 2, margin + 2, device=seen.device)[1:-1].sin() ** 2
        first, last = seen.narrow(axis, 0, 1), seen.narrow(axis, -1, 1)
        bridge = torch.lerp(last, first, fade[:, None] if axis == -2 else fade)
        seen = torch.cat([seen, bridge], dim=axis)
    return seen


def smoothed(images: Tensor, passes: int) -> Tensor:
    """A binomial blur of variance `passes` / 2 pixels², periodic at the edges."""
    for _ in range(passes):
        for axis in (-2, -1):
            images = images.roll(1, axis).add_(images.roll(-1, axis)).add_(images, alpha=2)
    return images / 16**passes


def block_mean(image: Tensor, side: int) -> Tensor:
    """The mean over about `side` pixels each way, interpolated back to every pixel."""
    blocks = avg_pool2d(image[None, None], side, ceil_mode=True)
    return interpolate(blocks, image.shape, mode="bilinear")[0, 0]
