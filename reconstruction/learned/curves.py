"""The record of a training's progress, as a table and a plot."""

import csv
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from itertools import groupby
from pathlib import Path

from ...storage import atomic_output


@dataclass(frozen=True)
class CurvePoint:
    """One validation. `stage` is the part of the method that is being trained."""

    stage: str
    step: int
    seconds: float
    training_loss: float
    validation_loss: float
    validation_pcc: float


def save_table(points: Sequence[CurvePoint], path: Path) -> None:
    with (
        atomic_output(path, overwrite=True) as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        header = [field.name for field in fields(CurvePoint)]
        csv.writer(file).writerows([header, *(astuple(point) for point in points)])


def save_plot(points: Sequence[CurvePoint], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, correlations = figure.subplots(1, 2)
    for stage, group in groupby(points, lambda point: point.stage):
        _, _, seconds, training, validation, pcc = zip(*(astuple(p) for p in group), strict=True)
        minutes = [second / 60 for second in seconds]
        (line,) = losses.plot(minutes, validation, ".-", label=f"{stage}, validation")
        losses.plot(minutes, training, ":", color=line.get_color(), label=f"{stage}, training")
        correlations.plot(minutes, pcc, ".-", label=stage)
    losses.set(xlabel="minutes", ylabel="loss")
    correlations.set(xlabel="minutes", ylabel="validation PCC")
    losses.legend()
    with atomic_output(path, overwrite=True) as draft:
        figure.savefig(draft, dpi=100)
