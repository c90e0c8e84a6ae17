"""Which work goes to a GPU when the user names no device. The GPU here is always full."""

import pytest
import torch
from support.scenes import Recipe, render

from phasescope.optics import PhasescopeError
from phasescope.reconstruction import METHODS, reconstruct


@pytest.fixture
def attempts(monkeypatch):
    made = []
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda gpu: made.append(gpu) or (0, 0))
    monkeypatch.setattr("torch.cuda.memory_reserved", lambda _: 0)
    monkeypatch.setattr("phasescope.optics.compute._fault_of", lambda _: None)
    return made


@pytest.fixture(scope="module")
def scene():
    return render(Recipe(), 72)


@pytest.mark.parametrize("method", METHODS)
def test_small_stacks_stay_on_the_cpu(scene, attempts, method):
    result = reconstruct(scene.stack, scene.z_um, scene.optics, method=method)
    expected = reconstruct(scene.stack, scene.z_um, scene.optics, method=method, device="cpu")
    assert (result.phase == expected.phase).all()
    assert not attempts


def test_a_fit_that_the_gpu_has_no_room_for_is_made_on_the_cpu(scene, attempts, monkeypatch):
    monkeypatch.setattr("phasescope.reconstruction.refined.method._LEAST_GPU_PIXELS", 0)
    result = reconstruct(scene.stack, scene.z_um, scene.optics)
    assert (attempts, result.method) == ([torch.device("cuda")], "refined")


@pytest.mark.usefixtures("attempts")
def test_a_named_gpu_without_room_is_refused(scene):
    with pytest.raises(PhasescopeError, match="too little free memory"):
        reconstruct(scene.stack, scene.z_um, scene.optics, device="cuda")
