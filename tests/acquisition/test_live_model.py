import numpy as np
import pytest

from phasescope.acquisition.live import prepare_model
from phasescope.devices import load_bench, open_bench
from phasescope.optics import InputError
from phasescope.optics.patterns import generate_pattern

MODEL = "sim-slm-small-1-photon"


def test_an_uncalibrated_bench_takes_the_light_of_its_own_model_only(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_HOME", str(tmp_path))
    with open_bench(load_bench("sim-slm-small", {"attenuator": {"density": 5}})) as bench:
        model = prepare_model(bench, MODEL)
        bench.light_on()
        assert model(bench.camera.snap()).quality["photons_in_frame"] == pytest.approx(1, abs=0.1)

    other = load_bench("sim-slm-small").model_copy(update={"name": "another"})
    with open_bench(other) as bench, pytest.raises(InputError, match="cannot set the light"):
        prepare_model(bench, MODEL)


def test_a_knocked_camera_is_found_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_HOME", str(tmp_path))
    with open_bench("sim-slm-small") as bench:
        path = bench.simulator.path
        path.change(shift=(path.flaws.shift[0] + 0.08, path.flaws.shift[1] - 0.04))
        model = prepare_model(bench, MODEL)
        centre_px = path.true_geometry(bench.now()).centre_px
        assert model.calibration.geometry.centre_px == pytest.approx(centre_px, abs=0.5)

        bench.light_on()
        assert model(bench.camera.snap()).phase.std() < 0.1  # the SLM is blank again
        pattern = generate_pattern(5, 3, model.object_shape)
        bench.slm.show_centred(pattern)
        bench.sleep(1)
        truth = np.array(model.calibration.slm.phase_rad)[pattern]
        assert np.std(model(bench.camera.snap()).phase - truth) < 0.2


def test_changed_optics_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PHASESCOPE_HOME", str(tmp_path))
    with open_bench("sim-slm-small") as bench:
        bench.simulator.path.change(rotation_deg=30)
        with pytest.raises(InputError, match=r"not as the model expects.*calibrate"):
            prepare_model(bench, MODEL)
