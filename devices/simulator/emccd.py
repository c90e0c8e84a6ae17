"""From light to counts, as in an EMCCD."""

import math

import numpy as np
import torch
from numpy.typing import NDArray

from ..config.sections import CameraSection

Image = NDArray[np.float32]

ROOM_C = 20.0
COOLING_TIME_CONSTANT_S = 2.0
# Above this many electrons, a Gaussian is as good as the Poisson and gamma draws, and much quicker.
_BRIGHT_ELECTRONS = 100


class Emccd:
    """Shot, multiplication and read noise, clock-induced charge, cosmic rays and saturation."""

    COSMIC_RAYS_PER_MEGAPIXEL_FRAME = 0.03

    def __init__(self, config: CameraSection, rng: np.random.Generator) -> None:
        self.offset_counts = rng.uniform(400, 600)
        self.read_noise_counts = rng.uniform(9, 13)
        self.clock_induced_electrons = rng.uniform(0.002, 0.006)
        self.saturation_counts = config.saturation_counts or 65535
        self.binning = 1
        height, width = config.sensor_shape
        self.roi: tuple[int, int, int, int] = (0, 0, width, height)
        self._counts_per_electron = rng.uniform(0.22, 0.28)
        self._gain_exponent = rng.uniform(0.96, 1.02)
        self._rated_c = config.temperature_c if config.temperature_c is not None else ROOM_C
        self.set_point_c = self._cooling_from_c = ROOM_C
        self._cooling_since_s = 0.0
        self._rng = rng
        self._generator = torch.Generator().manual_seed(int(rng.integers(2**62)))

    def cool_to(self, set_point_c: float, time_s: float) -> None:
        self._cooling_from_c = self.temperature_c(time_s)
        self.set_point_c, self._cooling_since_s = set_point_c, time_s

    def temperature_c(self, time_s: float) -> float:
        left = math.exp((self._cooling_since_s - time_s) / COOLING_TIME_CONSTANT_S)
        return self.set_point_c + left * (self._cooling_from_c - self.set_point_c)

    def counts_per_electron(self, gain_setting: float, temperature_c: float | None = None) -> float:
        """The setting is not quite the true gain, and a warm register multiplies less."""
        warmer_c = 0.0 if temperature_c is None else temperature_c - self._rated_c
        exponent = self._gain_exponent * math.exp(-0.002 * warmer_c)
        return self._counts_per_electron * max(gain_setting, 1) ** exponent

    def read_out(self, sensor: Image) -> Image:
        """The present region, with its pixels summed into bins."""
        x, y, width, height = (side * self.binning for side in self.roi)
        region = sensor[y : y + height, x : x + width]
        step = self.binning
        if step == 1:
            return region
        rows = sum((region[offset::step] for offset in range(1, step)), region[::step])
        return sum((rows[:, offset::step] for offset in range(1, step)), rows[:, ::step])

    def counts(self, electrons: Image, gain_setting: float, time_s: float) -> NDArray[np.uint16]:
        """`electrons` is the mean in each pixel, and is overwritten."""
        scale = self.counts_per_electron(gain_setting, self.temperature_c(time_s))
        multiplied = gain_setting > 1
        electrons += np.float32(self.clock_induced_electrons)
        variance = self._add_shot_noise(electrons, multiplied)
        self._add_cosmic_rays(electrons)
        spread = np.sqrt(variance * np.float32(scale**2) + np.float32(self.read_noise_counts**2))
        counts = torch.randn(electrons.shape, generator=self._generator).numpy()
        counts *= spread
        counts += electrons * np.float32(scale)
        counts += np.float32(self.offset_counts + 0.5)
        return counts.clip(0, self.saturation_counts, out=counts).astype(np.uint16)

    def _add_shot_noise(self, electrons: Image, multiplied: bool) -> Image | np.float32:
        """Draws it for dim pixels. For bright ones, returns the variance that is still to add."""
        if electrons.max() < _BRIGHT_ELECTRONS:
            electrons[:] = self._draw_charge(electrons, multiplied)
            return np.float32(0)
        variance = electrons * np.float32(2 if multiplied else 1)
        if electrons.min() < _BRIGHT_ELECTRONS:
            dim = electrons < _BRIGHT_ELECTRONS
            electrons[dim] = self._draw_charge(electrons[dim], multiplied)
            variance[dim] = 0
        return variance

    def _draw_charge(self, mean: Image, multiplied: bool) -> Image:
        charge = self._rng.poisson(mean.clip(0)).astype(np.float32)
        # The register turns each electron into an exponentially distributed packet.
        return self._rng.standard_gamma(charge, dtype=np.float32) if multiplied else charge

    def _add_cosmic_rays(self, electrons: Image) -> None:
        rate = self.COSMIC_RAYS_PER_MEGAPIXEL_FRAME * electrons.size * self.binning**2 / 1e6
        for _ in range(self._rng.poisson(rate)):
            y, x = self._rng.integers(electrons.shape)
            height, width = self._rng.integers(1, 4, 2)
            electrons[y : y + height, x : x + width] += self._rng.uniform(100, 1500)
