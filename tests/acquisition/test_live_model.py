import pytest

from phasescope.acquisition.live import prepare_model
from phasescope.devices import load_bench, open_bench
from phasescope.optics import InputError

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
