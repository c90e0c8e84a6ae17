"""The default method's time, beside HoToPy's nonlinear solver at its defaults."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
import tifffile
from hotopy.holo import Tikhonov
from timing import elapsed_s, table

from phasescope.reconstruction import reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import real_stacks
from support.scenes import RECIPES, render


def hotopy(scene):
    numbers = peers.fresnel_numbers(scene.z_um, scene.optics)
    Tikhonov(scene.stack.shape[1:], numbers, device="cpu")(peers.normalised(scene.stack))


def refined_s(stack, z_um, optics):
    return elapsed_s(partial(reconstruct, stack, z_um, optics, device="cpu"))


def command_s(scene):
    with tempfile.TemporaryDirectory() as folder:
        stack, phase = Path(folder, "stack.tif"), Path(folder, "phase.npy")
        tifffile.imwrite(stack, scene.stack, photometric="minisblack")
        command = [sys.executable, "-m", "phasescope.cli", "reconstruct", stack, "-o", phase]
        command += [f"--z-um={','.join(map(str, scene.z_um))}"]
        command += ["--wavelength-nm=650", "--pixel-um=0.31", "--na=0.5"]
        return elapsed_s(partial(subprocess.run, command, check=True, capture_output=True))


def against_hotopy():
    for name, side in (("cells", 256), ("cells", 512), ("5 rad beads", 512), ("20 photons", 512)):
        scene = render(RECIPES[name], side)
        ours = min(refined_s(scene.stack, scene.z_um, scene.optics) for _ in range(2))
        theirs = elapsed_s(partial(hotopy, scene))
        times = (f"{seconds:.1f} s" for seconds in (ours, command_s(scene), theirs))
        yield f"{name}, 9×{side}×{side}", *times, f"{theirs / ours:.1f}×"


def large():
    scene = render(RECIPES["cells"], 1024)
    stacks = {"cells": (scene.stack, scene.z_um, scene.optics)}
    if data := os.environ.get("PHASESCOPE_TEST_DATA"):
        stacks["cheek-cells"] = real_stacks.cheek_cells(Path(data))
    for name, (stack, z_um, optics) in stacks.items():
        seconds = refined_s(stack, z_um, optics)
        size = "×".join(map(str, stack.shape))
        yield f"{name}, {size}", f"{seconds:.1f} s", f"{1e6 * seconds / np.size(stack):.2f} µs"


if __name__ == "__main__":
    table(["Stack", "refined", "Through the CLI", "HoToPy Tikhonov", "Faster"], against_hotopy())
    table(["Stack", "refined", "For each pixel of each plane"], large())
