"""Pairs for training and scoring: measured ones read from the run as needed, and synthetic ones."""

import copy
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import InputError, uploaded
from ...optics.patterns import generate_pattern
from ...storage import StorageError
from ...storage.sweep import SweepRun
from .augment import vary
from .light import Light

FEWEST_PAIRS = 8
_FEWEST_FOR_VALIDATION = 16
# A frame's noise is fixed, and a network that meets it too often learns it by heart.
_PASSES_OVER_MEASURED = 4
_FEWEST_PATTERNS = 800
_GENERATOR_SEED = 2**40 + 5  # not one that a sweep's test patterns come from
_BATCHES_AHEAD = 8
_CACHE_BYTES = 2**28


def read_modulus(sweep: SweepRun, index: int, level: int, light: Light) -> torch.Tensor:
    return light.modulus(sweep.frame(index, level), sweep.pair(index, level).shift_px)


def read_pairs(
    sweep: SweepRun, indices: Sequence[int], level: int, light: Light
) -> tuple[torch.Tensor, torch.Tensor]:
    """Moduli and phases, with one raw frame in memory at a time."""
    moduli = torch.stack([read_modulus(sweep, index, level, light) for index in indices])
    return moduli, light.wave.phase(np.stack([sweep.pattern(index) for index in indices]))


def split_for_training(sweep: SweepRun, level: int) -> tuple[list[int], list[int]]:
    """The run's own split, but a short run lends training pairs to validation."""
    training, validation = (sweep.indices(level, split) for split in ("train", "validation"))
    total = len(training) + len(validation)
    if total < FEWEST_PAIRS:
        remedy = "Record a longer sweep" if sweep.complete else "Finish it with `sweep --resume`"
        raise InputError(
            f"{sweep.path} has too few pairs to train on: {total} at {sweep.photons[level]:g} "
            f"photons besides its test pairs, and the least is {FEWEST_PAIRS}. {remedy}."
        )
    lent = max(0, min(_FEWEST_FOR_VALIDATION, total // 4) - len(validation))
    return training[lent:], validation + training[:lent]


class Batches:
    """Each step's batch, read ahead by threads. It depends on the seed and the step alone."""

    def __init__(
        self,
        sweep: SweepRun,
        level: int,
        indices: list[int],
        light: Light,
        size: int,
        seed: Sequence[int],
        synthetic: bool,
    ) -> None:
        self._sweep, self._level, self._indices, self._light = sweep, level, indices, light
        self.size, self._seed, self._synthetic = size, seed, synthetic
        self.damaged: set[int] = set()
        self.waited_s = 0.0
        self._pattern = lru_cache(maxsize=2048)(self._read_pattern)
        cached = _CACHE_BYTES // (2 * light.on_sensor.numel())
        self._modulus = lru_cache(maxsize=cached)(self._read_modulus)
        self._noise = torch.Generator(light.on_sensor.device)
        # The readers work on the CPU, so that a GPU never stops for them.
        self._readers_light = copy.deepcopy(light).cpu()
        self._readers = ThreadPoolExecutor(4 if light.on_sensor.is_cuda else 1)
        self._ahead: dict[int, Future] = {}

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)

    def take(self, step: int, expected_steps: float) -> tuple[torch.Tensor, torch.Tensor]:
        """Moduli and phases."""
        for coming in range(step, step + _BATCHES_AHEAD):
            if coming not in self._ahead:
                share = self._measured_share(coming, expected_steps)
                self._ahead[coming] = self._readers.submit(self._read, coming, share)
        asked = time.perf_counter()
        measured, patterns, noise_seed = self._ahead.pop(step).result()
        self.waited_s += time.perf_counter() - asked
        wave, device = self._light.wave, self._noise.device
        greys = uploaded(patterns, device)
        moduli = [uploaded(torch.stack(measured), device).float()] if measured else []
        if len(measured) < self.size:
            intensity = wave.predict(greys[len(measured) :])
            moduli.append(self._light.simulate(intensity, self._noise.manual_seed(noise_seed)))
        return torch.cat(moduli), wave.phase(greys)

    def _measured_share(self, step: int, expected_steps: float) -> float:
        """It rises to the end, so that the real bench has the last word over its model."""
        if not self._synthetic:
            return 1.0
        mean_share = _PASSES_OVER_MEASURED * len(self._indices) / (expected_steps * self.size)
        return min(0.5, 2 * mean_share * step / expected_steps)

    def _read(
        self, step: int, measured_share: float
    ) -> tuple[list[torch.Tensor], torch.Tensor, int]:
        """The measured moduli; their patterns, then those to simulate; a seed for the noise."""
        rng, count = np.random.default_rng([*self._seed, step]), len(self._indices)
        moduli, shown, varied = [], [], []
        while len(shown) + len(varied) < self.size:
            is_measured = rng.random() < measured_share
            choice = int(rng.integers(count if is_measured else max(count, _FEWEST_PATTERNS)))
            try:
                pattern = self._pattern(choice)
                if is_measured:
                    moduli.append(self._modulus(choice))
                    shown.append(pattern)
                else:
                    varied.append(vary(pattern, rng))
            except StorageError:
                self.damaged.add(self._indices[choice])
                if len(self.damaged) > count / 10:
                    raise
        return moduli, torch.from_numpy(np.stack(shown + varied)), int(rng.integers(2**62))

    def _read_modulus(self, choice: int) -> torch.Tensor:
        index = self._indices[choice]
        return read_modulus(self._sweep, index, self._level, self._readers_light).half()

    def _read_pattern(self, choice: int) -> NDArray[np.uint8]:
        """The run's training patterns, and after them generated ones if they are few."""
        if choice < len(self._indices):
            return self._sweep.pattern(self._indices[choice])
        return generate_pattern(_GENERATOR_SEED, choice, self._sweep.pattern_shape)
