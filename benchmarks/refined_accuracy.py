"""The default method's error on simulated scenes, against peers that are tuned on the truth.

Each peer gets its best regulariser, with and without padding, and the true condenser NA.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import peers
from scipy.stats import gmean
from timing import table

from phasescope.reconstruction import phase_mse, reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.scenes import HELD_OUT_RECIPES, RECIPES, render


def hotopy_nonlinear(shape, z_um, optics, regulariser):
    from hotopy.holo import Tikhonov

    numbers = peers.fresnel_numbers(z_um, optics)
    solver = Tikhonov(shape, numbers, alpha=(regulariser, 100 * regulariser), device="cpu")
    return lambda stack: solver(peers.normalised(stack)).detach().numpy()


def tuned_error(peer, scene, optics, powers):
    """The least error over paddings and over regularisers of 10^power."""
    side = len(scene.phase)
    errors = []
    for margin in (0, side // 4):
        stack = np.pad(scene.stack, ((0, 0), (margin, margin), (margin, margin)), mode="edge")
        for power in powers:
            phase = peer(stack.shape[1:], scene.z_um, optics, 10.0**power)(stack)
            errors.append(phase_mse(phase[margin:, margin:][:side, :side], scene.phase))
    return np.nanmin(errors)


def rows(recipes, options):
    solvers = [
        (peers.hotopy_linear, np.arange(-6, 0.1, 0.5)),
        (peers.waveorder_linear, range(-6, 0)),
    ]
    if options.nonlinear:
        solvers.append((hotopy_nonlinear, (-4, -3)))
    gains = []
    for seed, (name, recipe) in enumerate(recipes.items(), start=options.seed):
        scene = render(recipe, options.side, seed)
        told = replace(scene.optics, na_illumination=recipe.condenser_na)
        best = min(tuned_error(peer, scene, told, powers) for peer, powers in solvers)
        quick, refined = (
            reconstruct(scene.stack, scene.z_um, scene.optics, method=method).phase
            for method in ("gp-tie", "refined")
        )
        errors = best, phase_mse(quick, scene.phase), phase_mse(refined, scene.phase)
        gains.append(best / errors[2])
        yield name, *(f"{error:.2g}" for error in errors), f"{gains[-1]:.0f}×", ramp(refined, scene)
    yield "**Geometric mean**", "", "", "", f"**{gmean(gains):.0f}×**", ""


def ramp(phase, scene):
    error = phase - scene.phase
    slopes = [np.polyfit(np.linspace(0, 1, len(error)), error.mean(axis), 1)[0] for axis in (0, 1)]
    return f"{np.hypot(*slopes):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--side", type=int, default=256, help="of the sensor, in pixels")
    parser.add_argument("--nonlinear", action="store_true", help="also HoToPy's slow Tikhonov")
    options = parser.parse_args()
    columns = ["Best peer, rad²", "GP-TIE", "refined", "Less error", "Ramp, rad"]
    table(["Scene", *columns], rows(RECIPES, options))
    table(["Held-out scene", *columns], rows(HELD_OUT_RECIPES, options))
