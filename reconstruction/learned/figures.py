"""The pictures of an evaluation."""

from itertools import count
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...storage import atomic_output, refuse_existing, require_writable
from .evaluation import TRUTH, Evaluation
from .ls_dnn import HIGH_BAND
from .resolution import DISTANCES_PX, point_columns

_FILES = ("contact-sheet.png", "spectra.png", "two-points.png")


def figure_folder(chosen: Path | None, model_name: str, overwrite: bool = False) -> Path:
    """The chosen folder if its figures may be written, or else a new one named after the model."""
    if chosen is not None:
        for name in _FILES:
            refuse_existing(chosen / name, overwrite)
        require_writable(chosen / _FILES[0])
        return chosen
    names = (f"{model_name}-evaluation{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(Path(name) for name in names if overwrite or not Path(name).exists())


def save_figures(evaluation: Evaluation, folder: Path, overwrite: bool = False) -> list[Path]:
    origin = "simulated bench" if evaluation.simulated else "measured"
    for name, draw in zip(_FILES, (_contact_sheet, _spectra, _two_points), strict=True):
        figure = draw(evaluation)
        figure.suptitle(f"Photons a pixel: {evaluation.photons:g} ({origin})")
        with atomic_output(folder / name, overwrite) as draft:
            figure.savefig(draft, dpi=100)
    return [folder / name for name in _FILES]


def _contact_sheet(evaluation: Evaluation) -> Figure:
    rows, columns = len(evaluation.samples), len(evaluation.samples[TRUTH])
    figure = Figure(figsize=(2 * columns + 2, 2 * rows + 0.5), layout="compressed")
    grid = figure.subplots(rows, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
    for axes, (name, images) in zip(grid, evaluation.samples.items(), strict=True):
        axes.set_ylabel(f"{name} (own scale)" if name == HIGH_BAND else name)
        lowest, highest = (None, None) if name == HIGH_BAND else evaluation.phase_limits
        # One strip a row, since matplotlib spends its time on axes.
        gap = (0, 0), (0, 1 + images[0].shape[1] // 32)
        strip = np.hstack([np.pad(image.numpy(), gap, constant_values=np.nan) for image in images])
        axes.imshow(strip, cmap="gray", vmin=lowest, vmax=highest)
    figure.colorbar(grid[0].images[0], ax=grid, shrink=0.4, label="phase, rad")
    return figure


def _spectra(evaluation: Evaluation) -> Figure:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for name, spectrum in evaluation.spectra.items():
        axes.plot(*spectrum.diagonal(), label=name, color="black" if name == TRUTH else None)
    axes.set(xscale="log", yscale="log", xlabel="cycles a pixel, along the diagonal")
    axes.set_ylabel(f"mean power of {evaluation.images} images, each of unit variance")
    axes.legend()
    return figure


def _two_points(evaluation: Evaluation) -> Figure:
    *_, final = evaluation.two_points.values()
    distances = list(final.profiles)
    figure = Figure(figsize=(16, 3.8), layout="constrained")
    row = figure.subplots(1, len(distances), sharey=True, squeeze=False)[0]
    for axes, distance in zip(row, distances, strict=True):
        width = len(final.profiles[distance])
        for name, points in evaluation.two_points.items():
            profile = points.profiles[distance]
            peak = max(*profile, 1e-9)
            axes.plot([value / peak for value in profile], label=name)
        for columns in point_columns(width, distance):
            axes.axvspan(columns.start - 0.5, columns.stop - 0.5, color="0.9")
        axes.set(title=f"{distance} pixels apart", ylim=(-0.5, 1.05))
        axes.set_xlim(width // 2 - DISTANCES_PX[-1], width // 2 + DISTANCES_PX[-1])
    row[0].set_ylabel("phase over its peak")
    row[-1].legend(fontsize="small", loc="lower right")
    figure.supxlabel("column; the mean over noisy frames from the calibrated wave model")
    return figure
