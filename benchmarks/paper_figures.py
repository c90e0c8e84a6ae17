"""Redraws Figs. 5 to 9 of the GP-TIE paper (Jingshan et al., Opt. Express 22, 10661, 2014).

Figs. 5, 6 and 8 are simulated. Figs. 7 and 9 need `cheek-cells` in PHASESCOPE_TEST_DATA.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy import ndimage
from timing import table

from phasescope.optics import Optics, Progress, defocus_rate
from phasescope.reconstruction import phase_mse, reconstruct, remove_plane
from phasescope.reconstruction.baselines import higher_order
from phasescope.reconstruction.gp_tie.regression import focus_weights
from phasescope.reconstruction.measurement import Measurement

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import real_stacks, waves

PAPER_OPTICS = Optics(0.6328, 2.0, 0.5)
SPACINGS = {
    "even": np.arange(-20.0, 21, 5),
    "exponential": np.array([-320.0, -80, -20, -5, 0, 5, 20, 80, 320]),
}
# Spacing, method or polynomial order, and the MSE in the paper's Fig. 6.
CONTESTANTS = [
    ("even", 5, 0.1194),
    ("even", "sgdf-tie", 0.0295),
    ("even", "gp-tie", 0.0279),
    ("exponential", 5, 0.0237),
    ("exponential", 8, None),
    ("exponential", "gp-tie", 0.0065),
    ("exponential", "refined", None),
]
FIG_6_VARIANCE = 0.006


def phase_by(method, stack, z_um, optics, periodic=False):
    if isinstance(method, int):
        measurement = Measurement(stack, z_um, optics, periodic=periodic)
        return higher_order.solve(measurement, Progress(), order=method).phase
    return reconstruct(stack, z_um, optics, method=method, periodic=periodic).phase


def label(method):
    return f"higher-order, m = {method}" if isinstance(method, int) else method


def gallery(images, columns, limits):
    rows = -(-len(images) // columns)
    figure = Figure(figsize=(3.4 * columns, 3.3 * rows), layout="constrained")
    for place, (title, image) in enumerate(images.items(), start=1):
        axes = figure.add_subplot(rows, columns, place, title=title, xticks=[], yticks=[])
        shown = axes.imshow(image, cmap="gray", vmin=limits[0], vmax=limits[1])
    figure.colorbar(shown, ax=figure.axes, label="rad", shrink=0.6)
    return figure


def figures_5_and_6(trials):
    rng = np.random.default_rng(0)
    truth = waves.blobs((100, 100), rng, 8, 14)
    variances = [0.0005, 0.002, FIG_6_VARIANCE, 0.012, 0.02]
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(
        xlabel="Noise variance", ylabel="MSE, rad²", xscale="log", yscale="log"
    )
    examples, rows = {"truth": remove_plane(truth)}, []
    for spacing, method, papers in CONTESTANTS:
        z_um, name = SPACINGS[spacing], f"{spacing}, {label(method)}"
        clean, errors = waves.render(truth, z_um, PAPER_OPTICS), {}
        for variance in variances:
            count = max(1, trials // 10) if method == "refined" else trials
            stacks = clean + rng.normal(0, np.sqrt(variance), (count, *clean.shape))
            phases = [phase_by(method, stack, z_um, PAPER_OPTICS, True) for stack in stacks]
            errors[variance] = np.mean([phase_mse(phase, truth) for phase in phases])
            if variance == FIG_6_VARIANCE:
                examples[name] = remove_plane(phases[0])
        axes.plot(
            variances, list(errors.values()), "o-" if spacing != "even" else "s--", label=name
        )
        rows.append((spacing, label(method), f"{errors[FIG_6_VARIANCE]:.2g}", papers or ""))
    figure.legend(loc="outside right upper")
    table(["Spacing", "Method", "MSE at variance 0.006, rad²", "The paper's"], rows)
    return figure, gallery(examples, 4, (-0.6, 1))


def figure_7(stack, z_um, optics):
    """Three frequencies of the spectrum along z, and GP regression through them."""
    frames = stack / stack.mean(axis=(1, 2), keepdims=True)
    figure = Figure(figsize=(7, 7), layout="constrained")
    along = np.linspace(z_um.min(), z_um.max(), 129)
    for axes, index in zip(figure.subplots(3, sharex=True), (6, 12, 18), strict=True):
        values = np.array([np.fft.rfft2(frame)[index, index].real for frame in frames])
        f2 = sum((index / (side * optics.pixel_um)) ** 2 for side in stack.shape[1:])
        rate = defocus_rate(torch.tensor([f2], dtype=torch.float64), optics)
        fitted = [focus_weights(torch.tensor(z_um - z), rate)[0][0].numpy() @ values for z in along]
        axes.plot(along, fitted, label="GP regression")
        axes.plot(z_um, values, "o", label="measured")
        axes.set(title=f"u = v = {index}", ylabel="Real part")
        axes.set_ylim(values.min() - np.ptp(values) / 2, values.max() + np.ptp(values) / 2)
    axes.set_xlabel("z, µm")
    axes.legend()
    return figure


def figure_8():
    optics, rng = Optics(0.65, 0.31, 0.5), np.random.default_rng(0)
    cells, z_um = waves.blobs((384, 384), rng, 10, 40), np.arange(-256.0, 257, 4)
    truth = ndimage.gaussian_filter(cells * waves.texture(cells.shape, rng, slope=0.8) * 1.6, 1.5)
    stack = rng.poisson(50 * waves.render(truth, z_um, optics))
    subsets = {
        "129 even": abs(z_um) >= 0,
        "15 even, ±28 µm": abs(z_um) <= 28,
        "15 even, ±252 µm": z_um % 36 == 0,
        "15 exponential": np.isin(abs(z_um), [0, 4, 8, 16, 32, 64, 128, 256]),
        "9 exponential": np.isin(abs(z_um), [0, 4, 16, 64, 256]),
    }
    phases = {
        name: phase_by("gp-tie", stack[kept], z_um[kept], optics, periodic=True)
        for name, kept in subsets.items()
    }
    rows = [(name, f"{phase_mse(phase, truth):.2g}") for name, phase in phases.items()]
    table(["Planes", "GP-TIE's MSE, rad²"], rows)
    return gallery({"truth": truth} | phases, 3, (-0.3, 1.3))


def figure_9(stack, z_um, optics):
    kept = np.isin(abs(z_um), [0, 4, 8, 16, 32])
    middle = stack[kept, 200:1000, 300:1100]
    methods = (2, 3, 4, "gp-tie", "refined")
    return gallery({label(m): phase_by(m, middle, z_um[kept], optics) for m in methods}, 3, (-1, 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/paper-figures"))
    parser.add_argument("--trials", type=int, default=50)
    options = parser.parse_args()
    figures = dict(zip((5, 6), figures_5_and_6(options.trials), strict=True)) | {8: figure_8()}
    if data := os.environ.get("PHASESCOPE_TEST_DATA"):
        cheek = real_stacks.cheek_cells(Path(data))
        figures |= {7: figure_7(*cheek), 9: figure_9(*cheek)}
    else:
        print("Figs. 7 and 9 need PHASESCOPE_TEST_DATA, the folder that holds cheek-cells.")
    options.output.mkdir(parents=True, exist_ok=True)
    for number, figure in figures.items():
        figure.savefig(options.output / f"fig{number}.png", dpi=110)
    print(f"Wrote Figs. {', '.join(map(str, sorted(figures)))} to {options.output}")
