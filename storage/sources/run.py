"""Our own z-stack runs, with the z that the stage read back, their optics and their darks."""

import hashlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...optics import InputError
from ..runs.reader import Run
from .stack import Source, Stack


def open_run(path: Path, channel: int | None = None) -> Source:
    run = Run(path)
    header = run.header
    if header.kind != "stack":
        raise InputError(f"{path} is a sweep, not a z-stack. Name a trained model with --model.")
    whole = np.flatnonzero(run.present[:, 0].all(axis=1)).tolist()
    if not whole:
        raise InputError(
            f"{path} is unfinished: it holds {run.frame_count} of {run.expected} frames, and no "
            "whole stack. Wait for it, or take the stack again."
        )
    height, width = header.frame_shape
    darks = run.indices("darks")
    dark_stack = Stack(path, (len(darks), height, width), lambda i: run.image("darks", darks[i]))
    dark = dark_stack.mean() if darks else None
    optics = asdict(header.optics) if header.optics else {}
    optics = {name: value for name, value in optics.items() if value is not None}
    shape = (len(header.z_um), height, width)
    caveats = tuple(note for record in run.records("caveats") for note in record["notes"])
    known: dict[str, Any] = {"optics": optics, "dark": dark, "caveats": caveats}
    if "background" in run.groups:
        known["background"] = Stack(path, shape, partial(run.image, "background"))
    stacks = [
        Stack(path, shape, partial(run.frame, t, 0), run.z_um(t), timepoint=t, **known)
        for t in whole
    ]
    missing = f"{len(whole):,} of its {header.timepoints:,} time points are whole"
    return Source(
        path,
        [path],
        stacks,
        interval_s=header.interval_s,
        simulated=header.simulated,
        missing=None if run.complete else missing,
        known_digest=digest_run(run),
    )


def digest_run(run: Run) -> str:
    """Frames change only by being withdrawn, so this holds while a run grows, and reads none."""
    digest = hashlib.sha256(run.header.run_id.encode())
    for record in run.records():
        if record.get("of") == "frame" or (record["kind"], run.header.kind) == ("darks", "stack"):
            digest.update(repr(record).encode())
    return digest.hexdigest()
