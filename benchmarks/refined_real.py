"""The default method on the real stacks in PHASESCOPE_TEST_DATA, which have no truth."""

import os
import sys
from pathlib import Path

import numpy as np
from timing import table

from phasescope.reconstruction import reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import real_stacks

STACKS = {
    "cheek-cells": (real_stacks.cheek_cells, (-32, 8, 64)),
    "laser-cell": (real_stacks.laser_cell, (-90, 30)),
}


def rows(folder):
    for name, (load, held_out_um) in STACKS.items():
        stack, z_um, optics = load(folder)
        kept = ~np.isin(z_um, held_out_um)
        empty = real_stacks.empty_places(stack, z_um)
        for method in ("gp-tie", "refined"):
            result = reconstruct(stack[kept], z_um[kept], optics, method=method)
            errors = [
                f"{real_stacks.prediction_error(result, frame, z, optics):.0%} at {z:g} µm"
                for frame, z in zip(stack[~kept], z_um[~kept], strict=True)
            ]
            yield name, result.method, ", ".join(errors), f"{result.phase[empty].std():.3f}"


if __name__ == "__main__":
    if not (data := os.environ.get("PHASESCOPE_TEST_DATA")):
        sys.exit("Set PHASESCOPE_TEST_DATA to the folder of the real stacks.")
    columns = ["Stack", "Method", "Variance left in held-out planes", "Background, rad rms"]
    table(columns, rows(Path(data)))
    heights = real_stacks.lens_heights(reconstruct(*real_stacks.microlenses(Path(data))).phase)
    print(f"microlenses: {np.mean(heights):.0f} ± {np.std(heights):.0f} rad high (maker: 125 ± 5%)")
