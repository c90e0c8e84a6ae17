import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support.calibrations import example_calibration

from phasescope.optics import Calibration, CameraResponse, InputError, draw_counts

FIXTURE = Path(__file__).parents[1] / "fixtures" / "calibration-v1.json"


@pytest.mark.parametrize("calibration", [example_calibration(), Calibration()])
def test_a_calibration_survives_json(calibration):
    assert Calibration.from_json(json.loads(json.dumps(calibration.to_json()))) == calibration


def test_format_1_still_opens():
    calibration = Calibration.from_json(json.loads(FIXTURE.read_text(encoding="utf-8")))
    assert calibration.geometry.defocus_um == 100e3
    assert calibration.camera(100).counts_per_photon == 25
    assert calibration.slm.phase_range_rad == 2.5


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"version": 2, "new": 1}, "Upgrade"),
        ([1, 2], "not a calibration"),
        ({"version": 1, "slm": {"phase_rad": [0], "amplitude": [1]}}, "damaged at slm.phase_rad"),
        ({"version": 1, "settling": {"wait_ms": float("nan")}}, "damaged at settling"),
    ],
)
def test_newer_and_damaged_calibrations_are_refused(stored, message):
    with pytest.raises(InputError, match=message):
        Calibration.from_json(stored)


def test_the_sign_is_unverified_until_the_user_gives_it():
    assert "unverified" in example_calibration().notes[0]
    assert example_calibration().replace(sign_verified=True).notes == ()


def test_another_gain_is_not_passed_off_as_the_measured_one():
    with pytest.raises(InputError, match="--em-gain 30"):
        example_calibration().camera(30)


@pytest.mark.parametrize("excess_noise", [1, 1.5, 2])
def test_noise_has_the_closed_form_mean_and_variance(excess_noise):
    camera = CameraResponse(
        offset=100, read_noise=6, counts_per_photon=20, excess_noise=excess_noise, dark_photons=0.05
    )
    light = torch.full((400, 400), 1.5)
    counts = draw_counts(light, camera, torch.Generator().manual_seed(0))
    assert float(counts.mean()) == pytest.approx(100 + 20 * 1.55, abs=0.3)
    assert float(counts.var()) == pytest.approx(36 + 400 * excess_noise * 1.55, rel=0.02)
    assert camera.photons(counts.numpy()).var() == pytest.approx(camera.variance(1.5), rel=0.02)
    assert torch.equal(counts, draw_counts(light, camera, torch.Generator().manual_seed(0)))


def test_counts_below_the_offset_do_not_wrap():
    camera = CameraResponse(offset=100, read_noise=6, counts_per_photon=20)
    assert camera.photons(np.array([80], np.uint16)) == pytest.approx([-1])
