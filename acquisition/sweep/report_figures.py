"""The report's pictures, as data URLs, so that it is one file."""

import base64
import io
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .history import History

MAX_POINTS = 300
THUMBNAIL_PX = 192


def _data_url(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def thumbnail(image: NDArray, stretch: bool) -> str:
    """Frames are averaged down, which brings their fringes out of the photon noise."""
    picture = Image.fromarray(image.astype(np.float32))
    picture.thumbnail((THUMBNAIL_PX, THUMBNAIL_PX), Image.Resampling.BILINEAR, reducing_gap=None)
    values = np.asarray(picture)
    if stretch:
        values = np.interp(values, np.percentile(values, [0.5, 99.7]), [0, 255])
    Image.fromarray(values.round().astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    return _data_url(png)


def night_plot(history: History, photons: tuple[float, ...]) -> str:
    """Flux, drift, contrast and temperature against time."""
    from matplotlib.figure import Figure  # slow to load, and the window imports this module

    figure = Figure((10, 6), layout="constrained")
    flux, drift, contrast, temperature = figure.subplots(2, 2, sharex=True).flat
    times = history.pairs["time"][history.present]
    start, span_s = times.min(), np.ptp(times)
    unit, unit_s = ("hours", 3600) if span_s > 7200 else ("minutes", 60)
    breaks = [(line["time"] - start) / unit_s for line in history.starts_and_stops]
    for level, wanted in enumerate(photons):
        pairs = np.sort(history.pairs[history.present[:, level], level], order="time")
        trend = partial(_trend, (pairs["time"] - start) / unit_s, breaks)
        trend(flux, 100 * pairs["photons"] / wanted, f"C{level}", f"{wanted:g} a pixel")
        trend(contrast, 100 * pairs["contrast"], f"C{level}", None)
        for axis, shade in (("y", "tab:green"), ("x", "tab:purple")):
            trend(drift, pairs[f"d{axis}_px"], shade, None if level else axis)
    read = sorted(history.temperatures)
    when, degrees = np.reshape(read, (-1, 2)).T
    _trend((when - start) / unit_s, breaks, temperature, degrees, "tab:gray", None)
    flux.set(title="Flux", ylabel="% of the photon level")
    drift.set(title="Drift from the calibrated place", ylabel="camera pixels")
    contrast.set(title="Fringe contrast", ylabel="% of the calibrated model's", xlabel=unit)
    temperature.set(title="Camera" if read else "No temperature given", ylabel="°C", xlabel=unit)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.ticklabel_format(useOffset=False)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return _data_url(png)


def _trend(
    when: NDArray, breaks: list[float], axes: Any, values: NDArray, colour: str, label: str | None
) -> None:
    """The median of each stretch of pairs as a line, and their whole range as a band.

    Nothing is drawn across `breaks`, at which the sweep stopped or started.
    """
    for spell in np.split(np.stack([when, values]), np.searchsorted(when, sorted(breaks)), axis=1):
        if not (count := spell.shape[1]):
            continue
        stretches = np.array_split(spell, min(count, 1 + MAX_POINTS * count // len(when)), axis=1)
        middle, median = np.transpose([np.median(stretch, axis=1) for stretch in stretches])
        lowest, highest = np.transpose([(part[1].min(), part[1].max()) for part in stretches])
        axes.fill_between(middle, lowest, highest, color=colour, alpha=0.2, linewidth=0)
        axes.plot(middle, median, ".-", color=colour, label=label, linewidth=1, markersize=2)
        label = None
