"""Pairs for training and scoring: measured ones read from the run as needed, and synthetic ones."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...optics import InputError
from ...optics.patterns import generate_pattern
from ...storage import StorageError
from ...storage.sweep import SweepRun
from .augment import vary
from .light import Light

FEWEST_PAIRS = 8
_FEWEST_FOR_VALIDATION = 16
# A frame's noise is fixed, and a network that meets it too often learns it by heart.
_PASSES_OVER_MEASURED = 8
_FEWEST_PATTERNS = 800
_GENERATOR_SEED = 2**40 + 5  # not one that a sweep's test patterns come from
_BATCHES_AHEAD = 6


@dataclass(frozen=True)
class MeasuredPair:
    frame: NDArray[Any]
    pattern: NDArray[np.uint8]
    shift_px: tuple[float, float]

    @classmethod
    def read(cls, sweep: SweepRun, index: int, level: int) -> "MeasuredPair":
        drift = sweep.pair(index, level).shift_px
        return cls(sweep.frame(index, level), sweep.pattern(index), drift)

    def prepared(self, light: Light) -> tuple[torch.Tensor, torch.Tensor]:
        """The frame's modulus, and the phase that was displayed."""
        modulus = light.modulus(light.photons(self.frame), self.shift_px)
        return modulus, light.wave.phase(self.pattern)


def read_pairs(
    sweep: SweepRun, indices: Sequence[int], level: int, light: Light
) -> tuple[torch.Tensor, torch.Tensor]:
    """Moduli and phases, with one raw frame in memory at a time."""
    prepared = [MeasuredPair.read(sweep, index, level).prepared(light) for index in indices]
    moduli, phases = zip(*prepared, strict=True)
    return torch.stack(moduli), torch.stack(phases)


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
        self._noise = torch.Generator(light.on_sensor.device)
        self._readers = ThreadPoolExecutor(3 if light.on_sensor.is_cuda else 1)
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
        light = self._light
        prepared = [[part[None] for part in pair.prepared(light)] for pair in measured]
        if patterns:
            greys = torch.from_numpy(np.stack(patterns)).to(self._noise.device)
            noisy = light.simulate(light.wave.predict(greys), self._noise.manual_seed(noise_seed))
            prepared.append([noisy, light.wave.phase(greys)])
        moduli, phases = zip(*prepared, strict=True)
        return torch.cat(moduli), torch.cat(phases)

    def _measured_share(self, step: int, expected_steps: float) -> float:
        """It rises to the end, so that the real bench has the last word over its model."""
        if not self._synthetic:
            return 1.0
        mean_share = _PASSES_OVER_MEASURED * len(self._indices) / (expected_steps * self.size)
        return min(0.5, 2 * mean_share * step / expected_steps)

    def _read(
        self, step: int, measured_share: float
    ) -> tuple[list[MeasuredPair], list[NDArray[np.uint8]], int]:
        rng = np.random.default_rng([*self._seed, step])
        measured, patterns = [], []
        while len(measured) + len(patterns) < self.size:
            is_measured = rng.random() < measured_share
            choices = (
                len(self._indices) if is_measured else max(len(self._indices), _FEWEST_PATTERNS)
            )
            choice = int(rng.integers(choices))
            try:
                if is_measured:
                    measured.append(
                        MeasuredPair.read(self._sweep, self._indices[choice], self._level)
                    )
                else:
                    patterns.append(vary(self._pattern(choice), rng))
            except StorageError:
                self.damaged.add(self._indices[choice])
                if len(self.damaged) > len(self._indices) / 10:
                    raise
        return measured, patterns, int(rng.integers(2**62))

    def _read_pattern(self, choice: int) -> NDArray[np.uint8]:
        """The run's training patterns, and after them generated ones if they are few."""
        if choice < len(self._indices):
            return self._sweep.pattern(self._indices[choice])
        return generate_pattern(_GENERATOR_SEED, choice, self._sweep.pattern_shape)
