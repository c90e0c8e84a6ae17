import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, special
from support.calibrations import example_calibration

from phasescope.optics import InputError, WaveModel, draw_counts


def texture(seed=0, shape=(64, 64), blur=1.5):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return (128 + 50 * field / field.std()).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    return WaveModel(example_calibration())


@pytest.mark.parametrize("defocus_um", [100e3, -60e3])
def test_a_phase_square_diffracts_as_the_fresnel_integrals_say(defocus_um):
    calibration = example_calibration(defocus_um=defocus_um, camera_pixel_um=8).replace(beam=None)
    model = WaveModel(calibration, grid_shape=(64, 64))
    transmittance = torch.ones(64, 64, dtype=torch.complex64)
    transmittance[22:42, 22:42] = np.exp(0.7j)

    unit = 15.8 * np.sqrt(2 / (0.6328 * abs(defocus_um)))
    x = np.arange(64) - 31.5
    sine, cosine = np.subtract(special.fresnel((10 - x) * unit), special.fresnel((-10 - x) * unit))
    slit = (cosine + 1j * sine) / (1 + 1j)
    slit = slit if defocus_um > 0 else slit.conj()
    expected = np.abs(1 + (np.exp(0.7j) - 1) * np.outer(slit, slit)) ** 2

    assert model.propagate(transmittance).abs().numpy() ** 2 == pytest.approx(expected, abs=0.025)


def test_more_optical_path_is_bright_beyond_the_image(model):
    pattern = np.zeros((64, 64), np.uint8)
    pattern[26:38, 26:38] = 60
    centre = tuple(n // 2 for n in model.grid_shape)
    assert (model.predict(pattern) / model.flat)[centre] > 1.3


def test_light_that_leaves_the_sensor_does_not_come_back():
    calibration = example_calibration(defocus_um=400e3)
    narrow, wide = (WaveModel(calibration, grid_shape=(n, n)) for n in (128, 512))
    pattern = texture(blur=0)
    assert torch.allclose(
        narrow.predict(pattern), wide.predict(pattern)[192:-192, 192:-192], atol=2e-3
    )


@pytest.mark.parametrize("step", [0.5, 1, 2])
def test_the_adjoint_is_exact(step):
    model = WaveModel(example_calibration(), step)
    seeded = torch.Generator().manual_seed(0)
    change = torch.randn(model.object_shape, dtype=torch.complex64, generator=seeded)
    field = torch.randn(model.grid_shape, dtype=torch.complex64, generator=seeded)
    forward = (field.conj() * model.scatter(change)).sum()
    assert complex((model.scatter_adjoint(field).conj() * change).sum()) == pytest.approx(
        complex(forward), rel=1e-3
    )


@pytest.mark.parametrize("step", [0.5, 1, 2])
def test_back_propagation_returns_a_smooth_object(step):
    model = WaveModel(example_calibration(), step)
    x = torch.arange(64) - 31.5
    phase = 1.5 * torch.exp(-((x[:, None] - 5) ** 2 + x**2) / 100)
    back = model.back_propagate(model.propagate(model.transmittance(phase)))
    assert (back.angle() - phase).abs().max() < 0.03


def test_phases_and_grey_levels_give_the_same_batch_and_a_gradient(model):
    patterns = np.stack([texture(1), texture(2)])
    phase = model.phase(patterns).requires_grad_()
    intensity = model.intensity(phase)
    assert torch.allclose(intensity[1], model.predict(patterns[1]), atol=1e-3)

    direction = torch.tensor(texture(3) / 255 - 0.5, dtype=torch.float32)
    intensity.square().mean().backward()
    up, down = (model.intensity(phase.detach() + h * direction) for h in (0.01, -0.01))
    slope = (up.double().square() - down.double().square()).mean() / 0.02
    assert float((phase.grad * direction).sum()) == pytest.approx(float(slope), rel=0.05)


@given(
    rotation_deg=st.floats(-180, 180),
    mirrored=st.booleans(),
    pitch_um=st.floats(12, 24),
    shift=st.floats(-30, 30),
)
def test_a_frame_measures_as_its_prediction(rotation_deg, mirrored, pitch_um, shift):
    calibration = example_calibration(
        rotation_deg=rotation_deg,
        mirrored=mirrored,
        pitch_um=(pitch_um, pitch_um * 1.02),
        centre_px=(128 + shift, 128 - shift / 2),
    )
    model, pattern = WaveModel(calibration), texture()
    frame = WaveModel(calibration, 0.5).expected_photons(pattern, 7)
    seen, predicted = model.coverage > 0, model.predict(pattern)
    error = (model.measure(frame, 7) - predicted)[seen]
    assert error.std() < 0.04 * (predicted - model.flat)[seen].std()


def test_the_image_is_mirrored_then_turned_anticlockwise():
    calibration = example_calibration(
        rotation_deg=90, mirrored=True, centre_px=(100, 140), pitch_um=(16, 16)
    )
    pattern = np.zeros((64, 64), np.uint8)
    pattern[26:38, 46:58] = 100  # 20 pixels to the right; so to the left; so below
    frame = WaveModel(calibration).expected_photons(pattern, 1)
    assert np.unravel_index(int(frame.argmax()), frame.shape) == pytest.approx((140, 140), abs=1)


@pytest.mark.parametrize("step", [1, 2])
def test_noise_on_the_grid_is_white_with_the_stated_variance(step):
    calibration = example_calibration()
    model, camera = WaveModel(calibration, step), calibration.camera()
    seeded = torch.Generator().manual_seed(1)
    light = model.expected_photons(np.zeros((8, 64, 64), np.uint8), 2)
    noisy = model.measure(camera.photons(draw_counts(light, camera, seeded)), 2)
    scaled = ((noisy - model.flat) / model.variance(model.flat, 2, camera).sqrt())[:, 6:-6, 6:-6]
    assert float(scaled.mean()) == pytest.approx(0, abs=0.02)
    assert float(scaled.var()) == pytest.approx(1, abs=0.05)
    assert float((scaled[:, 1:] * scaled[:, :-1]).mean()) == pytest.approx(0, abs=0.04)


def test_drift_is_found_and_undone(model):
    calibration = example_calibration()
    drifted = calibration.replace(geometry=calibration.geometry.shifted(2.6, -0.7))
    frame, predicted = (
        WaveModel(drifted, 0.5).expected_photons(texture(), 1),
        model.predict(texture()),
    )
    shift = model.find_shift(model.measure(frame, 1), predicted)
    assert shift == pytest.approx((2.6, -0.7), abs=0.1)
    assert (model.measure(frame, 1, shift) - predicted)[8:-8, 8:-8].std() < 0.02
    assert model.find_shift(model.flat, model.flat) == (0, 0)


def test_frames_and_patterns_that_do_not_fit_are_refused(model):
    with pytest.raises(InputError, match="ROI and binning"):
        model.measure(np.zeros((128, 128)), 1)
    with pytest.raises(InputError, match="uint8"):
        model.predict(np.zeros((64, 64)))
    with pytest.raises(InputError, match="lacks: geometry"):
        WaveModel(example_calibration().replace(geometry=None))
