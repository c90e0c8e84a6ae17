"""A prepared GP-TIE beside the peers' linear solvers and the bare FFTs: uint16 in, NumPy out.

python benchmarks/gp_tie.py [cuda]
"""

import statistics
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import torch
from peers import hotopy_linear, waveorder_linear
from timing import elapsed_s, median_s, table

from phasescope.acquisition.schedule import exponential_schedule
from phasescope.optics import Optics
from phasescope.reconstruction import GPTIE

DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cpu"
FINE_PIXELS = Optics(0.65, 0.31, 0.5)
COARSE_PIXELS = Optics(0.65, 0.62, 0.5)
CASES = [
    *(((side, side), FINE_PIXELS) for side in (512, 1024, 2048)),
    ((1002, 1004), FINE_PIXELS),
    ((888, 945), FINE_PIXELS),
    *(((side, side), COARSE_PIXELS) for side in (512, 1024, 2048)),
]


def noise_stack(planes, shape):
    return np.random.default_rng(0).integers(3800, 4200, (planes, *shape), dtype=np.uint16)


def bare_transforms(shape):
    """The least that four mirrored pairs need: four real FFTs and one back."""
    image = torch.rand(shape, device=DEVICE)

    def run():
        for _ in range(4):
            spectrum = torch.fft.rfft2(image)
        return float(torch.fft.irfft2(spectrum, s=shape)[0, 0])

    return run


def hotopy_s(shape, optics):
    stack = noise_stack(9, shape)
    solver = hotopy_linear(shape, exponential_schedule(optics), optics, device=DEVICE)
    return median_s(lambda: solver(stack), 5)


def speed_rows():
    # GP-TIE's set-up makes the process reuse freed memory, which speeds HoToPy up as well.
    alone_s = {case: hotopy_s(*case) for case in sorted(CASES, key=lambda case: case[0])}
    GPTIE((64, 64), [-1, 1], FINE_PIXELS, device=DEVICE)(noise_stack(2, (64, 64)))
    for shape, optics in CASES:
        z_um, stack = exponential_schedule(optics), noise_stack(9, shape)
        set_up = elapsed_s(lambda: GPTIE(shape, z_um, optics, device=DEVICE)(stack))  # noqa: B023
        ours = GPTIE(shape, z_um, optics, device=DEVICE)
        ours_s = median_s(lambda f=ours, s=stack: f(s), 21)
        peer_s = (alone_s[shape, optics], hotopy_s(shape, optics))
        waveorder = "not run"
        if DEVICE == "cpu" and optics is FINE_PIXELS and shape[0] <= 1024:
            peer = waveorder_linear(shape, z_um, optics)
            waveorder = f"{1000 * median_s(lambda f=peer, s=stack: f(s), 3):.0f}"
        yield (
            f"{shape[0]}×{shape[1]}",
            optics.pixel_um,
            f"{1000 * ours_s:.1f}",
            *(f"{1000 * seconds:.0f} (**{seconds / ours_s:.1f}×**)" for seconds in peer_s),
            waveorder,
            f"{1000 * median_s(bare_transforms(shape)):.1f}",
            f"{1000 * set_up:.0f}",
        )


def delay_after_last_frame_s(folder):
    from phasescope.acquisition import StackPlan, acquire_stack, bench_schedule
    from phasescope.devices import open_bench, replay_bench

    frames, taken, solved = noise_stack(9, (1024, 1024)), [], []

    def play(state):
        return frames[len(taken) % 9] if bench.shutter.is_open else frames[0] // 40

    settings = {"camera": {"sensor_shape": [1024, 1024]}}
    with open_bench(replay_bench(play, exposure_ms=33, overrides=settings), realtime=True) as bench:
        acquire_stack(
            bench,
            StackPlan(bench_schedule(bench), timepoints=5, interval_s=1.5),
            folder / "run.ome.zarr",
            on_frame=lambda t, plane, image: taken.append(time.perf_counter()),
            on_phase=lambda t, result: solved.append(time.perf_counter()),
        )
    return statistics.median(np.subtract(solved, taken[8::9]))


def frames_held(folder):
    """The most NumPy memory in use while 129 planes are solved from disk, in frames."""
    import tifffile

    from phasescope.storage import open_source

    tifffile.imwrite(folder / "deep.tif", noise_stack(129, (888, 945)))
    stack = open_source(folder / "deep.tif").stacks[0]
    solver = GPTIE(stack.shape[1:], np.arange(-64, 65) * 4.0, FINE_PIXELS)
    tracemalloc.start()
    solver(stack)
    return tracemalloc.get_traced_memory()[1] / stack[0].nbytes


if __name__ == "__main__":
    times = [
        "GP-TIE, ms",
        "HoToPy alone, ms",
        "HoToPy after ours, ms",
        "waveorder, ms",
        "5 FFTs, ms",
    ]
    table(["9 planes of", "Pixel, µm", *times, "Set-up and first solve, ms"], speed_rows())
    if DEVICE == "cpu":
        with tempfile.TemporaryDirectory() as folder:
            delay_ms = 1000 * delay_after_last_frame_s(Path(folder))
            print(f"From the last 1024² frame of a stack to its phase: {delay_ms:.1f} ms")
            print(f"Frames in memory at once, of 129: {frames_held(Path(folder)):.1f}")
