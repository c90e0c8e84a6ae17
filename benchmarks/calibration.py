"""How close calibration comes to the hidden values of random benches, and what the model costs."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from timing import median_s, table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import slm_truth as truth

from phasescope.acquisition.calibration import calibrate, set_photon_level
from phasescope.optics import Optics, WaveModel, defocus_kernel, squared_frequencies
from phasescope.optics.patterns import generate_pattern

SEEDS = {"sim-slm-small": range(1, 6), "sim-slm": range(1, 4)}


def errors(name, seed):
    with truth.slm_bench(name, seed) as bench:
        start = time.perf_counter()
        calibration = calibrate(bench).calibration
        seconds, bench_seconds = time.perf_counter() - start, bench.simulator.time_s
        found = [
            truth.position_error_px(bench, calibration.geometry),
            truth.defocus_error(bench, calibration.geometry),
            truth.phase_error_rad(bench, calibration.slm),
        ]
        flux = [
            abs(truth.true_photons(bench, set_photon_level(bench, calibration, level)) / level - 1)
            for level in (1, 10)
        ]
    return calibration, [*flux, *found, seconds, bench_seconds]


def padded_fft(model, pattern):
    """The usual way: the transfer function on the least padded grid on which nothing wraps."""
    geometry = model.geometry
    spread = geometry.wavelength_um * geometry.defocus_um / geometry.pixel_um**2
    least = (max(model.grid_shape) + max(model.object_shape) + spread) / 2
    shape = (32 * int(np.ceil(least / 32)),) * 2
    optics = Optics(geometry.wavelength_um, geometry.pixel_um, na=0.5)
    f2 = squared_frequencies(shape, geometry.pixel_um)
    kernel = defocus_kernel(f2, geometry.defocus_um, optics)
    change = model.transmittance(model.phase(pattern)) - 1
    return lambda: (1 + torch.fft.ifft2(torch.fft.fft2(change, shape) * kernel)).abs().square()


def model_costs(name, calibration):
    frame = np.ones(calibration.geometry.camera_shape, np.float32)
    pattern = generate_pattern(0, 0, calibration.geometry.object_shape)
    usual_ms = 1000 * median_s(padded_fft(WaveModel(calibration), pattern))
    for step in (1, 2):
        model = WaveModel(calibration, step)
        predict_ms = 1000 * median_s(lambda model=model: model.predict(pattern))
        measure_ms = 1000 * median_s(lambda model=model: model.measure(frame, 1))
        yield name, step, f"{predict_ms:.2f}", f"{usual_ms / predict_ms:.1f}×", f"{measure_ms:.2f}"


def error_rows(calibrations):
    for name, seeds in SEEDS.items():
        results = [errors(name, seed) for seed in seeds]
        calibrations[name] = results[0][0]
        worst = np.max([found for _, found in results], axis=0)
        formats = (".1%", ".1%", ".3f", ".3%", ".4f", ".1f", ".0f")
        yield f"{name}, {len(seeds)} seeds", *map(format, worst, formats, strict=True)


def main():
    calibrations = {}
    found = ["Flux at 1", "Flux at 10", "Position, px", "Defocus", "Phase, rad"]
    columns = ["Bench (simulated), worst of", *found, "Computing, s", "On hardware, s"]
    table(columns, error_rows(calibrations))
    table(
        ["Bench", "Step", "Predict, ms", "Against a padded FFT", "Frame onto the grid, ms"],
        (row for each in calibrations.items() for row in model_costs(*each)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["PHASESCOPE_HOME"] = home
        main()
