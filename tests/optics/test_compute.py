import pytest
import torch

from phasescope.optics import CPU, InputError, PhasescopeError, choose_device, full_gpu_in_words


@pytest.fixture
def _too_old_a_gpu(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_...")

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", refuse)


@pytest.mark.usefixtures("_too_old_a_gpu")
def test_a_gpu_that_does_not_work_is_not_the_default():
    assert choose_device() == CPU


@pytest.mark.usefixtures("_too_old_a_gpu")
def test_naming_a_gpu_that_does_not_work_gives_the_cause():
    with pytest.raises(InputError, match=r"no kernel image is available\)\. Use cpu\.$"):
        choose_device("cuda")


def test_a_full_gpu_is_a_plain_message():
    with pytest.raises(PhasescopeError, match="too little free memory"), full_gpu_in_words():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
