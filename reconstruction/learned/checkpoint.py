"""Where a training stands, kept on disk so that it can carry on after a kill."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...optics import InputError
from .curves import CurvePoint
from .tensor_file import Tensors, read_tensors, write_tensors


@dataclass
class Standing:
    """`best_loss` is the lowest validation loss of the current lesson."""

    lesson: int = 0
    step: int = 0
    seconds: float = 0.0
    best_loss: float = math.inf
    curve: list[CurvePoint] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    """`job` holds what must be the same for a training to carry on from it."""

    path: Path
    job: dict[str, Any]

    def save(self, standing: Standing, tensors: Tensors) -> None:
        description = {"job": self.job, "standing": asdict(standing)}
        write_tensors(self.path, "checkpoint", description, tensors, overwrite=True)

    def load(self) -> tuple[Standing, Tensors]:
        try:
            description, tensors = read_tensors(self.path, "checkpoint")
        except InputError as error:
            error.add_note("To start the training afresh, add --overwrite.")
            raise
        changes = [
            f"{name} was {before}, and is now {now}"
            for name, now in self.job.items()
            if (before := description["job"].get(name)) != now
        ]
        if changes:
            raise InputError(
                f"{self.path} is from another training: {'; '.join(changes)}. Repeat its command "
                "to carry on, choose another output, or add --overwrite to start afresh."
            )
        standing = Standing(**description["standing"])
        standing.curve = [CurvePoint(**point) for point in description["standing"]["curve"]]
        return standing, tensors
