"""The default method's time, beside HoToPy's nonlinear solver at its defaults."""

import os
import sys
from functools import partial
from pathlib import Path

import hotopy.holo  # noqa: F401  (so that its import is not timed)
import numpy as np
import peers
from timing import elapsed_s, table

from phasescope.reconstruction import reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import real_stacks
from support.scenes import RECIPES, render


def solve_by_peer(scene):
    peers.hotopy_nonlinear(scene.stack.shape[1:], scene.z_um, scene.optics)(scene.stack)


def refined_s(stack, z_um, optics):
    return elapsed_s(partial(reconstruct, stack, z_um, optics, device="cpu"))


def against_hotopy():
    for name, side in (("cells", 256), ("cells", 512), ("5 rad beads", 512), ("20 photons", 512)):
        scene = render(RECIPES[name], side)
        ours = min(refined_s(scene.stack, scene.z_um, scene.optics) for _ in range(2))
        theirs = elapsed_s(partial(solve_by_peer, scene))
        times = (f"{seconds:.1f} s" for seconds in (ours, theirs))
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
    table(["Stack", "refined", "HoToPy Tikhonov", "Faster"], against_hotopy())
    table(["Stack", "refined", "For each pixel of each plane"], large())
