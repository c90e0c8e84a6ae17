"""Checking every image of a run against its journal."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...optics import PhasescopeError, Progress
from ..sweep import PATTERNS, lacking_groups
from .contents import FRAME
from .reader import Run, image_name

MAX_LISTED = 20


@dataclass(frozen=True)
class Verification:
    """`frames` counts those that are whole; darks, references and other groups are not counted."""

    frames: int
    expected: int
    ok: bool
    problems: tuple[str, ...]
    damaged: tuple[tuple[int, int, int], ...]
    damaged_images: tuple[tuple[str, int], ...]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def verify_run(path: str | Path, progress: Progress | None = None) -> Verification:
    run, progress = Run(path), progress or Progress()
    slots = [(int(t), int(c), int(z)) for t, c, z in np.argwhere(run.present)]
    images = [(group, index) for group in run.groups for index in run.indices(group)]
    checks: list[Any] = [(run.frame, slot) for slot in slots] + [
        (run.image, place) for place in images
    ]
    faults: dict[Any, str] = {}
    for done, (read, place) in enumerate(checks):
        progress.update(done / len(checks), "Checking frames")
        try:
            read(*place)
        except PhasescopeError as error:
            faults[place] = str(error)
    reasons = list(dict.fromkeys(faults.values()))
    problems = _gaps(run) + reasons[:MAX_LISTED]
    if len(reasons) > MAX_LISTED:
        problems.append(f"{len(reasons) - MAX_LISTED:,} more images are damaged.")
    if run.header.kind == "sweep":
        problems += _lacking_beside_frames(run)
    damaged = tuple(slot for slot in slots if slot in faults)
    damaged_images = tuple(place for place in images if place in faults)
    whole = len(slots) - len(damaged)
    return Verification(whole, run.expected, not problems, tuple(problems), damaged, damaged_images)


def _lacking_beside_frames(run: Run) -> list[str]:
    """A frame is of no use without its pattern, and its level's darks and references."""
    taken = run.present[..., 0]
    problems = [
        f"The frames of {name} have no {group}."
        for level, name in enumerate(run.header.channels)
        if taken[:, level].any()
        for group in lacking_groups(run, level)
    ]
    if len(alone := np.setdiff1d(np.flatnonzero(taken.any(axis=1)), run.indices(PATTERNS))):
        problems.append(f"{len(alone):,} pair(s) have no pattern; the first is t={alone[0]}.")
    return problems


def _gaps(run: Run) -> list[str]:
    problems = []
    if not run.complete:
        first = image_name(FRAME, tuple(np.argwhere(~run.present)[0].tolist()))
        problems.append(
            f"{run.expected - run.frame_count:,} of {run.expected:,} frames are not in the "
            f"journal; the first is {first}."
        )
    if lines := run.contents.damaged_lines:
        problems.append(
            f"The journal has {len(lines):,} damaged line(s), the first at byte {min(lines):,}."
        )
    if run.frames.shape != run.store(FRAME).shape:
        problems.append("The shape in 0/zarr.json is not the run's, so other programs misread it.")
    return problems
