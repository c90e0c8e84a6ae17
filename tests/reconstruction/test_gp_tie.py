import imageio.v3 as iio
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.waves import blobs, bump, middle, render, texture

from phasescope.optics import InputError, Optics, propagate
from phasescope.reconstruction import GPTIE
from phasescope.reconstruction.gp_tie import Rolling, regression

OPTICS = Optics(wavelength_um=0.65, pixel_um=0.31, na=0.5)
SCHEDULES = {
    "exponential": [-64, -16, -4, -1, 0, 1, 4, 16, 64],
    "no focus": [-16, -4, -1, 1, 4, 16],
    "lopsided": [-3, -1, 0.3, 2, 9, 30],
    "one-sided": [0, 1, 3, 9],
    "unsorted and repeated": [4, 0, -1, 1, 1, -16, 0, -4, 16],
    "two planes": [-1, 1],
}
Z = SCHEDULES["exponential"]


def variance(phase, truth):
    return float(np.var(phase - truth))


@pytest.mark.parametrize("z_um", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("period_pixels", [6, 12, 40])
def test_weak_grating_from_the_closed_form(z_um, period_pixels):
    """I = 1 + 2φ·sin χ, with no simulator involved."""
    phase = np.tile(0.01 * np.cos(2 * np.pi * np.arange(240) / period_pixels), (64, 1))
    f, k = 1 / (period_pixels * 0.31), 1 / 0.65
    chi = 2 * np.pi * (k - np.sqrt(k**2 - f**2)) * np.array(z_um)
    stack = 1 + 2 * phase * np.sin(chi)[:, None, None]
    found = GPTIE(phase.shape, z_um, OPTICS, periodic=True)(stack).phase
    assert (found * phase).sum() / (phase**2).sum() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("z_um", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("shape", [(160, 160), (151, 203)])
def test_bump_has_its_height_despite_flicker(z_um, shape):
    rng = np.random.default_rng(0)
    stack = middle(render(0.8 * bump((300 + shape[0] % 2,) * 2, 14), z_um, OPTICS), shape)
    stack = rng.poisson(stack * 1e6 * rng.normal(1, 0.05, (len(z_um), 1, 1)))
    phase = GPTIE(shape, z_um, OPTICS)(stack).phase
    assert (phase.dtype, phase.shape) == (np.float32, shape)
    assert phase.max() == pytest.approx(0.8, rel=0.03)


def test_a_dense_object_is_bright_above_focus():
    field = torch.exp(1j * torch.from_numpy(0.1 * bump((64, 64), 4)))
    assert propagate(field, 3.0, OPTICS).abs()[32, 32] > 1.01


def test_immersion_shortens_the_wavelength():
    oil = Optics(0.55, 0.1, 1.3, immersion_index=1.515)
    z_um = [-4, -1, -0.25, 0, 0.25, 1, 4]
    stack = render(0.5 * bump((128, 128), 8), z_um, oil)
    assert GPTIE((128, 128), z_um, oil)(stack).phase.max() == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("z_um", [Z, SCHEDULES["no focus"]])
@pytest.mark.parametrize("optics", [OPTICS, Optics(0.65, 0.62, 0.5)])
def test_absorption_is_measured_and_does_not_shrink_the_phase(z_um, optics):
    phase, absorption = 0.6 * bump((160, 160), 9), 0.4 * bump((160, 160), 16)
    result = GPTIE(phase.shape, z_um, optics)(render(phase, z_um, optics, absorption))
    assert result.phase.max() == pytest.approx(0.6, rel=0.03)
    np.testing.assert_allclose(result.absorption, absorption, atol=0.01)


def test_dark_and_flat_are_taken_out():
    rng = np.random.default_rng(1)
    stack = render(bump((96, 96), 8), Z, OPTICS)
    dark, response = rng.normal(500, 5, (96, 96)), 1000 * (0.5 + texture((96, 96), rng))
    solver = GPTIE((96, 96), Z, OPTICS, dark=dark, flat=np.stack([dark + response] * 2))
    clean = GPTIE((96, 96), Z, OPTICS)(stack)
    np.testing.assert_allclose(solver(stack * response + dark).phase, clean.phase, atol=2e-3)


def test_the_papers_simulation():
    optics, rng = Optics(0.6328, 2.0, 0.5), np.random.default_rng(2)
    truth = blobs((100, 100), rng, 8, 14)

    def error(z_um):
        solver, stack = GPTIE((100, 100), z_um, optics, periodic=True), render(truth, z_um, optics)
        noisy = (stack + rng.normal(0, 0.006**0.5, stack.shape) for _ in range(50))
        return np.mean([variance(solver(trial).phase, truth) for trial in noisy])

    exponential = error([-320, -80, -20, -5, 0, 5, 20, 80, 320])
    assert exponential < 0.0065
    assert error(np.arange(-20, 21, 5)) > 4 * exponential


def test_borders_are_handled_better_than_by_zero_padding():
    ratios = []
    for seed in range(6):
        rng = np.random.default_rng(100 + seed)
        scene = blobs((400, 400), rng, 10 + 6 * seed, 30)
        stack = rng.poisson(500 * middle(render(scene, Z, OPTICS), (192, 192)))
        padded = np.pad(
            stack / stack.mean(axis=(1, 2), keepdims=True),
            ((0, 0), (24, 24), (24, 24)),
            constant_values=1,
        )
        plain = middle(GPTIE((240, 240), Z, OPTICS, periodic=True)(padded).phase, (192, 192))
        ours, truth = GPTIE((192, 192), Z, OPTICS)(stack).phase, middle(scene, (192, 192))
        ratios.append(variance(ours, truth) / variance(plain, truth))
    assert np.exp(np.mean(np.log(ratios))) < 0.6


def test_noise_is_read_from_the_stack():
    stack = np.random.default_rng(3).poisson(400 * render(bump((256, 256), 20), Z, OPTICS))
    assert GPTIE((256, 256), Z, OPTICS)(stack).quality["noise"] == pytest.approx(0.05, rel=0.15)


def test_length_scale_puts_the_cutoff_where_eq_15_says():
    rate = torch.tensor([0.01, 1.0], dtype=torch.float64)
    length = regression.length_scale_um(rate, 0.1)
    b = regression.NOISE_VARIANCE / (0.1 * np.sqrt(2 * np.pi) * length)
    cutoff = ((1 / b).log() / (2 * np.pi**2 * length**2)).sqrt()
    np.testing.assert_allclose(cutoff, regression.GAMMA * rate / (2 * np.pi), rtol=1e-6)


@given(
    height=st.integers(8, 70),
    width=st.integers(8, 70),
    order=st.permutations(range(len(Z))),
    gain=st.floats(1e-3, 1e4),
    periodic=st.booleans(),
)
def test_order_gain_and_streaming_change_nothing(height, width, order, gain, periodic):
    stack = render(0.3 * bump((height, width), 2), Z, OPTICS)
    expected = GPTIE((height, width), Z, OPTICS, periodic=periodic)(stack).phase
    stream = GPTIE((height, width), np.take(Z, order), OPTICS, periodic=periodic).stream()
    for plane, source in enumerate(order):
        stream.add(plane, gain * stack[source])
    np.testing.assert_allclose(stream.finish().phase, expected, atol=2e-3)


@pytest.mark.parametrize("z_um", SCHEDULES.values(), ids=SCHEDULES)
def test_a_rolling_solve_equals_a_fresh_one(z_um):
    rng = np.random.default_rng(0)
    before, after = (
        rng.poisson(5000 * render(h * bump((40, 50), 4), z_um, OPTICS)) for h in (1, 2)
    )
    solver, frames = GPTIE((40, 50), z_um, OPTICS), list(before)
    rolling = Rolling(solver)
    for plane in rng.permutation(len(z_um)):
        frames[plane] = after[plane]
        found, expected = rolling(frames), solver(np.array(frames))
        np.testing.assert_allclose(found.phase, expected.phase, atol=2e-3)
        np.testing.assert_allclose(found.absorption, expected.absorption, atol=1e-5)
        assert found.quality == pytest.approx(expected.quality, rel=1e-3)


def test_planes_are_read_one_at_a_time_and_left_unchanged():
    z_um = np.arange(-64, 65) * 0.5
    frames = render(bump((64, 64), 5), z_um, OPTICS).astype(np.float32)
    before, reads = frames.copy(), []

    class OnDisk:
        shape = frames.shape

        def __getitem__(self, plane):
            reads.append(plane)
            return frames[plane]

    assert GPTIE((64, 64), z_um, OPTICS)(OnDisk()).phase.max() == pytest.approx(1, rel=0.03)
    assert sorted(reads) == list(range(129))
    np.testing.assert_array_equal(frames, before)


def spoilt(plane, value, pixels=slice(None)):
    stack = 1000 * render(bump((32, 32), 4), Z, OPTICS)
    stack[plane, pixels] = value
    return stack


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (spoilt(2, np.nan, 5), "Plane 3.*NaN"),
        (spoilt(2, 0), "Plane 3.*blank"),
        (spoilt(4, np.arange(32)), "Plane 5.*of the others' light"),
        (spoilt(7, 1000), "Plane 8.*one value"),
        (spoilt(slice(None), 65535), "Every frame is blank"),
        (spoilt(0, 1)[1:], "8 planes but there are 9 z"),
        (spoilt(0, 1)[:, :16], "one size"),
        (spoilt(0, 1)[1], "one plane"),
    ],
)
def test_bad_frames_are_named(stack, message):
    with pytest.raises(InputError, match=message):
        GPTIE((32, 32), Z, OPTICS)(stack)


@pytest.mark.parametrize("z_um", [[0], [2, 2], [0, np.nan], "near"])
def test_bad_z_is_refused(z_um):
    with pytest.raises(InputError, match="z"):
        GPTIE((32, 32), z_um, OPTICS)


def test_cheek_cells_stand_above_their_background(outside_data):
    files = sorted((outside_data / "cheek-cells").glob("*.png"))
    z_um = [-128, -64, -32, -16, -8, -4, -2, 0, 2, 4, 8, 16, 32, 64, 128]
    stack = np.array([iio.imread(file) for file in files])
    phase = GPTIE(stack.shape[1:], z_um, Optics(0.66, 0.22, 0.45))(stack).phase
    cell, beside = phase[780:820, 280:320], phase[580:620, 150:190]
    assert 0.4 < cell.mean() - beside.mean() < 1.2
    assert 1.2 < np.percentile(phase, 99.8) - np.median(phase) < 2


@pytest.mark.parametrize("period_pixels", [8, 16, 32, 64])
@pytest.mark.parametrize("shift", [0, np.pi / 2])
def test_a_grating_that_fills_the_field_gets_no_false_background(period_pixels, shift):
    grating = np.tile(0.05 * np.cos(2 * np.pi * np.arange(256) / period_pixels + shift), (256, 1))
    phase = GPTIE(grating.shape, Z, OPTICS)(render(grating, Z, OPTICS)).phase
    assert middle(phase - grating, (128, 128)).std() < 0.2 * 0.05
