"""Sweeps drawn straight from a calibration, on a bench small enough to train on in seconds."""

import torch
from support.calibrations import example_calibration

from phasescope import optics
from phasescope.optics.patterns import generate_pattern
from phasescope.storage import RunHeader, RunWriter


def tiny_calibration(**geometry_changes):
    geometry = {
        "object_shape": (32, 32),
        "camera_shape": (128, 128),
        "defocus_um": 50e3,
        "centre_px": (65.3, 62.4),
    }
    calibration = example_calibration(**geometry | geometry_changes)
    settings = optics.CameraSettings(shape=calibration.geometry.camera_shape)
    return calibration.replace(settings=settings)


def raw_frame(calibration, pattern, photons=1.0, seed=0):
    expected = optics.WaveModel(calibration, 0.5).expected_photons(pattern, photons)
    counts = optics.draw_counts(expected, calibration.camera(), torch.Generator().manual_seed(seed))
    return counts.round().numpy().astype("uint16")


def write_sweep(path, count=40, taken=None, photons=(1.0,), seed=0, calibration=None, truth=None):
    """`calibration` is what the run records, and `truth` what makes its frames."""
    calibration = calibration or tiny_calibration()
    shape = calibration.geometry.object_shape
    plan = {
        "photons": photons,
        "pattern_shape": shape,
        "files": [],
        "split": {"test": [1, 5], "validation": [2, 9]},
    }
    header = RunHeader(
        kind="sweep",
        frame_shape=calibration.geometry.camera_shape,
        timepoints=count,
        channels=tuple(map(str, photons)),
        plan=plan,
        calibration=calibration.to_json(),
        simulated=True,
    )
    record = {"attempt": 1, "verified": True, "shift_px": (0, 0)}
    record["settings"] = {"em_gain": calibration.camera().em_gain}
    with RunWriter.create(path, header) as writer:
        for t in range(count if taken is None else taken):
            pattern = generate_pattern(seed, t, shape)
            writer.write_image("patterns", pattern, t)
            for level, flux in enumerate(photons):
                frame = raw_frame(truth or calibration, pattern, flux, seed=1000 * seed + t)
                writer.write_frame(frame, t, level, photons=flux, **record)
    return path
