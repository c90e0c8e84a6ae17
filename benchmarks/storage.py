"""Writing runs and reading users' stacks, each beside its limit."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile
from timing import elapsed_s, median_s, table

from phasescope.storage import Run, RunHeader, RunWriter, open_source, verify_run

RANDOM = np.random.default_rng(0)


def frames(*shape):
    return RANDOM.normal(1000, 30, shape).astype(np.uint16)


def bare_write(path, frame):
    with path.open("wb") as file:
        file.write(frame.data)
        file.flush()
        os.fsync(file.fileno())


def writing(folder, shape, count):
    frame, header = frames(*shape), RunHeader("stack", shape, timepoints=count)
    limit_s = elapsed_s(lambda: [bare_write(folder / f"{t}.raw", frame) for t in range(count)])
    with RunWriter.create(folder / "run.ome.zarr", header, overwrite=True) as writer:
        cpu_s = -time.process_time()
        ours_s = elapsed_s(lambda: [writer.write_frame(frame, t) for t in range(count)])
        cpu_s += time.process_time()
    verify_s = elapsed_s(lambda: verify_run(writer.path))
    rates = (f"{count / seconds:.0f}" for seconds in (ours_s, limit_s, verify_s))
    return shape, *rates, f"{ours_s / limit_s:.1f}", f"{1000 * cpu_s / count:.2f}"


def long_run(folder, count=100_000, window=1000):
    """With syncs off, so that it shows our own cost and ends in time."""
    real_sync, os.fsync = os.fsync, lambda _: None
    frame, header = frames(16, 16), RunHeader("stack", (16, 16), timepoints=count)
    with RunWriter.create(folder / "long.ome.zarr", header) as writer:
        viewer = Run(writer.path)
        for start in range(0, count, window):
            cpu_s = -time.process_time()
            for t in range(start, start + window):
                writer.write_frame(frame, t, attempt=1, photons=1.0)
            viewer.refresh()
            cpu_s += time.process_time()
            if start + window in (2 * window, count // 10, count):
                memory_mb = psutil.Process().memory_info().rss / 1e6
                yield f"{start + window:,}", f"{1000 * cpu_s / window:.3f}", f"{memory_mb:.1f}"
    os.fsync = real_sync


def reading(folder, side):
    stack = frames(9, side, side)
    tifffile.imwrite(folder / "a.tif", stack, imagej=True)
    np.save(folder / "a.npy", stack)

    def ours(path):
        with open_source(path) as source:
            return list(source.stacks[0])

    for name, whole in (("a.tif", tifffile.imread), ("a.npy", np.load)):
        seconds = [median_s(lambda r=read, n=name: r(folder / n)) for read in (ours, whole)]
        yield f"9×{side}² {name[1:]}", *(f"{1000 * s:.1f}" for s in seconds)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table(
            ("Frame", "Written/s", "Bare synced file/s", "Verified/s", "× bare", "CPU ms a frame"),
            (writing(folder, *case) for case in (((64, 64), 300), ((1002, 1004), 100))),
        )
        table(("Frames so far", "CPU ms a frame, with a viewer", "Memory MB"), long_run(folder))
        table(
            ("Stack", "Plane by plane, ms", "The library reading it whole, ms"),
            (row for side in (256, 2048) for row in reading(folder, side)),
        )


if __name__ == "__main__":
    main()
