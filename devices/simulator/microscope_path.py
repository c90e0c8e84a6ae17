"""The light path of a bright-field microscope, with a sample larger than the sensor."""

import math
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import next_fast_len

from ...optics import InputError, Optics, phantoms
from ...optics.propagation import defocus_rate, squared_frequencies
from ..config.schema import BenchConfig
from .light import OpticalState

Image = NDArray[np.float32]

# In the built-in bench's 10 ms, this leaves room for binning by 2.
ELECTRONS_PER_S = 3e6
LAMP_W = 2e-4
FLICKER = 0.01
VIGNETTING = 0.06
_CACHED_BYTES = 100e6
_Z_GRAIN_UM = 0.01


class MicroscopePath:
    """`focus_um` is the stage position at which the sample is sharp: the microscope's own knob."""

    def __init__(self, config: BenchConfig, rng: np.random.Generator) -> None:
        assert config.camera is not None
        self._config = config
        self._shape = config.camera.sensor_shape
        self.sample = config.simulator.sample
        self.focus_um = config.simulator.focus_um
        self._sample_seed = int(rng.integers(2**31))
        self._flicker_hz = np.array([1.3, 7.1, 23.0, 100.0]) * rng.uniform(0.9, 1.1, 4)
        self._flicker_rad = rng.uniform(0, 2 * math.pi, 4)
        self.flat = _vignetting(self._shape, rng) * _dust(self._shape, rng)
        self._scene = lru_cache(maxsize=2)(self._make_scene)
        planes = max(2, int(_CACHED_BYTES / self.flat.nbytes))
        self._plane = lru_cache(maxsize=planes)(self._make_plane)

    def set_sample(self, sample: str) -> None:
        if sample not in ("cells", "empty", "absorbing"):
            raise InputError(f"The simulated sample is cells, empty or absorbing, not {sample!r}.")
        self.sample = sample

    def true_phase(self, objective: str | None = None) -> Image:
        scene = self._scene(self.sample, objective or self._config.first_objective)
        return scene.phantom.phase[scene.seen]

    def true_absorption(self, objective: str | None = None) -> Image:
        scene = self._scene(self.sample, objective or self._config.first_objective)
        return scene.phantom.absorption[scene.seen]

    def flux(self, state: OpticalState) -> Image:
        defocus_um = (state.z_um - self.focus_um) * self._config.defocus_per_stage_um(
            state.objective
        )
        plane = self._plane(self.sample, state.objective, round(defocus_um / _Z_GRAIN_UM))
        return plane * np.float32(ELECTRONS_PER_S * self._lamp(state.time_s))

    def power_w(self, time_s: float) -> float:
        return LAMP_W * self._lamp(time_s)

    def _lamp(self, time_s: float) -> float:
        waves = np.sin(2 * math.pi * self._flicker_hz * time_s + self._flicker_rad)
        return 1 + FLICKER * math.sqrt(2 / len(waves)) * float(waves.sum())

    def _make_scene(self, sample: str, objective: str | None) -> _Scene:
        return _Scene(sample, self._shape, self._config.optics_for(objective, 1), self._sample_seed)

    def _make_plane(self, sample: str, objective: str | None, defocus_grains: int) -> Image:
        if sample == "empty":
            return self.flat
        plane = self._scene(sample, objective).intensity(defocus_grains * _Z_GRAIN_UM)
        plane *= self.flat
        return plane


class _Scene:
    """A sample, with a margin from which light diffracts onto the sensor."""

    def __init__(self, sample: str, sensor: tuple[int, int], optics: Optics, seed: int) -> None:
        height, width = (
            int(next_fast_len(side + max(side // 4, 128), real=True) or 0) for side in sensor
        )
        top, left = (height - sensor[0]) // 2, (width - sensor[1]) // 2
        self.seen = (slice(top, top + sensor[0]), slice(left, left + sensor[1]))
        self.phantom = _phantom(sample, (height, width), optics.pixel_um, seed)
        self._condenser = (optics.na_illumination or 0.0) / optics.immersion_index
        f2 = squared_frequencies((height, width), optics.pixel_um)
        self._rate = defocus_rate(f2, optics)
        self._half_frequencies = f2[:, : width // 2 + 1].sqrt()
        field = torch.from_numpy(self.phantom.field())
        self._spectrum = torch.fft.fft2(field) * (f2 <= optics.cutoff_per_um**2)

    def intensity(self, defocus_um: float) -> Image:
        chi = defocus_um * self._rate
        field = torch.fft.ifft2(self._spectrum * torch.complex(chi.cos(), -chi.sin()))
        intensity = field.real.square() + field.imag.square()
        # An extended source blurs a plane by a disc of radius |z|·NA.
        if (radius_um := abs(defocus_um) * self._condenser) > 0:
            x = (2 * math.pi * radius_um * self._half_frequencies).clamp(min=1e-6)
            blurred = torch.fft.rfft2(intensity) * (2 * torch.special.bessel_j1(x) / x)
            intensity = torch.fft.irfft2(blurred, intensity.shape)
        return intensity[self.seen].clamp(min=0).numpy()


def _phantom(sample: str, shape: tuple[int, int], pixel_um: float, seed: int) -> phantoms.Phantom:
    if sample == "empty":
        return phantoms.empty(shape)
    if sample == "absorbing":
        return phantoms.stained_tissue(shape, pixel_um, seed, peak_rad=0.15)
    return phantoms.cells(shape, pixel_um, seed)


def _vignetting(shape: tuple[int, int], rng: np.random.Generator) -> Image:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) + rng.uniform(-0.2, 0.2) for side in shape)
    return (1 - VIGNETTING * (y[:, None] ** 2 + x**2) / 2).astype(np.float32)


def _dust(shape: tuple[int, int], rng: np.random.Generator) -> Image:
    """Specks on the sensor's window, which stay where they are as the focus changes."""
    transmission = np.ones(shape, np.float32)
    for _ in range(max(2, shape[0] * shape[1] // 40_000)):
        radius_px, depth = rng.uniform(1.5, 4), rng.uniform(0.03, 0.1)
        y, x = (np.exp(-(((np.arange(n) - rng.uniform(0, n)) / radius_px) ** 2) / 2) for n in shape)
        rows = y > 1e-4
        transmission[rows] *= 1 - depth * np.outer(y[rows], x)
    return transmission
