import pytest
from support.learning import write_sweep

from phasescope.reconstruction.learned import TrainingPlan, train


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    return write_sweep(tmp_path_factory.mktemp("sweep") / "run.ome.zarr", photons=(1.0, 10.0))


@pytest.fixture(scope="session")
def model_file(sweep, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    train(sweep, path, TrainingPlan(epochs=2, capacity=0.25))
    return path
