"""Every method keeps its tensors on the device that it was given."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from support import pretend_gpu
from support.scenes import Recipe, render

from phasescope.reconstruction import METHODS, reconstruct
from phasescope.reconstruction.single_frame import SingleFrame

if torch.cuda.is_available():
    DEVICE, other_device = torch.device("cuda"), nullcontext
else:
    DEVICE, other_device = pretend_gpu.DEVICE, pretend_gpu.PretendGpu

RECIPES = {
    "plain": Recipe(),
    "tilted, no plane in focus": Recipe(z_um=(-40, -9, -2, 1, 5, 30), tilt=(0.05, 0.1), dust=True),
    "poor fit": Recipe("thick_cells", condenser_na=0.4, full_scale=1.3),
}


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU is used")
def test_the_pretence_refuses_what_cuda_would():
    with other_device():
        there = torch.ones(3, device=DEVICE)
        assert (there * torch.tensor(2.0)).cpu().numpy().sum() == 6
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(3)
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("method", METHODS)
def test_methods_agree_with_the_cpu(method, recipe):
    scene = render(recipe, 72)
    frame = np.ones(scene.phase.shape)
    given = {"method": method, "dark": 0 * frame, "flat": frame, "background": frame}
    expected = reconstruct(scene.stack, scene.z_um, scene.optics, device="cpu", **given)
    with other_device():
        result = reconstruct(scene.stack, scene.z_um, scene.optics, device=DEVICE, **given)
    assert np.std(result.phase - expected.phase) < 0.1 * expected.phase.std()


def test_focus_and_single_frames_agree_with_the_cpu():
    scene = render(Recipe(), 128)

    def solve(device):
        z_um = scene.z_um + 500
        found = reconstruct(scene.stack, z_um, scene.optics, method="gp-tie", device=device)
        single = SingleFrame((128, 128), scene.z_um[-3], scene.optics, device=device)
        return found.phase, single(scene.stack[-3]).phase

    expected = solve("cpu")
    with other_device():
        np.testing.assert_allclose(solve(DEVICE), expected, atol=1e-2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", METHODS)
def test_a_gpu_gives_the_same_numbers_every_time(method):
    scene = render(Recipe(), 256)
    first, *others = (
        reconstruct(scene.stack, scene.z_um, scene.optics, method=method, device="cuda").phase
        for _ in range(3)
    )
    assert all(np.array_equal(first, other) for other in others)
