"""The inputs of `features.py`: odd sizes and a bench seed that nothing was tuned to."""

import shutil
from pathlib import Path
from typing import NamedTuple

SEED = 2027
MODEL = "sim-slm-small-1-photon"
TRAINING_MINUTES = 0.1


class Size(NamedTuple):
    frame: tuple[int, int]
    stacks: int
    pairs: int
    slm_bench: str
    slm_frame: tuple[int, int]


SIZES = {
    "small": Size((150, 173), 3, 23, "sim-slm-small", (200, 216)),
    "usual": Size((540, 610), 30, 140, "sim-slm-small", (300, 330)),
    "large": Size((1710, 1930), 300, 1400, "sim-slm", (1002, 1004)),
}
BATCH_FRAME = SIZES["small"].frame


def write_bench(path, base, shape):
    lines = [f'based_on = "{base}"', "[camera]", f"sensor_shape = {list(shape)}"]
    path.write_text("\n".join([*lines, "[simulator]", f"seed = {SEED}"]))


def prepare(folder: Path, size: Size):
    """Writes microscope.toml, slm.toml, stack.tif, z.txt, stacks/ and pairs.ome.zarr."""
    import numpy as np
    import tifffile

    from phasescope.acquisition import StackPlan, acquire_stack, bench_schedule
    from phasescope.acquisition.sweep import SweepPlan, run_sweep
    from phasescope.devices import open_bench
    from phasescope.storage import Run

    write_bench(folder / "microscope.toml", "sim", size.frame)
    write_bench(folder / "slm.toml", size.slm_bench, size.slm_frame)
    with open_bench(folder / "microscope.toml") as bench:
        acquire_stack(bench, StackPlan(bench_schedule(bench)), folder / "stack.ome.zarr")
    run = Run(folder / "stack.ome.zarr")
    stack = np.array(run.frames[0, 0]) - np.uint16(run.image("darks", 0).min())
    tifffile.imwrite(folder / "stack.tif", stack, imagej=True)
    np.savetxt(folder / "z.txt", run.header.z_um)
    shutil.rmtree(run.path)

    (folder / "stacks").mkdir()
    corner = stack[:, : BATCH_FRAME[0], : BATCH_FRAME[1]]
    for number in range(size.stacks):
        tifffile.imwrite(folder / "stacks" / f"field {number}.tif", corner + number, imagej=True)
    with open_bench("sim-slm-small") as bench:
        run_sweep(folder / "pairs.ome.zarr", bench, SweepPlan(count=size.pairs, seed=SEED))
