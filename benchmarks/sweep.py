"""A sweep's rate against its hardware's and pymmcore-plus's, and its cost as a run grows.

python benchmarks/sweep.py [--pairs 100] [--long 2000]      (--long 100000 takes some minutes)
"""

import argparse
import os
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import psutil
import useq
from pymmcore_plus.experimental.unicore import SimpleCameraDevice, SLMDevice, UniMMCore
from timing import table

from phasescope.acquisition.calibration import (
    calibration_path,
    choose_light,
    ensure_calibration,
)
from phasescope.acquisition.calibration.store import save_calibration
from phasescope.acquisition.sweep import SweepPlan, SweepWatch, run_sweep
from phasescope.devices import load_bench, open_bench
from phasescope.optics import WaveModel, draw_counts
from phasescope.optics.calibration import Settling
from phasescope.optics.patterns import generate_pattern
from phasescope.storage import Run

SETTLE_MS = EXPOSE_AND_READ_MS = 50
QUICK_SLM = {"slm": {"settle_ms": 25}}  # it then really has settled after 50 ms
TINY = {
    "camera": {"sensor_shape": [96, 96]},
    "slm": {"shape": [48, 64], "pattern_shape": [32, 32], "defocus_mm": 30},
}


def prepare_replay(base, pairs):
    """Calibrates the bench, and draws each pattern's frame beforehand."""
    with open_bench(load_bench(base, QUICK_SLM)) as bench:
        calibration = ensure_calibration(bench, [1]).replace(settling=Settling(wait_ms=SETTLE_MS))
        save_calibration(calibration_path(bench), calibration)
        light = choose_light(bench, calibration, 1)
    model, camera = WaveModel(calibration), calibration.camera(light.em_gain)
    patterns = [generate_pattern(0, t, model.object_shape) for t in range(pairs)]
    frames = [
        draw_counts(model.expected_photons(pattern, 1), camera).round().numpy().astype(np.uint16)
        for pattern in patterns
    ]
    return patterns, frames, light.exposure_ms


def ours(path, base, patterns, frames, exposure_ms):
    """Seconds a pair, between the first pair's journal line and the last's, and the hardware's."""
    readout_ms = EXPOSE_AND_READ_MS - exposure_ms
    config = load_bench(base, QUICK_SLM | {"simulator": {"readout_ms": readout_ms}})
    replayed = {zlib.crc32(p.data): frame for p, frame in zip(patterns, frames, strict=True)}
    with open_bench(config, realtime=True) as bench:
        show = bench.slm.show_centred

        def show_and_cue(pattern):
            frame = replayed.get(zlib.crc32(pattern.tobytes()))
            bench.simulator.frames = None if frame is None else lambda _: frame
            show(pattern)

        bench.slm.show_centred = show_and_cue
        summary = run_sweep(path, bench, SweepPlan(count=len(patterns)))
    assert summary.ok and not summary.retakes, summary
    first, *_, last = Run(path).records("frame")
    hardware_ms = SETTLE_MS + last["settings"]["exposure_ms"] + readout_ms
    return (last["time"] - first["time"]) / (len(patterns) - 1), hardware_ms / 1000


def stock(path, patterns, frames):
    """The stock runner does not wait for an SLM, so this one blocks while it settles."""

    class Camera(SimpleCameraDevice):
        played = iter(frames)

        def get_exposure(self):
            return EXPOSE_AND_READ_MS

        def set_exposure(self, exposure):
            pass

        def sensor_shape(self):
            return frames[0].shape

        def dtype(self):
            return np.uint16

        def snap(self, buffer):
            ready = time.perf_counter() + EXPOSE_AND_READ_MS / 1000
            buffer[:] = next(self.played)
            time.sleep(max(ready - time.perf_counter(), 0))
            return {}

    class Slm(SLMDevice):
        def shape(self):
            return patterns[0].shape

        def dtype(self):
            return np.uint8

        def set_image(self, pixels):
            pass

        def display_image(self):
            time.sleep(SETTLE_MS / 1000)

        def set_exposure(self, interval_ms):
            pass

        def get_exposure(self):
            return 0

    core, times = UniMMCore(), []
    for label, device in (("camera", Camera()), ("slm", Slm())):
        core.loadPyDevice(label, device)
        core.initializeDevice(label)
    core.setCameraDevice("camera")
    core.setSLMDevice("slm")
    core.setAutoShutter(False)
    core.mda.engine.use_hardware_sequencing = False
    core.mda.events.frameReady.connect(lambda: times.append(time.perf_counter()))
    events = [useq.MDAEvent(index={"t": t}, slm_image=p) for t, p in enumerate(patterns)]
    core.mda.run(events, output=str(path))
    assert len(times) == len(patterns)
    return (times[-1] - times[0]) / (len(times) - 1), (SETTLE_MS + EXPOSE_AND_READ_MS) / 1000


def rates(folder, pairs):
    for base in ("sim-slm-small", "sim-slm"):
        patterns, frames, exposure_ms = prepare_replay(base, pairs)
        for name, (pair_s, hardware_s) in {
            "phasescope: checked, synced, journalled": ours(
                folder / f"{base}.ome.zarr", base, patterns, frames, exposure_ms
            ),
            "pymmcore-plus and its writer: none of these": stock(
                folder / f"{base}-stock.ome.zarr", patterns, frames
            ),
        }.items():
            size = "×".join(map(str, frames[0].shape))
            yield size, name, f"{1000 * pair_s:.1f}", f"{hardware_s / pair_s:.1%}"


def growth(folder, pairs):
    """On a simulated bench that does not wait, so that our own cost is all there is."""
    stretch = min(1000, pairs // 4)
    ends = sorted({2 * stretch, max(pairs // 10, 2 * stretch), pairs // 2, pairs})
    marks, process = {}, psutil.Process()

    def mark(pair):
        if pair.index + 1 in ends or pair.index + 1 + stretch in ends:
            marks[pair.index + 1] = (
                time.perf_counter(),
                time.process_time(),
                process.memory_info().rss,
            )

    with open_bench(load_bench("sim-slm-small", TINY)) as bench:
        run_sweep(folder / "long.ome.zarr", bench, SweepPlan(count=pairs), watch=SweepWatch(mark))
    for end in ends:
        wall_ms, cpu_ms, _ = np.subtract(marks[end], marks[end - stretch]) * 1000 / stretch
        span = f"{end - stretch:,} to {end:,}"
        yield span, f"{wall_ms:.2f}", f"{cpu_ms:.2f}", f"{marks[end][2] / 1e6:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--long", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PHASESCOPE_HOME"] = folder
        if options.long:
            columns = ("Pairs, 96×96", "ms a pair", "CPU ms a pair", "Memory, MB")
            table(columns, growth(Path(folder), options.long))
        if options.pairs:
            columns = ("Frames", "Runner", "ms a pair", "Of the hardware's rate")
            table(columns, rates(Path(folder), options.pairs))


if __name__ == "__main__":
    main()
