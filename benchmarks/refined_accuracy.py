"""The default method's error on simulated scenes, against peers that are tuned on the truth.

Each peer gets its best regulariser, with and without padding, and the true condenser NA.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import peers
from scipy import ndimage
from scipy.stats import gmean
from timing import table

from phasescope.optics import Optics
from phasescope.reconstruction import phase_mse, reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.scenes import EXPONENTIAL_UM, HELD_OUT_RECIPES, RECIPES, Canvas, Recipe, render

METHODS = ("gp-tie", "refined")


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
            for method in METHODS
        )
        errors = best, phase_mse(quick, scene.phase), phase_mse(refined, scene.phase)
        gains.append(best / errors[2])
        yield name, *(f"{error:.2g}" for error in errors), f"{gains[-1]:.0f}×", ramp(refined, scene)
    yield "**Geometric mean**", "", "", "", f"**{gmean(gains):.0f}×**", ""


def bump_rows(seed):
    for sigmas in (16, 10, 7, 5):
        scene = render(Recipe(partial(Canvas.bump, sigmas_across=sigmas)), seed=seed)
        top = scene.phase > 0.95
        results = (reconstruct(scene.stack, scene.z_um, scene.optics, method=m) for m in METHODS)
        heights = (result.phase[top].mean() / scene.phase[top].mean() for result in results)
        yield f"1/{sigmas}", *(f"{height:.3f}" for height in heights)


def bead_outcomes(seed, scenes=30):
    """Of beads 5 to 10 µm across and 6.5 to 20 rad high, on benches drawn by chance."""
    rng, counts = np.random.default_rng(seed), Counter()
    schedules = [EXPONENTIAL_UM, EXPONENTIAL_UM[1:-1], tuple(range(-8, 9, 2))]
    for index in range(scenes):
        height, radius_um = rng.uniform(6.5, 20), rng.uniform(2.5, 5)
        na = float(rng.choice([0.4, 0.5, 0.75]))
        recipe = Recipe(
            partial(Canvas.three_beads, height=height, radius_um=radius_um),
            schedules[rng.integers(3)],
            Optics(0.55, 0.55 / na / rng.uniform(3.2, 4.5), na),
            condenser_na=float(rng.choice([0, 0, 0.05])),
            photons=rng.choice([500, 5000]),
        )
        side = max(128, round(7 * radius_um / recipe.optics.pixel_um))
        scene = render(recipe, side, seed + index)
        result = reconstruct(scene.stack, scene.z_um, scene.optics)
        tops, count = ndimage.label(scene.phase > 0.9 * height)
        wrong = "wrong, with a note" if any("2π" in n for n in result.notes) else "wrong, no note"
        for error in ndimage.mean(result.phase - scene.phase, tops, range(1, count + 1)):
            counts["within 1 rad" if abs(error) < 1 else wrong] += 1
    return [(outcome, str(count)) for outcome, count in counts.most_common()]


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
    table(["Bump's σ, of the field", "GP-TIE's height", "refined's"], bump_rows(options.seed))
    table(["Steep beads", "Count"], bead_outcomes(options.seed))
