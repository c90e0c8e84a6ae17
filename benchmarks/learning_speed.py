"""Raw frame to phase for both learned methods, and the time that training waits for data.

The machine's limit is the network's arithmetic at the rate of a large matrix product.
"""

import os
import tempfile
from pathlib import Path

import torch
from timing import median_s, table
from torch.utils.flop_counter import FlopCounterMode

from phasescope.acquisition.sweep import SweepPlan, run_sweep
from phasescope.devices import open_bench
from phasescope.optics import choose_device
from phasescope.reconstruction.learned import TrainingPlan, load_model, train
from phasescope.storage.sweep import SweepRun

TRAINING_MINUTES = 0.1


def product_flops(left, right, *_, **__):
    """torch's own count takes complex products for real ones."""
    return (8 if left.is_complex() else 2) * left.numel() * right.shape[-1]


product_flops._get_raw = True
PRODUCTS = dict.fromkeys((torch.ops.aten.mm, torch.ops.aten.bmm), product_flops)


def peak_flops(device):
    matrix = torch.randn(1536, 1536, device=device)
    return 2 * 1536**3 / median_s(lambda: float((matrix @ matrix)[0, 0]))


def measure(run, method, peak):
    path = run.with_name(f"{run.stem}-{method}.safetensors")
    summary = train(run, path, TrainingPlan(method, minutes=TRAINING_MINUTES))
    model, frame = load_model(path), SweepRun(run).frame(0)
    with FlopCounterMode(display=False, custom_mapping=PRODUCTS) as counter:
        model(frame)
    frame_s = median_s(lambda: model(frame), 15)
    shares = (counter.get_total_flops() / peak / frame_s, summary.reading_s / summary.seconds)
    return (
        "×".join(map(str, frame.shape)),
        method,
        f"{1 / frame_s:.1f}",
        *map("{:.1%}".format, shares),
    )


def rows(folder, peak):
    for name in ("sim-slm", "sim-slm-small"):
        run = folder / f"{name}.ome.zarr"
        with open_bench(name) as bench:
            run_sweep(run, bench, SweepPlan(count=16))
        for method in ("ls-dnn", "unrolled"):
            yield measure(run, method, peak)


def main():
    device = choose_device()
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    print(f"{name}, {torch.get_num_threads()} threads\n")
    shares = ["Share of the machine's limit", "Training time spent waiting for data"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PHASESCOPE_HOME"] = folder
        table(["Frame", "Method", "Frames/s", *shares], rows(Path(folder), peak_flops(device)))


if __name__ == "__main__":
    main()
