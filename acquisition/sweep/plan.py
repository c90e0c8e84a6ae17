"""What a user asks of a sweep, and the record of it that the run keeps."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...optics import InputError, Progress
from .pattern_folder import PatternFolder, scan_folder

DEFAULT_COUNT = 10_000
MAX_COUNT = 2_000_000
MAX_LEVELS = 10
# Deng et al. 2020 hold out 450 and 50 of 10,000.
VALIDATION_SHARE, TEST_SHARE = 0.045, 0.005


@dataclass(frozen=True)
class SweepPlan:
    """What is left out takes its default, or on resuming whatever the run began with.

    `patterns` is a folder of images, by default all used; without it `count` patterns (10,000) are
    generated. `photons` are the levels, in detected photons a pixel (1). `seed` (0) fixes the
    generated patterns and the split.
    """

    patterns: Path | None = None
    count: int | None = None
    photons: tuple[float, ...] | None = None
    seed: int | None = None
    sample: str = ""
    notes: str = ""

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_COUNT:
            raise InputError(f"The count must lie between 1 and {MAX_COUNT:,}, not {self.count}.")
        if self.seed is not None and self.seed < 0:
            raise InputError(f"The seed cannot be negative, as {self.seed} is.")
        if self.photons is not None:
            object.__setattr__(self, "photons", _checked_levels(self.photons))


def _checked_levels(photons: tuple[float, ...]) -> tuple[float, ...]:
    levels = tuple(map(float, photons))
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise InputError(f"Give from 1 to {MAX_LEVELS} photon levels, such as 1,10.")
    for level in levels:
        if not 0 < level < math.inf:
            raise InputError(
                f"A photon level must be a positive number, not {level:g}. Commas separate levels, "
                "so write a fraction as 0.5."
            )
        if levels.count(level) > 1:
            raise InputError(f"The photon level {level:g} is given twice. Give each once.")
    return levels


def record_plan(plan: SweepPlan, shape: tuple[int, int], progress: Progress) -> dict[str, Any]:
    """The plan with nothing left open, as JSON. `storage.SweepRun` reads it."""
    folder = None if plan.patterns is None else Path(plan.patterns).absolute()
    found = scan_folder(folder, shape, plan.count, progress) if folder else PatternFolder()
    count = len(found.files) or plan.count or DEFAULT_COUNT
    seed = plan.seed or 0
    return {
        "patterns": folder and str(folder),
        "count": count,
        "every_image": folder is not None and plan.count is None,
        "photons": list(plan.photons or (1.0,)),
        "seed": seed,
        "pattern_shape": list(shape),
        "files": found.files,
        "checksums": found.checksums,
        "skipped": found.skipped,
        "split": split_patterns(found.checksums or list(range(count)), seed),
    }


def split_patterns(identities: list[int], seed: int) -> dict[str, list[int]]:
    """The patterns held out of training. Copies of one picture stay together, or they would leak.

    From three pictures up, each split has at least one.
    """
    distinct = list(dict.fromkeys(identities))
    shuffled = np.random.default_rng(seed).permutation(distinct)
    test, validation = (
        max(int(len(distinct) * share + 0.5), 1) if len(distinct) >= 3 else 0
        for share in (TEST_SHARE, VALIDATION_SHARE)
    )
    return {
        name: np.flatnonzero(np.isin(identities, chosen)).tolist()
        for name, chosen in (
            ("test", shuffled[:test]),
            ("validation", shuffled[test:][:validation]),
        )
    }
