"""Every command, start-up included, on a small, a usual and a ten-times input, with peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import table

PHASESCOPE = [sys.executable, "-m", "phasescope.cli"]
# 1,619² holds ten times the pixels of 512².
SIDES = (161, 512, 1619)
PAIRS = (30, 300, 3000)


def cost(command, folder):
    """Seconds and peak memory, as text."""
    environment = os.environ | {"PHASESCOPE_HOME": str(folder / "home")}
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
        if child.returncode:
            raise SystemExit(f"{command} failed")
    return f"{time.perf_counter() - start:.2f} s, {peak / 1e6:.0f} MB"


def row(name, template, sizes, folder):
    commands = ([*PHASESCOPE, *template.format(size).split()] for size in sizes)
    return name, *(cost(command, folder) for command in commands)


def start_up_rows(folder):
    yield "`import torch`, the floor", cost([sys.executable, "-c", "import torch"], folder)
    for words in ("--help", "plan", "check --bench sim", "demo --no-viewer"):
        yield row(f"`{words}`", words, [""], folder)
    for words in ("demo --no-viewer --bench sim-slm", "calibrate --bench sim-slm-small"):
        yield row(f"`{words}`", words, [""], folder)


def stack_rows(folder):
    for side in SIDES:
        bench = f'based_on = "sim"\n[camera]\nsensor_shape = [{side}, {side}]\n'
        (folder / f"{side}.toml").write_text(bench)
    yield row("`stack`, rendering included", "stack {0}.ome.zarr --bench {0}.toml", SIDES, folder)
    quick = "reconstruct {0}.ome.zarr -o quick{0}.tif --method gp-tie"
    yield row("`reconstruct --method gp-tie`", quick, SIDES, folder)
    yield row("`reconstruct`", "reconstruct {0}.ome.zarr -o refined{0}.tif", SIDES, folder)


def sweep_rows(folder):
    model, run = "sim-slm-small-1-photon", "pairs{0}.ome.zarr"
    for name, template in {
        "`sweep`, rendering included": f"sweep {run} --bench sim-slm-small --count {{0}}",
        "`verify`": f"verify {run}",
        "`train --minutes 0.25`": f"train {run} -o model{{0}}.safetensors --minutes 0.25",
        "`evaluate`": f"evaluate {model} {run} -o scores{{0}}",
        "`reconstruct --model`": f"reconstruct {run} --model {model} -o images{{0}}.npy",
    }.items():
        yield row(name, template, PAIRS, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        table(["Command", "Time, peak memory"], start_up_rows(Path(name)))
        table(["9 planes of", *(f"{side}²" for side in SIDES)], stack_rows(Path(name)))
        table(["Small bench", *(f"{count:,} pairs" for count in PAIRS)], sweep_rows(Path(name)))
