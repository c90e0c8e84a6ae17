"""Raw frame to phase for both learned methods, and the time that training waits for data.

The machine's limit is the network's arithmetic at the rate of a large matrix product.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from phasescope.optics import choose_device
from phasescope.reconstruction.learned import TrainingPlan, load_model, train
from phasescope.storage.sweep import SweepRun

TRAINING_MINUTES = 0.1


def seconds_each(job, repeats=15):
    times = []
    for _ in range(repeats + 3):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return statistics.median(times[3:])


def peak_flops(device):
    matrix = torch.randn(1536, 1536, device=device)
    return 2 * 1536**3 / seconds_each(lambda: float((matrix @ matrix)[0, 0]), 5)


def phasescope(*args):
    began = time.perf_counter()
    command = [sys.executable, "-m", "phasescope.cli", *map(str, args)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def measure(run, method, peak):
    path = run.with_name(f"{run.stem}-{method}.safetensors")
    summary = train(run, path, TrainingPlan(method, minutes=TRAINING_MINUTES))
    model, frame = load_model(path), SweepRun(run).frame(0)
    with FlopCounterMode(display=False) as counter:
        model(frame)
    frame_s = seconds_each(lambda: model(frame))
    command_s = phasescope("reconstruct", run, "--model", path, "-o", path.with_suffix(".npy"))
    print(
        f"| {'×'.join(map(str, frame.shape))} | {method} | {1 / frame_s:.1f} "
        f"| {counter.get_total_flops() / peak / frame_s:.0%} | {command_s:.1f} "
        f"| {summary.reading_s / summary.seconds:.1%} |",
        flush=True,
    )


def main():
    device = choose_device()
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    print(f"{name}, {torch.get_num_threads()} threads\n")
    print(
        "| Frame | Method | Frames/s | Share of the machine's limit "
        "| `reconstruct` of 16 frames, s | Training time spent waiting for data |\n"
        + "|---" * 6
        + "|"
    )
    peak = peak_flops(device)
    with tempfile.TemporaryDirectory() as work:
        os.environ["PHASESCOPE_HOME"] = work
        for bench in ("sim-slm", "sim-slm-small"):
            run = Path(work, f"{bench}.ome.zarr")
            phasescope("sweep", run, "--bench", bench, "--count", 16)
            for method in ("ls-dnn", "unrolled"):
                measure(run, method, peak)


if __name__ == "__main__":
    main()
