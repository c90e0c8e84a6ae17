from pathlib import Path

import numpy as np
import pytest
import torch
from support.learning import raw_frame

from phasescope.acquisition.calibration.slm_curves import with_sign
from phasescope.optics.patterns import generate_pattern
from phasescope.reconstruction.learned import load_model, shipped_model_for, shipped_models
from phasescope.reconstruction.learned.scores import pcc, psnr_db

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "model-format-1"


@pytest.mark.parametrize("method", ["unrolled", "ls-dnn"])
def test_a_model_of_the_first_format_still_gives_its_phase(method):
    with np.load(FORMAT_1 / "frame-and-phases.npz") as stored:
        result = load_model(FORMAT_1 / f"{method}.safetensors")(stored["frame"])
        assert result.phase == pytest.approx(stored[method].astype(float), abs=0.01)


@pytest.mark.parametrize("bench", ["sim-slm", "sim-slm-small"])
@pytest.mark.parametrize("photons", [1, 10])
def test_shipped_models_turn_a_frame_into_its_pattern(bench, photons):
    model = load_model(shipped_model_for(bench, photons))
    pattern = generate_pattern(99, 0, model.object_shape)
    phase = torch.tensor(model(raw_frame(model.calibration, pattern, photons)).phase)
    truth = model.light.wave.phase(pattern).cpu()
    assert (model.calibration.bench, model.photons) == (bench, photons)
    assert pcc(phase, truth) > 0.8
    assert psnr_db(phase, truth, 2.5) > 19


def test_shipped_models_are_small():
    assert sum(path.stat().st_size for path in shipped_models().values()) < 4e6


def test_a_shipped_model_reads_photographs_on_a_newly_calibrated_bench(outside_data, tmp_path, cli):
    run = tmp_path / "photos.ome.zarr"
    photos = ["--patterns", outside_data / "photos", "--count", 50]
    assert cli("sweep", run, "--bench", "sim-slm-small", *photos).status == 0
    options = ["--split", "all", "--no-figures", "--json"]
    report = cli("evaluate", "sim-slm-small-1-photon", run, *options).json
    assert report["pcc"] > 0.85 > report["rows"]["Gerchberg–Saxton"]["pcc"]
    assert report["psnr_db"] > 21


@pytest.mark.parametrize("method", ["unrolled", "ls-dnn"])
def test_a_sign_that_is_stated_after_training_negates_the_phase(method, tmp_path):
    model = load_model(FORMAT_1 / f"{method}.safetensors")
    with np.load(FORMAT_1 / "frame-and-phases.npz") as stored:
        frame = stored["frame"]
    stated = with_sign(model.calibration, None, direction=-1)
    model.for_calibration(stated).save(tmp_path / "negated")
    negated = load_model(tmp_path / "negated")
    assert negated(frame).phase == pytest.approx(-model(frame).phase, abs=0.005)
    assert negated.calibration == stated
    assert negated.light.phase_limits[0] == -model.light.phase_limits[1]
    back = negated.for_calibration(model.calibration)
    assert back(frame).phase == pytest.approx(model(frame).phase, abs=0.005)
