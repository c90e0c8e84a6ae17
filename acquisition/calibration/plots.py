"""The picture that goes with each measurement."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Series:
    """`style` is a matplotlib format, such as "o" for data and "-" for a fit."""

    label: str
    x: ArrayLike
    y: ArrayLike
    style: str = "o"


@dataclass(frozen=True)
class Chart:
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_y: bool = False


@dataclass(frozen=True)
class Picture:
    title: str
    image: ArrayLike
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plot:
    """`name` becomes the file's name."""

    name: str
    title: str
    panels: Sequence[Chart | Picture]

    def save(self, folder: Path, simulated: bool) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(4.6 * len(self.panels), 4))
        # Fixed margins, since matplotlib's layout engines draw each figure twice.
        margin = 0.17 / len(self.panels)
        figure.subplots_adjust(margin, 0.13, 1 - margin / 2, 0.87, wspace=0.3)
        figure.suptitle(self.title + (" (simulated)" if simulated else ""))
        row = figure.subplots(1, len(self.panels), squeeze=False)[0]
        for axes, panel in zip(row, self.panels, strict=True):
            if isinstance(panel, Picture):
                shown = axes.imshow(np.asarray(panel.image), cmap="gray", clim=panel.limits)
                axes.set_title(panel.title, fontsize="medium")
                figure.colorbar(shown, shrink=0.8)
                continue
            for series in panel.series:
                axes.plot(series.x, series.y, series.style, label=series.label, markersize=4)
            scale = "log" if panel.log_y else "linear"
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label, yscale=scale)
            axes.legend()
        figure.savefig(folder / f"{self.name}.png")
