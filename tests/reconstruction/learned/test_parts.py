import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.learning import tiny_calibration

from phasescope.reconstruction.learned.augment import vary
from phasescope.reconstruction.learned.cosine import CosineTransform
from phasescope.reconstruction.learned.ls_dnn import LsDnn
from phasescope.reconstruction.learned.optimiser import orthogonalise
from phasescope.reconstruction.learned.radians import RadianMap
from phasescope.reconstruction.learned.resolution import is_resolved, point_columns
from phasescope.reconstruction.learned.scores import psnr_db, ssim
from phasescope.reconstruction.learned.setting import Setting
from phasescope.reconstruction.learned.spectra import MeanSpectrum
from phasescope.reconstruction.learned.unet import UNet


def noise(*shape):
    return torch.randn(shape, generator=torch.manual_seed(0))


def test_scores_do_not_forgive_an_offset():
    truth = noise(2, 32, 32)
    assert psnr_db(truth + 0.25, truth, 2.5).tolist() == pytest.approx([20, 20], abs=1e-3)
    assert ssim(truth, truth, 2.5).tolist() == pytest.approx([1, 1])
    assert ssim(truth + 0.25, truth, 2.5).max() < 0.9


def test_radian_map_undoes_a_scale_and_offset_on_images_that_it_was_not_fitted_to():
    truth = noise(80, 16, 16) * torch.linspace(0.3, 0.8, 80)[:, None, None] + noise(80, 1, 1) * 0.3
    output, radians = 7 + 0.1 * truth, RadianMap()
    radians.fit(output[::2], output[::2], truth[::2])
    assert torch.allclose(radians(output[1::2], output[1::2]), truth[1::2], atol=0.03)


@pytest.mark.parametrize("shape", [(16, 144), (96, 24)])
def test_orthogonalise_evens_out_the_singular_values(shape):
    left, _, right = torch.linalg.svd(noise(*shape), full_matrices=False)
    uneven = left * torch.logspace(0, -2, min(shape)) @ right
    values = torch.diagonal(left.T @ orthogonalise(uneven[None])[0] @ right.T)
    assert 0.6 < values.min() < values.max() < 1.25


@given(st.integers(5, 40), st.integers(5, 40))
def test_unet_and_augmentation_keep_any_size(height, width):
    pattern = np.random.default_rng(0).integers(0, 256, (height, width), dtype=np.uint8)
    varied = torch.tensor(vary(pattern, np.random.default_rng(height)))
    assert UNet(1, (8, 8))([varied[None].float()])[0].shape == (1, height, width)


def test_synthesis_trains_dnn_s_alone_and_the_high_band_skips_to_its_last_layer():
    light = Setting(calibration=tiny_calibration(), em_gain=100, photons=1).light(1.5)
    network = LsDnn(light, (8, 8), end_to_end=False, q=0.5)
    truth = 1.25 + 0.3 * noise(2, 32, 32)
    modulus = light.simulate(light.wave.intensity(truth), None)
    network.lessons()[1].objective(light, modulus, truth)[0].sum().backward()
    taught = {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None}
    assert taught == {"synthesiser"}
    low, first, second = noise(3, 1, 32, 32)
    (one, features), (other, same) = (network.synthesiser([low], [h]) for h in (first, second))
    assert torch.equal(features[0], same[0])
    assert not torch.allclose(one, other)


@pytest.mark.parametrize(("distance", "resolved"), [(4, False), (5, False), (7, True), (9, True)])
def test_two_gaussians_are_resolved_only_with_rayleighs_dip(distance, resolved):
    x = torch.arange(64)
    centres = [columns.start + 0.5 for columns in point_columns(64, distance)]
    profile = sum(torch.exp(-((x - centre) ** 2) / (2 * 2.0**2)) for centre in centres)
    assert is_resolved(profile, distance) == resolved


def test_white_noise_has_a_flat_spectrum_of_unit_power():
    spectrum = MeanSpectrum(CosineTransform((32, 32)))
    spectrum.add(5 * noise(200, 32, 32))
    assert spectrum.diagonal()[1] == pytest.approx([1] * 31, abs=0.25)
