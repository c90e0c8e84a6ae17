"""The sensitivity of a z-schedule, drawn as in the GP-TIE paper's Fig. 3."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from ..optics import InputError, Optics
from ..storage import atomic_output
from .schedule_sensitivity import sensitivity

_MOST_CURVES = 8


def plot_sensitivity(
    z_um: tuple[float, ...], optics: Optics, path: Path, overwrite: bool = False
) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The plot's name must end in .png, .svg or .pdf, unlike {path.name}.")
    curves = sensitivity(z_um, optics)
    frequency = curves.frequency_per_um
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    shown = list(curves.per_plane.items())
    for z, curve in shown[:: -(-len(shown) // _MOST_CURVES)]:
        # Past its first zero a curve swings too fast to read.
        first_lobe = optics.medium_wavelength_um * z * frequency**2 <= 1
        axes.plot(frequency, np.where(first_lobe, curve, np.nan), label=f"|z| = {z:g} µm")
    axes.fill_between(frequency, curves.best, color="0.88", label="best of all planes", zorder=0)
    axes.set(
        xscale="log",
        xlim=(frequency[0], frequency[-1]),
        ylim=(0, 1.03),
        xlabel="Spatial frequency (cycles/µm)",
        ylabel="Sensitivity to phase, |sin χ|",
        title=f"{len(z_um)} planes at {optics.wavelength_um * 1000:g} nm, NA {optics.na:g}",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.legend(loc="upper left", fontsize="small")
    with atomic_output(path, overwrite) as draft:
        figure.savefig(draft, dpi=130)
