"""The GPU beside the same computer's CPU and HoToPy on that GPU. NumPy in and out."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
import tifffile
import torch
from timing import median_s, process_cost, table

from phasescope.reconstruction import GPTIE, reconstruct

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.scenes import RECIPES, render


def counts(scene):
    return (4000 * scene.stack).clip(0, 65535).astype(np.uint16)


def milliseconds(call, stack, repeats):
    return f"{1000 * median_s(partial(call, stack), repeats):.1f}"


def solver_rows(scenes):
    for side, scene in scenes.items():
        stack, bench = counts(scene), (scene.z_um, scene.optics)
        solvers = [GPTIE((side, side), *bench, device=device) for device in ("cuda", "cpu")]
        solvers.append(peers.hotopy_linear((side, side), *bench, device="cuda"))
        yield "GP-TIE", f"9×{side}²", *(milliseconds(solver, stack, 21) for solver in solvers)
    for side, scene in scenes.items():
        fit = partial(reconstruct, z_um=scene.z_um, optics=scene.optics)
        solvers = [partial(fit, device=device) for device in ("cuda", "cpu")]
        solvers.append(peers.hotopy_nonlinear((side, side), scene.z_um, scene.optics, "cuda"))
        yield (
            "refined",
            f"9×{side}²",
            *(milliseconds(solver, counts(scene), 1) for solver in solvers),
        )


def command_rows(scenes, folder):
    def best_s(*words):
        return (
            f"{min(process_cost([sys.executable, *words], folder) for _ in range(2)).seconds:.1f}"
        )

    floor_s = best_s("-c", "import torch")
    for method, side in (("gp-tie", 256), ("refined", 256), ("refined", 1024)):
        scene, optics = scenes[side], scenes[side].optics
        tifffile.imwrite(folder / "stack.tif", counts(scene))
        np.savetxt(folder / "z.txt", scene.z_um)
        words = (
            f"-m phasescope.cli reconstruct stack.tif --z-um z.txt --method {method} --overwrite "
            f"--wavelength-nm {1000 * optics.wavelength_um} --pixel-um {optics.pixel_um} "
            f"--na {optics.na} -o phase.tif"
        ).split()
        choices = ([], ["--device=cuda"], ["--device=cpu"])
        yield method, f"9×{side}²", *(best_s(*words, *device) for device in choices), floor_s


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("There is no GPU.\n")
        sys.exit()
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} threads\n")
    scenes = {side: render(RECIPES["cells"], side) for side in (256, 512, 1024)}
    table(["Method", "Stack", "GPU, ms", "CPU, ms", "HoToPy on the GPU, ms"], solver_rows(scenes))
    with tempfile.TemporaryDirectory() as folder:
        times = ["Default, s", "GPU, s", "CPU, s", "`import torch`, s"]
        table(["`reconstruct`", "Stack", *times], command_rows(scenes, Path(folder)))
