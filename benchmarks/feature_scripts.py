"""Each feature as a script does it, and the peer or limit beside it.

A job takes the folder of its inputs, an empty one for its outputs, and the size. It returns the
call to time, or else the seconds themselves.
"""

import zlib
from functools import partial

import numpy as np
import tifffile
from feature_inputs import MODEL, TRAINING_MINUTES
from timing import elapsed_s

from phasescope import acquisition, devices, reconstruction, storage
from phasescope.optics import Optics

OPTICS = {"wavelength_um": 0.65, "pixel_um": 0.31, "na": 0.5}


def stack(inputs, out, size):
    bench = devices.open_bench(inputs / "microscope.toml")
    plan = acquisition.StackPlan(acquisition.bench_schedule(bench))
    return _then_close(bench, acquisition.acquire_stack, plan, out / "stack.ome.zarr")


def autofocus(inputs, out, size):
    return _then_close(devices.open_bench(inputs / "microscope.toml"), acquisition.autofocus)


def calibrate(inputs, out, size):
    return _then_close(devices.open_bench(inputs / "slm.toml"), acquisition.calibrate)


def sweep(inputs, out, size):
    from phasescope.acquisition.sweep import SweepPlan, run_sweep

    def job(bench):
        run_sweep(out / "pairs.ome.zarr", bench, SweepPlan(count=size.pairs))

    return _then_close(devices.open_bench("sim-slm-small"), job)


def _then_close(bench, job, *arguments):
    def call():
        with bench:
            job(bench, *arguments)

    return call


def rendering(job):
    """The part of a bench's job that the simulator spends drawing frames."""

    def measure(inputs, out, size):
        from phasescope.devices.controls.sensor import Sensor

        snap, seconds = Sensor.snap, []

        def timed(sensor):
            frames = []
            seconds.append(elapsed_s(lambda: frames.append(snap(sensor))))
            return frames[0]

        Sensor.snap = timed
        job(inputs, out, size)()
        Sensor.snap = snap
        return sum(seconds)

    return measure


def _reconstruct(method, name):
    def job(inputs, out, size):
        from phasescope.reconstruction.batch import Settings, reconstruct_files

        settings = Settings(method=method, z_um=tuple(np.loadtxt(inputs / "z.txt")), **OPTICS)
        return partial(reconstruct_files, [inputs / name], out / "phase.tif", settings)

    return job


def _hotopy(solver, pattern):
    """The script that a user of HoToPy would write, with one set-up for all stacks."""

    def job(inputs, out, size):
        import peers

        def call():
            solve = None
            for path in inputs.glob(pattern):
                frames = tifffile.imread(path)
                geometry = frames.shape[1:], np.loadtxt(inputs / "z.txt"), Optics(**OPTICS)
                solve = solve or getattr(peers, solver)(*geometry)
                tifffile.imwrite(out / path.name, solve(frames))

        return call

    return job


gp_tie = _reconstruct("gp-tie", "stack.tif")
refined = _reconstruct("refined", "stack.tif")
folder = _reconstruct("gp-tie", "stacks")
hotopy_ctf = _hotopy("hotopy_linear", "stack.tif")
hotopy_tikhonov = _hotopy("hotopy_nonlinear", "stack.tif")
hotopy_loop = _hotopy("hotopy_linear", "stacks/*.tif")


def verify(inputs, out, size):
    return partial(storage.verify_run, inputs / "pairs.ome.zarr")


def bare_checksums(inputs, out, size):
    run = inputs / "pairs.ome.zarr"
    return lambda: [zlib.crc32(path.read_bytes()) for path in run.rglob("c.*")]


def train(inputs, out, size):
    from phasescope.reconstruction import learned

    plan = learned.TrainingPlan(minutes=TRAINING_MINUTES)
    return partial(learned.train, inputs / "pairs.ome.zarr", out / "model.safetensors", plan)


def time_asked_for(inputs, out, size):
    return 60 * TRAINING_MINUTES


def evaluate(inputs, out, size):
    from phasescope.reconstruction import learned

    def call():
        scores = learned.evaluate(learned.load_model(MODEL), inputs / "pairs.ome.zarr", None, "all")
        learned.save_figures(scores, out, overwrite=False)

    return call


def apply_model(inputs, out, size):
    from phasescope.reconstruction.batch import Settings, reconstruct_files

    run = inputs / "pairs.ome.zarr"
    return partial(reconstruct_files, [run], out / "images.npy", Settings(model=MODEL))


def model_alone(inputs, out, size):
    model, run = reconstruction.load_model(MODEL), storage.SweepRun(inputs / "pairs.ome.zarr")
    frames = [run.frame(index) for index in range(size.pairs)]
    return lambda: [model(frame) for frame in frames]


def measure(inputs, out, size):
    from phasescope.reconstruction.measure import measure_region, region_inside

    result = quick_phase(inputs)

    def call():
        measure_region(result, region_inside(middle_box(size.frame), size.frame))
        storage.save_result(out / "phase.tif", result)

    return call


def bare_tiff(inputs, out, size):
    result = quick_phase(inputs)
    return lambda: tifffile.imwrite(out / "phase.tif", np.stack([result.phase, result.absorption]))


def quick_phase(inputs):
    frames, z_um = tifffile.imread(inputs / "stack.tif"), np.loadtxt(inputs / "z.txt")
    return reconstruction.reconstruct(frames, z_um, Optics(**OPTICS), method="gp-tie")


def middle_box(shape):
    return np.array([[1, 1], [1, 3], [3, 3], [3, 1]]) / 4 * shape
