"""GP-TIE's error on simulated scenes, rendered apart from the product's own optics."""

import sys
from pathlib import Path

import numpy as np
from timing import table

from phasescope.optics import Optics
from phasescope.reconstruction import GPTIE
from phasescope.reconstruction.metrics import phase_mse

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.waves import blobs, bump, middle, render, texture

OPTICS = Optics(0.65, 0.31, 0.5)
Z_UM = [-128, -32, -8, -2, 0, 2, 8, 32, 128]
SCENE, FIELD = (640, 640), (300, 364)


def photographed(phase, photons, rng, absorption=0.0):
    stack = middle(render(phase, Z_UM, OPTICS, absorption), FIELD)
    return rng.poisson(photons * stack * rng.normal(1, 0.02, (len(Z_UM), 1, 1)))


def heights(rng):
    solver = GPTIE(FIELD, Z_UM, OPTICS)
    for sigma in (10, 25, 45):
        phase = solver(photographed(bump(SCENE, sigma), 50_000, rng)).phase
        yield f"Bump of 1 rad, σ = {sigma} pixels in a field of 300×364", f"{phase.max():.3f} rad"
    for period in (8, 20, 64):
        grating = np.tile(0.05 * np.cos(2 * np.pi * np.arange(640) / period), (640, 1))
        phase = middle(solver(photographed(grating, 50_000, rng)).phase, (150, 192))
        slope = np.polyfit(middle(grating, (150, 192)).ravel(), phase.ravel(), 1)[0]
        yield f"Weak grating, period {period} pixels", f"{slope:.3f} of its height"


def papers_simulation(rng):
    optics, truth = Optics(0.6328, 2.0, 0.5), blobs((100, 100), rng, 8, 14)
    spacings = {"exponential": [-320, -80, -20, -5, 0, 5, 20, 80, 320], "even": range(-20, 21, 5)}
    for name, z_um in spacings.items():
        solver, stack = GPTIE(truth.shape, z_um, optics, periodic=True), render(truth, z_um, optics)
        trials = (solver(stack + rng.normal(0, 0.006**0.5, stack.shape)) for _ in range(50))
        error = np.mean([np.var(result.phase - truth) for result in trials])
        yield f"The paper's simulation, {name} spacing, 50 trials", f"MSE {error:.4f} rad²"


def cropped_scenes(rng):
    ratios = []
    for trial in range(12):
        scene = blobs(SCENE, rng, 12 + 8 * trial, 35) if trial % 3 else 2 * texture(SCENE, rng, 2)
        stack = photographed(scene, 500, rng, 0.3 * blobs(SCENE, rng, 5 * (trial % 2), 30))
        margins = ((0, 0), (38, 38), (46, 46))
        padded = np.pad(stack / stack.mean(axis=(1, 2), keepdims=True), margins, constant_values=1)
        plain = middle(GPTIE(padded.shape[1:], Z_UM, OPTICS, periodic=True)(padded).phase, FIELD)
        ours, truth = GPTIE(FIELD, Z_UM, OPTICS)(stack).phase, middle(scene, FIELD)
        ratios.append(phase_mse(plain, truth) / phase_mse(ours, truth))
    yield (
        "12 noisy scenes cropped from larger ones, against zero-padded frames",
        f"{np.exp(np.mean(np.log(ratios))):.1f} times less MSE "
        f"(geometric mean; {min(ratios):.1f} to {max(ratios):.1f})",
    )


if __name__ == "__main__":
    rng = np.random.default_rng(2014)
    table(["Scene", "Result"], [*heights(rng), *papers_simulation(rng), *cropped_scenes(rng)])
