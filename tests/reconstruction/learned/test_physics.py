import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support.calibrations import example_calibration
from support.learning import raw_frame, tiny_calibration

from phasescope import optics
from phasescope.optics.patterns import generate_pattern
from phasescope.reconstruction.learned.cosine import CosineTransform
from phasescope.reconstruction.learned.gerchberg_saxton import approximant, gerchberg_saxton
from phasescope.reconstruction.learned.light import Light, grid_step
from phasescope.reconstruction.learned.ls_dnn import npcc, power_law_filter
from phasescope.reconstruction.learned.photon_statistics import RootStatistics, root_moments
from phasescope.reconstruction.learned.scores import pcc, psnr_db
from phasescope.reconstruction.learned.wiener import WienerEstimate, steps_needed

EMCCD = optics.CameraResponse(offset=0, read_noise=1, counts_per_photon=50, excess_noise=2)


def light_of(calibration, photons=1.0):
    return Light(calibration, calibration.camera(), photons, grid_step(calibration.geometry))


def patterns(count, size=32):
    return torch.tensor(np.stack([generate_pattern(3, index, size) for index in range(count)]))


def test_root_of_an_em_register_has_its_closed_form_mean():
    electrons = np.arange(1, 60)
    root_of_gamma = np.exp(special.gammaln(electrons + 0.5) - special.gammaln(electrons))
    photons = np.array([1.0, 3.0, 10.0])
    expected = stats.poisson.pmf(electrons, photons[:, None]) @ root_of_gamma
    mean, variance = root_moments(photons, EMCCD.replace(read_noise=0))
    assert mean == pytest.approx(expected, abs=0.02)
    assert variance + mean**2 == pytest.approx(photons, abs=0.01)


@given(st.floats(0.3, 3000), st.floats(1, 2), st.floats(0, 100))
def test_root_moments_match_drawn_frames(photons, excess_noise, read_noise):
    camera = EMCCD.replace(excess_noise=excess_noise, read_noise=read_noise, dark_photons=0.01)
    counts = optics.draw_counts(torch.full((40_000,), photons), camera, torch.manual_seed(0))
    roots = camera.photons(counts).clamp(min=0).sqrt()
    mean, variance = root_moments(np.array([photons]), camera)
    assert mean[0] == pytest.approx(float(roots.mean()), abs=0.025)
    assert variance[0] == pytest.approx(float(roots.var()), rel=0.1)


def test_root_holds_more_information_than_the_count_at_one_photon():
    assert RootStatistics(EMCCD, 1.0).information > 1.25 / EMCCD.variance(1.0)


def test_approximant_of_a_weak_grating_has_the_closed_form_sign_and_scale():
    """One step gives φ sin²χ, and this grating has χ = π/2."""
    calibration = example_calibration(defocus_um=25e3).replace(beam=None)
    geometry = calibration.geometry
    f = math.sqrt(geometry.pixel_um**2 / (2 * geometry.wavelength_um * geometry.defocus_um))
    phase = (0.05 * torch.sin(2 * math.pi * f * torch.arange(64))).expand(64, 64)
    light = light_of(calibration, 1000.0)
    found = approximant(light, light.simulate(light.wave.intensity(phase), None))
    inner = (slice(20, 44), slice(20, 44))
    gain = (found[inner] * phase[inner]).sum() / phase[inner].square().sum()
    assert gain == pytest.approx(1, abs=0.1)


def test_gerchberg_saxton_improves_on_its_first_step_in_bright_light():
    light, greys = light_of(tiny_calibration(), 1000.0), patterns(4)
    modulus, truth = light.simulate(light.wave.predict(greys), None), light.wave.phase(greys)
    first, last = approximant(light, modulus), gerchberg_saxton(light, modulus)
    assert pcc(last, truth).mean() > pcc(first, truth).mean() + 0.1


@pytest.mark.parametrize("photons", [1.0, 10.0])
def test_synthetic_moduli_have_the_mean_and_noise_of_camera_frames(photons):
    calibration, greys = tiny_calibration(), patterns(8)
    light = light_of(calibration, photons)
    intensity = light.wave.predict(greys)
    measured = light.modulus(raw_frame(calibration, greys, photons))
    mean, noisy = light.simulate(intensity, None), light.simulate(intensity, torch.manual_seed(0))
    assert light.agreement(intensity, measured) == pytest.approx(1, abs=0.04)
    assert (noisy - mean).std() / (measured - mean).std() == pytest.approx(1, abs=0.04)


def test_likelihood_gradient_vanishes_at_the_truth_and_points_back_to_it():
    light = light_of(tiny_calibration())
    truth = light.wave.phase(patterns(2))
    modulus = light.simulate(light.wave.intensity(truth), None)
    error = (0.1 * torch.sin(2 * math.pi * 0.1 * torch.arange(32))).expand_as(truth)
    assert light.likelihood_gradient(truth, modulus).abs().max() < 1e-3
    gain = (light.likelihood_gradient(truth + error, modulus) * error).sum() / error.square().sum()
    assert -1.5 < gain < -0.5


@pytest.mark.parametrize("defocus_um", [5e3, 50e3, -50e3, 150e3])
@pytest.mark.parametrize("photons", [0.3, 1.0, 1000.0])
def test_wiener_estimate_is_stable_on_other_benches(defocus_um, photons):
    light, greys = light_of(tiny_calibration(defocus_um=defocus_um), photons), patterns(6)
    modulus = light.simulate(light.wave.predict(greys), torch.manual_seed(0))
    truth = light.wave.phase(greys)
    found = WienerEstimate(light, steps_needed(light.wave.geometry))(modulus)
    no_frame = psnr_db(torch.full_like(truth, 1.25), truth, 2.5).mean()
    assert psnr_db(found, truth, 2.5).mean() > no_frame + 1


def test_laser_power_does_not_change_the_phase():
    calibration, greys = tiny_calibration(), patterns(8)
    light = light_of(calibration, 10.0)
    estimate, contrasts = WienerEstimate(light, 10), []
    for photons in (8.0, 12.5):
        modulus = light.modulus(raw_frame(calibration, greys, photons))
        contrasts.append(float(estimate(modulus).std()))
    assert contrasts[0] == pytest.approx(contrasts[1], rel=0.05)


@given(st.integers(1, 31), st.floats(0, 1))
def test_power_law_filter_scales_a_wave_by_its_frequency(term, q):
    wave = torch.cos(math.pi * term * (torch.arange(32) + 0.5) / 32).expand(24, 32)
    filtered = power_law_filter(CosineTransform((24, 32)), wave, q)
    assert torch.allclose(filtered, wave * (term / 64) ** (2 * q), atol=1e-4)


@given(st.floats(0.01, 100), st.floats(-10, 10))
def test_npcc_ignores_scale_and_offset(scale, offset):
    a, b = patterns(2).double() / 100
    pearson = np.corrcoef(a.flatten(), b.flatten())[0, 1]
    assert npcc(scale * a + offset, b) == pytest.approx(-pearson, abs=1e-4)
